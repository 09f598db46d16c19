/* health.*: the judgement of each port, and of them all. */
#include "metrics/rows.h"

static struct evidence evidence_of(const struct view *view)
{
    return (struct evidence){ view->ledger,  view->rules, &view->ports,
                              &view->fabric, view->now,   view->wants_fabric };
}

static const struct census *census_of(struct view *view, enum domain domain)
{
    struct evidence evidence = evidence_of(view);

    if (!view->has_census[domain])
        view->censuses[domain] = judge_domain(&evidence, domain);
    view->has_census[domain] = true;
    return &view->censuses[domain];
}

static bool judge(const struct metric *metric, const void *subject, struct view *view,
                  struct judgement *judgement)
{
    struct evidence evidence = evidence_of(view);

    if (metric->domain == DOMAIN_FABRIC && !judge_knows_fabric_port(view->ledger, subject))
        return false;
    if (metric->domain == DOMAIN_MANAGER) {
        judge_manager(&evidence, subject, judgement);
        return true;
    }
    if (metric->domain != DOMAIN_NONE) {
        judge_port(&evidence, metric->domain, subject, judgement);
        return true;
    }
    census_of(view, DOMAIN_PORT);
    census_of(view, DOMAIN_FABRIC);
    judge_host(&evidence, view->censuses, judgement);
    return true;
}

static bool read_level(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    struct judgement judgement;

    return judge(metric, subject, view, &judgement) &&
           metric_give_number(metric, judgement.level, value);
}

static bool read_rule(const struct metric *metric, const void *subject, struct view *view,
                      pmAtomValue *value)
{
    struct judgement judgement;

    return judge(metric, subject, view, &judgement) &&
           metric_give_text(judgement.count ? judgement.findings[0].rule->name : "none", value);
}

static bool read_reason(const struct metric *metric, const void *subject, struct view *view,
                        pmAtomValue *value)
{
    struct judgement judgement;

    if (!judge(metric, subject, view, &judgement))
        return false;
    judgement_reason(&judgement, g_string_truncate(view->text, 0));
    return metric_give_text(view->text->str, value);
}

static bool read_findings(const struct metric *metric, const void *subject, struct view *view,
                          pmAtomValue *value)
{
    struct judgement judgement;

    if (!judge(metric, subject, view, &judgement))
        return false;
    judgement_json(&judgement, g_string_truncate(view->text, 0));
    return judgement.count && metric_give_text(view->text->str, value);
}

static bool read_count(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    enum domain domain = (enum domain)__builtin_ctz(metric->sums_up);

    return (domain == DOMAIN_PORT || view->wants_fabric) &&
           metric_give_number(metric, census_of(view, domain)->at_level[metric->offset], value);
}

static bool read_in_fabric(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);

    return metric_give_number(metric,
                              view->wants_fabric && port && port->linked_on &&
                                  judge_knows_fabric_port(view->ledger, port),
                              value);
}

#define SOURCE .source = "the health rules, over the counters and PortInfo"

/* clang-format off */
static const struct metric leaves[] = {
    { "level", CLUSTER_HEALTH, 0, PM_TYPE_U32, PM_SEM_INSTANT, UNIT_NUMBER, SOURCE,
      .read = read_level, .summary = "0 ok, 1 warning, 2 critical or 3 unknown",
      .detail = "The level of the worst finding, numbered as for Nagios. Unknown is better than a "
                "warning: it means that nothing worse was seen, and that some fault could not be." },
    { "rule", CLUSTER_HEALTH, 1, PM_TYPE_STRING, PM_SEM_INSTANT, UNIT_TEXT, SOURCE,
      .read = read_rule, .summary = "Name of the rule behind the worst finding",
      .detail = "Such as bad_link, flapping, down or degraded; none if there is no finding." },
    { "reason", CLUSTER_HEALTH, 2, PM_TYPE_STRING, PM_SEM_INSTANT, UNIT_TEXT, SOURCE,
      .read = read_reason, .summary = "The worst finding and what to do about it",
      .detail = "A sentence for people. Its words may change, so programs should use the rule." },
    { "findings", CLUSTER_HEALTH, 3, PM_TYPE_STRING, PM_SEM_INSTANT, UNIT_TEXT, SOURCE,
      .read = read_findings, .summary = "All findings, worst first, as JSON",
      .detail = "An array of objects with a level, a rule, a reason, advice and, where they apply, "
                "a counter and its rate each second. It has no value while there is no finding." },
};

static const struct metric in_fabric = {
    "health.port.in_fabric", CLUSTER_HEALTH, 140, PM_TYPE_U32, PM_SEM_INSTANT, UNIT_NUMBER,
    .read = read_in_fabric, .source = "the discovery of the fabric",
    .summary = "1 if the port is also judged as a fabric port, else 0",
    .detail = "A program that reads both kinds of port can count each port once.",
};

static const struct {
    const char *prefix, *counts, *subject, *plural;
    enum domain domain;
    unsigned sums_up;
} scopes[] = {
    { "health.", NULL, "Everything", NULL, DOMAIN_NONE,
      1U << DOMAIN_PORT | 1U << DOMAIN_FABRIC | 1U << DOMAIN_MANAGER },
    { "health.port.", "health.count.", "Port", "Monitored ports", DOMAIN_PORT, 0 },
    { "health.fabric.port.", "health.fabric.count.", "Fabric port", "Fabric ports", DOMAIN_FABRIC, 0 },
    { "health.sm.", NULL, "Subnet manager", NULL, DOMAIN_MANAGER, 0 },
};
/* clang-format on */

enum { ITEMS_PER_SCOPE = 100, FIRST_COUNT_ITEM = 50 };

static void add_health_row(GArray *table, unsigned scope, enum domain domain, struct metric row,
                           const char *prefix, const char *summary)
{
    g_autofree char *name = g_strconcat(prefix, row.name, NULL);

    row.name = g_intern_string(name);
    row.summary = g_intern_string(summary);
    row.item += scope * ITEMS_PER_SCOPE;
    row.needs = FACET(FACET_ERRORS) | FACET(FACET_LINK) | NEED_PEER_LINK;
    row.files = (COUNTERS_NARROW & ~COUNTERS_DATA) | FILES_LINK;
    add_rows(table, domain, &row, 1);
}

static void add_count(GArray *table, unsigned scope, enum level level)
{
    g_autofree char *summary =
        g_strdup_printf("%s whose health is %s", scopes[scope].plural, level_name(level));
    struct metric row = { level_name(level),
                          CLUSTER_HEALTH,
                          FIRST_COUNT_ITEM + level,
                          PM_TYPE_U32,
                          PM_SEM_INSTANT,
                          UNIT_NUMBER,
                          SOURCE,
                          .read = read_count,
                          .offset = level,
                          .sums_up = 1U << scopes[scope].domain,
                          .detail = "The four counts add up to all the ports." };

    add_health_row(table, scope, DOMAIN_NONE, row, scopes[scope].counts, summary);
}

void add_health_metrics(GArray *table)
{
    for (unsigned scope = 0; scope < G_N_ELEMENTS(scopes); scope++) {
        for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++) {
            struct metric row = leaves[i];
            g_autofree char *summary =
                g_strdup_printf("%s: %c%s", scopes[scope].subject, g_ascii_tolower(row.summary[0]),
                                row.summary + 1);

            row.sums_up = scopes[scope].sums_up;
            add_health_row(table, scope, scopes[scope].domain, row, scopes[scope].prefix, summary);
        }
        for (enum level level = 0; scopes[scope].counts && level < LEVEL_COUNT; level++)
            add_count(table, scope, level);
    }
    add_rows(table, DOMAIN_PORT, &in_fabric, 1);
}
