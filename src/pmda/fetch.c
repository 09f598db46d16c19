#include "pmda/fetch.h"

#include <obstack.h>
#include <string.h>

#include "pmda/events.h"

/* The later chunks are mapped, and so given back at once. A small fetch is spared that cost. */
enum { FIRST_CHUNK_BYTES = 1 << 15, CHUNK_BYTES = 1 << 18 };

/* The instances of one domain that the client's profile names. */
struct selection {
    GArray *numbers;
    GPtrArray *subjects;
    bool is_all;
};

/* What a fetch's metrics ask of one domain. */
struct demand {
    bool is_used;
    bool is_summed_up; /* so all instances are to be read, whatever the profile names */
    need_set needs;
    struct file_needs of_files;
};

/* Holds every part of the one result that exists at a time. */
static struct obstack memory;

static const pmInDomProfile *profile_of(const pmProfile *profiles, pmInDom indom)
{
    for (int i = 0; profiles && i < profiles->profile_len; i++)
        if (profiles->profile[i].indom == indom)
            return &profiles->profile[i];
    return NULL;
}

/* With no profiles, selects them all. */
static void select_instances(struct selection *selection, const struct ledger *ledger,
                             enum domain domain, const pmProfile *profiles, pmInDom indom)
{
    const pmInDomProfile *profile = profile_of(profiles, indom);
    int state = profile ? profile->state : profiles ? profiles->state : PM_PROFILE_INCLUDE;
    unsigned limit = ledger_instance_limit(ledger, domain);
    bool *is_exception = g_new0(bool, limit + 1);

    for (int i = 0; profile && i < profile->instances_len; i++)
        is_exception[MIN((unsigned)profile->instances[i], limit)] = true;
    if (!selection->numbers) {
        selection->numbers = g_array_new(FALSE, FALSE, sizeof(int));
        selection->subjects = g_ptr_array_new();
    }
    g_array_set_size(selection->numbers, 0);
    g_ptr_array_set_size(selection->subjects, 0);
    selection->is_all = true;
    for (unsigned number = 0; number < limit; number++) {
        void *subject = ledger_subject(ledger, domain, number);

        if (subject && is_exception[number] == (state == PM_PROFILE_INCLUDE)) {
            selection->is_all = false;
        } else if (subject) {
            g_array_append_val(selection->numbers, number);
            g_ptr_array_add(selection->subjects, subject);
        }
    }
    g_free(is_exception);
}

static void need_switches(const struct ledger *ledger, const GPtrArray *chosen, need_set needs)
{
    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_SWITCH); number++) {
        struct node *node = ledger_subject(ledger, DOMAIN_SWITCH, number);

        if (node)
            node->skipped = true;
    }
    for (unsigned i = 0; i < chosen->len; i++)
        ((struct node *)chosen->pdata[i])->skipped = false;
    /* Switches are found through the ports that lead to them. */
    ledger_need_of_all_watches(ledger, needs);
}

static void add_demand(struct demand *demand, const struct metric *metric)
{
    demand->is_used = true;
    demand->is_summed_up |= metric->sums_up != 0;
    demand->needs |= metric->needs;
    demand->of_files.files |= metric->files;
    if (metric->tally && !demand->of_files.tallies)
        demand->of_files.tallies = g_ptr_array_new();
    if (metric->tally)
        g_ptr_array_add(demand->of_files.tallies, (gpointer)metric->tally);
}

/* Only the instances that the profile names are swept. */
static struct horizons sweep_for(struct monitor *monitor, const struct ledger *ledger,
                                 const struct demand *demands, const struct selection *selections)
{
    const struct selection *fabric = &selections[DOMAIN_FABRIC];
    struct fabric_needs fabric_needs = {
        .of_ports = demands[DOMAIN_FABRIC].needs & FACETS_ALL,
        .of_switches = SWITCH_FACETS(demands[DOMAIN_SWITCH].needs),
        .of_managers = demands[DOMAIN_MANAGER].is_used,
        .ports = demands[DOMAIN_FABRIC].needs && !fabric->is_all ? fabric->subjects : NULL,
    };
    struct host_needs host_needs = {
        .of_ports = demands[DOMAIN_PORT].of_files,
        .of_adapters = demands[DOMAIN_ADAPTER].of_files,
        .watches = demands[DOMAIN_PORT].is_used ? selections[DOMAIN_PORT].subjects : NULL,
        .adapters = demands[DOMAIN_ADAPTER].is_used ? selections[DOMAIN_ADAPTER].subjects : NULL,
    };

    for (unsigned i = 0; host_needs.watches && i < host_needs.watches->len; i++)
        ((struct watch *)host_needs.watches->pdata[i])->needs = demands[DOMAIN_PORT].needs;
    if (demands[DOMAIN_SWITCH].needs)
        need_switches(ledger, selections[DOMAIN_SWITCH].subjects, demands[DOMAIN_SWITCH].needs);
    return monitor_refresh(monitor, &fabric_needs, &host_needs);
}

static pmValueBlock *new_block(int type, const void *bytes, size_t size)
{
    /* libpcp copies a block in whole words. */
    pmValueBlock *block = obstack_alloc(&memory, PM_VAL_HDR_SIZE + ((size + 3) & ~(size_t)3));

    block->vtype = (unsigned)type & 0xff;
    block->vlen = (PM_VAL_HDR_SIZE + size) & PM_VAL_VLEN_MAX;
    memcpy((char *)block + PM_VAL_HDR_SIZE, bytes, size);
    return block;
}

/* Neighbouring instances often have the same value, such as no errors, and then share a block. */
static pmValueBlock *block_for(int type, const pmAtomValue *atom, pmValueBlock *previous)
{
    const void *bytes = type == PM_TYPE_STRING ? (const void *)atom->cp : atom;
    size_t size = type == PM_TYPE_STRING ? strlen(atom->cp) + 1 : sizeof(atom->ull);

    if (previous && previous->vlen == PM_VAL_HDR_SIZE + size &&
        memcmp((const char *)previous + PM_VAL_HDR_SIZE, bytes, size) == 0)
        return previous;
    return new_block(type, bytes, size);
}

/* Adds one instance's value, if it has one. It reads the ledger only: the sweep is over. */
static void ib_fetch_val(pmValueSet *set, const struct metric *metric, int number,
                         const void *subject, struct view *view)
{
    pmValue *value = (pmValue *)((char *)set + offsetof(pmValueSet, vlist)) + set->numval;
    pmAtomValue atom;

    if (!metric->read(metric, subject, view, &atom))
        return;
    value->inst = number;
    if (set->valfmt == PM_VAL_INSITU)
        value->value.lval = atom.l;
    else if (metric->type == PM_TYPE_EVENT)
        value->value.pval = atom.vbp;
    else
        value->value.pval =
            block_for(metric->type, &atom, set->numval ? value[-1].value.pval : NULL);
    set->numval++;
}

static pmValueSet *value_set(pmID pmid, const struct metric *metric,
                             const struct selection *selections, struct view *view)
{
    const struct selection *selection =
        metric && metric->domain != DOMAIN_NONE ? &selections[metric->domain] : NULL;
    /* A client that outlives a restart may ask for hw_counters before their device is seen. */
    bool is_ours = metric || pmID_cluster(pmid) >= CLUSTER_HW;
    unsigned count = selection ? selection->numbers->len : 0;
    pmValueSet *set = obstack_alloc(&memory, sizeof(pmValueSet) + count * sizeof(pmValue));

    *set =
        (pmValueSet){ .pmid = pmid, .numval = is_ours ? 0 : PM_ERR_PMID, .valfmt = PM_VAL_INSITU };
    if (metric && metric->type != PM_TYPE_32 && metric->type != PM_TYPE_U32)
        set->valfmt = PM_VAL_DPTR;
    if (metric && !selection)
        ib_fetch_val(set, metric, (int)PM_IN_NULL, NULL, view);
    for (unsigned i = 0; i < count; i++)
        ib_fetch_val(set, metric, g_array_index(selection->numbers, int, i),
                     selection->subjects->pdata[i], view);
    return set;
}

static void select_all(struct selection *selections, const struct demand *demands,
                       const struct ledger *ledger, const pmdaExt *pmda, bool to_read)
{
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        if (demands[domain].is_used)
            select_instances(&selections[domain], ledger, domain,
                             to_read && demands[domain].is_summed_up ? NULL : pmda->e_prof,
                             pmda->e_indoms[domain].it_indom);
}

/* Returns whether any of them calls for a reading. */
static bool gather_demands(struct demand *demands, const struct metric *const *metrics, int count)
{
    bool needs_reading = false;

    for (int i = 0; i < count; i++) {
        const struct metric *metric = metrics[i];

        for (unsigned domain = 0; metric && domain < DOMAIN_COUNT; domain++)
            if (domain == metric->domain || (metric->sums_up & (1U << domain)))
                add_demand(&demands[domain], metric);
        needs_reading |= metric && (metric->needs || metric->files || metric->tally);
    }
    return needs_reading;
}

static pmValueBlock *prepare_events(struct monitor *monitor, struct journal *journal,
                                    const struct metric *const *metrics, int count,
                                    const pmdaExt *pmda)
{
    bool wants_any = false, wants_records = false;

    for (int i = 0; i < count; i++) {
        wants_any |= metrics[i] && metrics[i]->cluster == CLUSTER_EVENTS;
        wants_records |= metrics[i] && metrics[i]->type == PM_TYPE_EVENT;
    }
    if (wants_any)
        monitor_review_health(monitor);
    return wants_records ? events_take(journal, pmda) : NULL;
}

pmdaResult *fetch_values(struct monitor *monitor, const pmID *pmids,
                         const struct metric *const *metrics, int count, const pmdaExt *pmda)
{
    static struct selection selections[DOMAIN_COUNT];
    g_autoptr(GString) text = g_string_new(NULL);
    struct ledger *ledger = monitor_enter(monitor);
    struct view view = { .ledger = ledger,
                         .uses_perfmgr = monitor_settings(monitor)->uses_perfmgr,
                         .rules = &monitor_settings(monitor)->rules,
                         .wants_fabric = monitor_settings(monitor)->fabric,
                         .text = text };
    struct demand demands[DOMAIN_COUNT] = { 0 };
    pmValueSet **sets;
    pmdaResult *result;

    if (gather_demands(demands, metrics, count)) {
        struct horizons horizons;

        select_all(selections, demands, view.ledger, pmda, true);
        horizons = sweep_for(monitor, view.ledger, demands, selections);
        view.ports = horizons.ports;
        view.fabric = horizons.fabric;
    }
    /* Instances may have come and gone while the lock was released. */
    select_all(selections, demands, view.ledger, pmda, false);
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        g_clear_pointer(&demands[domain].of_files.tallies, g_ptr_array_unref);
    view.records = prepare_events(monitor, &ledger->journal, metrics, count, pmda);
    view.now = g_get_monotonic_time();

    obstack_specify_allocation(&memory, FIRST_CHUNK_BYTES, sizeof(void *), g_malloc, g_free);
    obstack_chunk_size(&memory) = CHUNK_BYTES;
    result = obstack_alloc(&memory, sizeof(*result) + (size_t)count * sizeof(pmValueSet *));
    *result = (pmdaResult){ .numpmid = count };
    sets = (pmValueSet **)((char *)result + offsetof(pmdaResult, vset));
    for (int i = 0; i < count; i++)
        sets[i] = value_set(pmids[i], metrics[i], selections, &view);
    monitor_leave(monitor);
    return result;
}

void fetch_release(pmdaResult *result)
{
    obstack_free(&memory, NULL);
}
