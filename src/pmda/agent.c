#include "pmda/agent.h"

#include "metrics/table.h"
#include "pmda/store.h"

/* PCP's fetch callback carries no pointer of ours. */
static struct {
    struct monitor *monitor;
    GArray *metrics;
    pmdaMetric *descriptors;
    pmdaIndom indoms[DOMAIN_COUNT];
    unsigned generations[DOMAIN_COUNT]; /* of the ledger, when indoms[] was filled */
    struct view view;
    char *help;
} agent;

static const struct metric *metric_with(pmID pmid)
{
    for (unsigned i = 0; i < agent.metrics->len; i++)
        if (agent.descriptors[i].m_desc.pmid == pmid)
            return agent.descriptors[i].m_user;
    return NULL;
}

static void update_indoms(const struct ledger *ledger)
{
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++) {
        const struct instance_table *table = &ledger->instances[domain];
        pmdaIndom *indom = &agent.indoms[domain];

        if (agent.generations[domain] == table->generation)
            continue;
        agent.generations[domain] = table->generation;
        indom->it_set = g_renew(pmdaInstid, indom->it_set, table->by_number->len);
        indom->it_numinst = 0;
        for (unsigned number = 0; number < table->by_number->len; number++) {
            const struct instance *instance = table->by_number->pdata[number];

            if (instance && instance->subject)
                indom->it_set[indom->it_numinst++] =
                    (pmdaInstid){ instance->number, instance->name };
        }
    }
}

static void need_of_all_ports(const struct ledger *ledger, need_set needs)
{
    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_PORT); number++) {
        struct watch *watch = ledger_subject(ledger, DOMAIN_PORT, number);

        if (watch)
            watch->needs |= needs;
    }
}

/* Only the instances that the client's profile names are swept. */
static void need_of_profile(const struct ledger *ledger, const need_set *needs, pmdaExt *pmda)
{
    int number;

    if (needs[DOMAIN_PORT]) {
        __pmdaStartInst(agent.indoms[DOMAIN_PORT].it_indom, pmda);
        while (__pmdaNextInst(&number, pmda))
            ((struct watch *)ledger_subject(ledger, DOMAIN_PORT, (unsigned)number))->needs =
                needs[DOMAIN_PORT];
    }
    if (needs[DOMAIN_SWITCH]) {
        const pmdaIndom *switches = &agent.indoms[DOMAIN_SWITCH];

        for (int i = 0; i < switches->it_numinst; i++)
            ((struct node *)ledger_subject(ledger, DOMAIN_SWITCH,
                                           (unsigned)switches->it_set[i].i_inst))
                ->skipped = true;
        __pmdaStartInst(switches->it_indom, pmda);
        while (__pmdaNextInst(&number, pmda))
            ((struct node *)ledger_subject(ledger, DOMAIN_SWITCH, (unsigned)number))->skipped =
                false;
        /* Switches are found through the ports that lead to them. */
        need_of_all_ports(ledger, needs[DOMAIN_SWITCH]);
    }
}

/* Reads the ledger only: the sweep is over by now. */
static int ib_fetch_val(pmdaMetric *descriptor, unsigned int number, pmAtomValue *value)
{
    const struct metric *metric = descriptor->m_user;
    const void *subject = NULL;

    if (!metric)
        return PM_ERR_PMID;
    if (metric->domain != DOMAIN_NONE) {
        subject = ledger_subject(agent.view.ledger, metric->domain, number);
        if (!subject)
            return PMDA_FETCH_NOVALUES;
    }
    return metric->read(metric, subject, &agent.view, value) ? PMDA_FETCH_STATIC
                                                             : PMDA_FETCH_NOVALUES;
}

static int on_fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    const struct ledger *ledger = monitor_enter(agent.monitor);
    need_set needs[DOMAIN_COUNT + 1] = { 0 };
    int status;

    for (int i = 0; i < count; i++) {
        const struct metric *metric = metric_with(pmids[i]);

        if (metric)
            needs[metric->domain] |= metric->needs;
    }
    update_indoms(ledger);
    need_of_profile(ledger, needs, pmda);
    if (needs[DOMAIN_PORT] || needs[DOMAIN_SWITCH])
        agent.view.horizon = monitor_refresh(agent.monitor);
    agent.view.ledger = ledger;
    agent.view.now = g_get_monotonic_time();
    update_indoms(ledger);
    status = pmdaFetch(count, pmids, result, pmda);
    monitor_leave(agent.monitor);
    return status;
}

static int on_instance(pmInDom indom, int number, char *name, pmInResult **result, pmdaExt *pmda)
{
    const struct ledger *ledger = monitor_enter(agent.monitor);
    const struct instance_table *switches = &ledger->instances[DOMAIN_SWITCH];
    const struct instance *named = name ? g_hash_table_lookup(switches->by_name, name) : NULL;
    int status;

    /* No switch is known before a client has shown an interest in one. */
    if (indom == agent.indoms[DOMAIN_SWITCH].it_indom && !(named && named->subject) &&
        !ledger_subject(ledger, DOMAIN_SWITCH, (unsigned)number)) {
        need_of_all_ports(ledger, NEED_PEER);
        monitor_refresh(agent.monitor);
    }
    update_indoms(ledger);
    status = pmdaInstance(indom, number, name, result, pmda);
    monitor_leave(agent.monitor);
    return status;
}

static char *help_of(int ident, int type)
{
    const struct metric *metric = (type & PM_TEXT_PMID) ? metric_with((pmID)ident) : NULL;
    bool one_line = type & PM_TEXT_ONELINE;

    if (metric)
        return one_line ? metric_one_line_help(metric) : metric_long_help(metric);
    for (unsigned domain = 0; (type & PM_TEXT_INDOM) && domain < DOMAIN_COUNT; domain++)
        if (agent.indoms[domain].it_indom == (pmInDom)ident)
            return g_strdup(one_line ? domain_one_line_help(domain) : domain_long_help(domain));
    return NULL;
}

/* Help comes from the rows, so the agent needs no installed file. */
static int on_text(int ident, int type, char **text, pmdaExt *pmda)
{
    g_free(agent.help);
    *text = agent.help = help_of(ident, type);
    return *text ? 0 : PM_ERR_TEXT;
}

static int on_store(pmdaResult *result, pmdaExt *pmda)
{
    return ib_store(agent.monitor, result, pmda);
}

static int on_attribute(int context, int attribute, const char *value, int size, pmdaExt *pmda)
{
    store_note_client(context, attribute, value, size);
    return pmdaAttribute(context, attribute, value, size, pmda);
}

void agent_init(pmdaInterface *dispatch)
{
    agent.metrics = metric_table_new();
    agent.descriptors = g_new0(pmdaMetric, agent.metrics->len);
    for (unsigned i = 0; i < agent.metrics->len; i++) {
        struct metric *metric = &g_array_index(agent.metrics, struct metric, i);

        /* pmdaInit() fills in the domain number. */
        agent.descriptors[i] = (pmdaMetric){ metric, metric_descriptor(metric, 0) };
    }
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        agent.indoms[domain].it_indom = domain;

    dispatch->version.seven.fetch = on_fetch;
    dispatch->version.seven.instance = on_instance;
    dispatch->version.seven.text = on_text;
    dispatch->version.seven.store = on_store;
    dispatch->version.seven.attribute = on_attribute;
    pmdaSetFetchCallBack(dispatch, ib_fetch_val);
    pmdaSetEndContextCallBack(dispatch, store_forget_client);
    pmdaSetCommFlags(dispatch, PMDA_FLAG_AUTHORIZE);
    pmdaSetFlags(dispatch, PMDA_EXT_FLAG_HASHED);
    pmdaInit(dispatch, agent.indoms, DOMAIN_COUNT, agent.descriptors, (int)agent.metrics->len);
}

void agent_serve(pmdaInterface *dispatch, struct monitor *monitor)
{
    agent.monitor = monitor;
    pmdaMain(dispatch);
}
