#include "pmda/agent.h"

#include "metrics/table.h"
#include "pmda/catalog.h"
#include "pmda/events.h"
#include "pmda/fetch.h"
#include "pmda/labels.h"
#include "pmda/store.h"

/* PCP's label callback carries no pointer of ours. */
static struct {
    struct monitor *monitor;
    struct catalog *catalog;
    bool has_new_names; /* of which no fetch has told pmcd yet */
    pmdaIndom indoms[DOMAIN_COUNT];
    const struct ledger *labelled;
    char *help;
} agent;

/* DOMAIN_NONE if it is none of ours. */
static enum domain domain_of(pmInDom indom)
{
    enum domain domain = 0;

    while (domain < DOMAIN_COUNT && agent.indoms[domain].it_indom != indom)
        domain++;
    return domain;
}

/* The catalog, with the hw_counters that have been seen by now. */
static struct catalog *current_catalog(bool is_patient)
{
    agent.has_new_names |= catalog_update(agent.catalog, monitor_glance(agent.monitor, is_patient));
    monitor_leave(agent.monitor);
    return agent.catalog;
}

/* A client that outlives a restart of the agent asks for PMIDs without looking them up again. */
static const struct metric *metric_with(pmID pmid)
{
    const struct metric *metric = catalog_metric(agent.catalog, pmid);

    return metric ? metric : catalog_metric(current_catalog(false), pmid);
}

static int on_descriptor(pmID pmid, pmDesc *descriptor, pmdaExt *pmda)
{
    const struct metric *metric = metric_with(pmid);

    if (metric)
        *descriptor = metric_descriptor(metric, pmda->e_domain);
    return metric ? 0 : PM_ERR_PMID;
}

static int on_pmid(const char *name, pmID *pmid, pmdaExt *pmda)
{
    return pmdaTreePMID(catalog_tree(current_catalog(true)), name, pmid);
}

static int on_name(pmID pmid, char ***names, pmdaExt *pmda)
{
    return pmdaTreeName(catalog_tree(current_catalog(true)), pmid, names);
}

static int on_children(const char *name, int traverse, char ***children, int **statuses,
                       pmdaExt *pmda)
{
    return pmdaTreeChildren(catalog_tree(current_catalog(true)), name, traverse, children,
                            statuses);
}

static int on_fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    g_autofree const struct metric **metrics = g_new(const struct metric *, count);

    for (int i = 0; i < count; i++)
        metrics[i] = metric_with(pmids[i]);
    *result = fetch_values(agent.monitor, pmids, metrics, count, pmda);
    /* pmcd reads such news in the first byte of the time stamp. pmlogger then logs the new names.
     */
    current_catalog(false);
    if (agent.has_new_names)
        *(uint8_t *)&(*result)->timestamp = PMCD_NAMES_CHANGE;
    agent.has_new_names = false;
    return 0;
}

/* Shows PCP's library the instances numbered from `first` to below `end`, until the lock goes. */
static void show_instances(const struct ledger *ledger, enum domain domain, unsigned first,
                           unsigned end)
{
    const GPtrArray *instances = ledger->instances[domain].by_number;
    pmdaIndom *indom = &agent.indoms[domain];

    end = MIN(end, instances->len);
    indom->it_set = g_renew(pmdaInstid, indom->it_set, first < end ? end - first : 0);
    indom->it_numinst = 0;
    for (unsigned number = first; number < end; number++) {
        const struct instance *instance = instances->pdata[number];

        if (instance && instance->subject)
            indom->it_set[indom->it_numinst++] = (pmdaInstid){ instance->number, instance->name };
    }
}

/* The library searches its table from end to end, so it is shown only the one that is sought. */
static bool show_sought(const struct ledger *ledger, enum domain domain, int number,
                        const char *name)
{
    const struct instance *named =
        name ? g_hash_table_lookup(ledger->instances[domain].by_name, name) : NULL;
    unsigned sought = (unsigned)(named ? named->number : number);

    if (!name && number == (int)PM_IN_NULL) {
        show_instances(ledger, domain, 0, G_MAXUINT);
        return false;
    }
    show_instances(ledger, domain, sought, sought + 1);
    return agent.indoms[domain].it_numinst;
}

static int on_instance(pmInDom indom, int number, char *name, pmInResult **result, pmdaExt *pmda)
{
    enum domain domain = domain_of(indom);
    const struct ledger *ledger;
    int status;

    if (domain == DOMAIN_NONE)
        return PM_ERR_INDOM;
    ledger = monitor_enter(agent.monitor);
    /* No switch is known before a client has shown an interest in one. */
    if (!show_sought(ledger, domain, number, name) && domain == DOMAIN_SWITCH) {
        ledger_need_of_all_watches(ledger, NEED_PEER);
        monitor_refresh(agent.monitor, &(struct fabric_needs){ 0 }, &(struct host_needs){ 0 });
        show_sought(ledger, domain, number, name);
    }
    status = pmdaInstance(indom, number, name, result, pmda);
    monitor_leave(agent.monitor);
    return status;
}

static int on_instance_label(pmInDom indom, unsigned int number, pmLabelSet **set)
{
    return labels_add(agent.labelled, domain_of(indom), number, set);
}

static int on_label(int ident, int type, pmLabelSet **sets, pmdaExt *pmda)
{
    enum domain domain = type == PM_LABEL_INSTANCES ? domain_of((pmInDom)ident) : DOMAIN_NONE;
    pmProfile *profile = pmda->e_prof;
    int status;

    agent.labelled = monitor_enter(agent.monitor);
    if (domain != DOMAIN_NONE)
        show_instances(agent.labelled, domain, 0, G_MAXUINT);
    /* The library would leave out what the last fetch, perhaps another client's, left out. */
    pmda->e_prof = NULL;
    status = pmdaLabel(ident, type, sets, pmda);
    pmda->e_prof = profile;
    monitor_leave(agent.monitor);
    return status;
}

static char *help_of(int ident, int type)
{
    const struct metric *metric = (type & PM_TEXT_PMID) ? metric_with((pmID)ident) : NULL;
    enum domain domain = (type & PM_TEXT_INDOM) ? domain_of((pmInDom)ident) : DOMAIN_NONE;
    bool one_line = type & PM_TEXT_ONELINE;

    if (metric)
        return one_line ? metric_one_line_help(metric) : metric_long_help(metric);
    if (domain == DOMAIN_NONE)
        return NULL;
    return g_strdup(one_line ? domain_one_line_help(domain) : domain_long_help(domain));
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
    return ib_store(agent.monitor, agent.catalog, result, pmda);
}

static int on_attribute(int context, int attribute, const char *value, int size, pmdaExt *pmda)
{
    store_note_client(context, attribute, value, size);
    return pmdaAttribute(context, attribute, value, size, pmda);
}

static void on_end_of_context(int context)
{
    store_forget_client(context);
    events_forget_client(context);
}

void agent_init(pmdaInterface *dispatch)
{
    agent.catalog = catalog_new(dispatch->domain);
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        agent.indoms[domain].it_indom = domain;

    dispatch->version.seven.desc = on_descriptor;
    dispatch->version.seven.pmid = on_pmid;
    dispatch->version.seven.name = on_name;
    dispatch->version.seven.children = on_children;
    dispatch->version.seven.fetch = on_fetch;
    dispatch->version.seven.instance = on_instance;
    dispatch->version.seven.text = on_text;
    dispatch->version.seven.store = on_store;
    dispatch->version.seven.attribute = on_attribute;
    dispatch->version.seven.label = on_label;
    pmdaSetLabelCallBack(dispatch, on_instance_label);
    pmdaSetResultCallBack(dispatch, fetch_release);
    pmdaSetEndContextCallBack(dispatch, on_end_of_context);
    pmdaSetCommFlags(dispatch, PMDA_FLAG_AUTHORIZE);
    pmdaInit(dispatch, agent.indoms, DOMAIN_COUNT, NULL, 0);
}

void agent_serve(pmdaInterface *dispatch, struct monitor *monitor)
{
    agent.monitor = monitor;
    pmdaMain(dispatch);
}
