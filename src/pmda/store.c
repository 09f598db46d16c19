#include "pmda/store.h"

#include "model/text.h"

/* pmcd learns a process ID only on its Unix socket; a user ID may also come from a password. */
enum { CLIENT_IS_ROOT = 1, CLIENT_IS_LOCAL = 2 };

static const struct group {
    const char *name;
    counter_set counters;
} groups[] = {
    { "errors", COUNTERS_ERRORS },
    { "traffic", COUNTERS_TRAFFIC },
    { "all", COUNTERS_ALL },
};

struct change {
    const struct metric *metric;
    void *subject;
    uint32_t number;
    const struct group *group;
    GPtrArray *nodes;
};

/* CLIENT_ bits by context number. */
static GHashTable *clients;

static unsigned rights_of(int context)
{
    return clients ? GPOINTER_TO_UINT(g_hash_table_lookup(clients, GINT_TO_POINTER(context))) : 0;
}

void store_note_client(int context, int attribute, const char *value, int size)
{
    g_autofree char *text = g_strndup(value ? value : "", (gsize)MAX(size, 0));
    unsigned rights = rights_of(context);

    if (attribute == PMDA_ATTR_USERID)
        rights =
            g_str_equal(text, "0") ? rights | CLIENT_IS_ROOT : rights & ~(unsigned)CLIENT_IS_ROOT;
    else if (attribute == PMDA_ATTR_PROCESSID)
        rights |= CLIENT_IS_LOCAL;
    if (!clients)
        clients = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(clients, GINT_TO_POINTER(context), GUINT_TO_POINTER(rights));
}

void store_forget_client(int context)
{
    if (clients)
        g_hash_table_remove(clients, GINT_TO_POINTER(context));
}

/* NULL if it is no string. Free it. */
static char *text_of(const pmValueSet *set, const pmValue *value)
{
    pmAtomValue text;

    return set->valfmt != PM_VAL_INSITU &&
                   pmExtractValue(set->valfmt, value, PM_TYPE_STRING, &text, PM_TYPE_STRING) >= 0
               ? text.cp
               : NULL;
}

static int parse_group(const pmValueSet *set, const pmValue *value, struct change *change)
{
    g_autofree char *word = text_of(set, value);

    for (unsigned i = 0; word && i < G_N_ELEMENTS(groups); i++)
        if (g_ascii_strcasecmp(word, groups[i].name) == 0)
            change->group = &groups[i];
    return change->group ? 0 : PM_ERR_BADSTORE;
}

static void add_if_in_fabric(gpointer guid, gpointer node, gpointer nodes)
{
    if (node && node_has_fabric_port(node))
        g_ptr_array_add(nodes, node);
}

static int parse_nodes(const struct ledger *ledger, const pmValueSet *set, const pmValue *value,
                       struct change *change)
{
    g_autofree char *text = text_of(set, value);
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", " ,", -1);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    for (char **word = words; *word; word++) {
        unsigned before = nodes->len;
        uint64_t guid;

        if (g_ascii_strcasecmp(*word, "all") == 0)
            g_hash_table_foreach(ledger->nodes, add_if_in_fabric, nodes);
        else if (text_to_guid(*word, &guid))
            add_if_in_fabric(&guid, g_hash_table_lookup(ledger->nodes, &guid), nodes);
        if (**word && nodes->len == before)
            return PM_ERR_BADSTORE;
    }
    if (!nodes->len)
        return PM_ERR_BADSTORE;
    change->nodes = g_steal_pointer(&nodes);
    return 0;
}

static int parse_value(const struct ledger *ledger, const struct metric *metric,
                       const pmValueSet *set, const pmValue *value, struct change *change)
{
    uint32_t max;

    change->metric = metric;
    if (metric->store == STORE_CLEAR)
        return parse_nodes(ledger, set, value, change);
    change->subject = ledger_subject(ledger, metric->domain, (unsigned)value->inst);
    if (!change->subject)
        return PM_ERR_INST;
    if (metric->store == STORE_RESET)
        return parse_group(set, value, change);
    max = metric->store == STORE_HIWAT ? counter_narrow_max((unsigned)value->inst) : TIMEOUT_MS_MAX;
    change->number = (uint32_t)value->value.lval;
    return set->valfmt == PM_VAL_INSITU && change->number >= 1 && change->number <= max
               ? 0
               : PM_ERR_BADSTORE;
}

static int parse_changes(const struct ledger *ledger, const struct catalog *catalog,
                         const pmdaResult *result, GArray *changes)
{
    for (int i = 0; i < result->numpmid; i++) {
        const pmValueSet *set = result->vset[i];
        const struct metric *metric = catalog_metric(catalog, set->pmid);

        if (!metric)
            return PM_ERR_PMID;
        if (metric->store == STORE_NONE)
            return PM_ERR_PERMISSION;
        for (int j = 0; j < set->numval; j++) {
            struct change change = { 0 };
            int error = parse_value(ledger, metric, set, &set->vlist[j], &change);

            if (error)
                return error;
            g_array_append_val(changes, change);
        }
    }
    return 0;
}

static int reset_all(struct monitor *monitor, enum domain domain, const GPtrArray *subjects,
                     const struct group *group)
{
    g_autofree int *results = g_new(int, subjects->len);
    unsigned done = 0;
    int error = 0;

    monitor_reset(monitor, domain, subjects, group->counters, results);
    for (unsigned i = 0; i < subjects->len; i++) {
        if (results[i]) {
            error = results[i];
        } else {
            subject_port(domain, subjects->pdata[i])->last_reset = group->name;
            done++;
        }
    }
    g_message("root reset %s: %u of %u ports confirmed", group->name, done, subjects->len);
    return error;
}

static int apply_resets(struct monitor *monitor, const GArray *changes)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    const struct change *first = NULL;

    for (unsigned i = 0; i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);

        if (change->metric->store != STORE_RESET)
            continue;
        first = first ? first : change;
        /* One batch of resets is all that fits into the time that pmcd allows. */
        if (change->group != first->group || change->metric != first->metric)
            return PM_ERR_BADSTORE;
        g_ptr_array_add(subjects, change->subject);
    }
    return first ? reset_all(monitor, first->metric->domain, subjects, first->group) : 0;
}

static void apply_others(struct monitor *monitor, const GArray *changes)
{
    for (unsigned i = 0; i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);

        if (change->metric->store == STORE_TIMEOUT)
            ((struct watch *)change->subject)->timeout_ms = (int)change->number;
        else if (change->metric->store == STORE_HIWAT)
            *(uint32_t *)change->subject = change->number;
        else if (change->metric->store == STORE_CLEAR)
            monitor_clear(monitor, change->nodes);
    }
}

static bool has_store_from(const GArray *changes, enum store_kind least)
{
    for (unsigned i = 0; i < changes->len; i++)
        if (g_array_index(changes, struct change, i).metric->store >= least)
            return true;
    return false;
}

static void change_clear(gpointer change)
{
    g_clear_pointer(&((struct change *)change)->nodes, g_ptr_array_unref);
}

int ib_store(struct monitor *monitor, const struct catalog *catalog, const pmdaResult *result,
             const pmdaExt *pmda)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    int error;

    g_array_set_clear_func(changes, change_clear);
    if (rights_of(pmda->e_context) != (CLIENT_IS_ROOT | CLIENT_IS_LOCAL))
        return PM_ERR_PERMISSION;
    error = parse_changes(monitor_enter(monitor), catalog, result, changes);
    /* PerfMgr takes one counter's fall for a clear of them all, and would count the rest twice. */
    if (!error && monitor_settings(monitor)->uses_perfmgr && has_store_from(changes, STORE_RESET))
        error = -EOPNOTSUPP;
    if (!error && has_store_from(changes, STORE_CLEAR) && !monitor_may_clear(monitor))
        error = -EIO;
    if (!error)
        error = apply_resets(monitor, changes);
    if (!error)
        apply_others(monitor, changes);
    monitor_leave(monitor);
    return error;
}
