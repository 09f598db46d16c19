#include "pmda/fetch.h"

#include <obstack.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 18 };

/* The instances of one domain that the client's profile names. */
struct selection {
    GArray *numbers;
    GPtrArray *subjects;
    bool is_all;
};

/* Holds every part of the one result that exists at a time. */
static struct obstack memory;

static const pmInDomProfile *profile_of(const pmdaExt *pmda, enum domain domain)
{
    for (int i = 0; pmda->e_prof && i < pmda->e_prof->profile_len; i++)
        if (pmda->e_prof->profile[i].indom == pmda->e_indoms[domain].it_indom)
            return &pmda->e_prof->profile[i];
    return NULL;
}

static void select_instances(struct selection *selection, const struct ledger *ledger,
                             enum domain domain, const pmdaExt *pmda)
{
    const pmInDomProfile *profile = profile_of(pmda, domain);
    int state = profile ? profile->state : pmda->e_prof ? pmda->e_prof->state : PM_PROFILE_INCLUDE;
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

/* Only the instances that the profile names are swept. */
static struct horizons sweep_for(struct monitor *monitor, const struct ledger *ledger,
                                 const need_set *needs, const struct selection *selections)
{
    const struct selection *fabric = &selections[DOMAIN_FABRIC];
    struct fabric_needs fabric_needs = {
        .of_ports = needs[DOMAIN_FABRIC],
        .of_switches = SWITCH_FACETS(needs[DOMAIN_SWITCH]),
        .ports = needs[DOMAIN_FABRIC] && !fabric->is_all ? fabric->subjects : NULL,
    };

    for (unsigned i = 0; needs[DOMAIN_PORT] && i < selections[DOMAIN_PORT].subjects->len; i++)
        ((struct watch *)selections[DOMAIN_PORT].subjects->pdata[i])->needs = needs[DOMAIN_PORT];
    if (needs[DOMAIN_SWITCH])
        need_switches(ledger, selections[DOMAIN_SWITCH].subjects, needs[DOMAIN_SWITCH]);
    return monitor_refresh(monitor, &fabric_needs);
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
    unsigned count = selection ? selection->numbers->len : 0;
    pmValueSet *set = obstack_alloc(&memory, sizeof(pmValueSet) + count * sizeof(pmValue));

    *set =
        (pmValueSet){ .pmid = pmid, .numval = metric ? 0 : PM_ERR_PMID, .valfmt = PM_VAL_INSITU };
    if (metric && metric->type != PM_TYPE_32 && metric->type != PM_TYPE_U32)
        set->valfmt = PM_VAL_DPTR;
    if (metric && !selection)
        ib_fetch_val(set, metric, (int)PM_IN_NULL, NULL, view);
    for (unsigned i = 0; i < count; i++)
        ib_fetch_val(set, metric, g_array_index(selection->numbers, int, i),
                     selection->subjects->pdata[i], view);
    return set;
}

static void select_all(struct selection *selections, const bool *used, const struct ledger *ledger,
                       const pmdaExt *pmda)
{
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        if (used[domain])
            select_instances(&selections[domain], ledger, domain, pmda);
}

pmdaResult *fetch_values(struct monitor *monitor, const pmID *pmids,
                         const struct metric *const *metrics, int count, const pmdaExt *pmda)
{
    static struct selection selections[DOMAIN_COUNT];
    struct view view = { .ledger = monitor_enter(monitor) };
    need_set needs[DOMAIN_COUNT + 1] = { 0 };
    bool used[DOMAIN_COUNT + 1] = { 0 };
    pmValueSet **sets;
    pmdaResult *result;

    for (int i = 0; i < count; i++)
        if (metrics[i]) {
            needs[metrics[i]->domain] |= metrics[i]->needs;
            used[metrics[i]->domain] = true;
        }
    select_all(selections, used, view.ledger, pmda);
    if (needs[DOMAIN_PORT] || needs[DOMAIN_SWITCH] || needs[DOMAIN_FABRIC]) {
        struct horizons horizons = sweep_for(monitor, view.ledger, needs, selections);

        view.ports = horizons.ports;
        view.fabric = horizons.fabric;
        /* Instances may have come and gone while the lock was released. */
        select_all(selections, used, view.ledger, pmda);
    }
    view.now = g_get_monotonic_time();

    obstack_specify_allocation(&memory, CHUNK_BYTES, sizeof(void *), g_malloc, g_free);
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
