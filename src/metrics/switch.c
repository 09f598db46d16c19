/* switch.*, apart from the sums of counters. */
#include "metrics/rows.h"

static bool is_described(const struct node *node, const struct view *view)
{
    const struct port *base = node_find_port(node, 0);

    return base && port_is_fresh(base, FACET(FACET_NAME), view_switch_horizon(view, node));
}

static bool read_name(const struct metric *metric, const void *subject, struct view *view,
                      pmAtomValue *value)
{
    const struct node *node = subject;

    return is_described(node, view) &&
           metric_give_text(ledger_node_name(view->ledger, node), value);
}

static bool read_lid(const struct metric *metric, const void *subject, struct view *view,
                     pmAtomValue *value)
{
    const struct node *node = subject;

    return is_described(node, view) && metric_give_nonzero(metric, node->lid, value);
}

static bool read_port_count(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    const struct node *node = subject;

    return is_described(node, view) && metric_give_nonzero(metric, node->port_count, value);
}

static bool read_saturated(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    struct switch_sum sum;

    return node_sum(subject, COUNTERS_DATA | COUNTERS_ERRORS, view_switch_horizon(view, subject),
                    &sum) &&
           metric_give_number(metric, sum.saturated, value);
}

#define NAME .needs = NEED_SWITCH(FACET(FACET_NAME))

/* clang-format off */
static const struct metric rows[] = {
    { "switch.name", CLUSTER_SWITCH, 0, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      NAME, .read = read_name, .source = "NodeDescription",
      .summary = "Name of the switch",
      .detail = "From the node name map, else the switch's own description, with anything "
                "unprintable replaced." },
    { "switch.lid", CLUSTER_SWITCH, 1, PM_TYPE_U32, PM_SEM_DISCRETE, UNIT_NUMBER,
      NAME, .read = read_lid, .source = "LID in the PortInfo of port 0",
      .summary = "LID of the switch",
      .detail = "The address at which all of its ports are reached." },
    { "switch.numports", CLUSTER_SWITCH, 2, PM_TYPE_U32, PM_SEM_DISCRETE, UNIT_NUMBER,
      NAME, .read = read_port_count, .source = "NumPorts in NodeInfo",
      .summary = "How many ports the switch has",
      .detail = "Ports count whether or not they are cabled. Port 0 does not." },
    { "switch.saturated", CLUSTER_SWITCH, 3, PM_TYPE_U32, PM_SEM_INSTANT, UNIT_NUMBER,
      .needs = NEED_SWITCH(FACETS_COUNTERS), .read = read_saturated,
      .source = "the fields of PortCounters",
      .summary = "How many counters of the switch's ports are stuck at their maximum",
      .detail = "While this is above 0, some sum of the switch is a lower bound. The agent clears "
                "such a counter only on a listed port, or with the setting clear = all." },
};
/* clang-format on */

void add_switch_metrics(GArray *table)
{
    add_rows(table, DOMAIN_SWITCH, rows, G_N_ELEMENTS(rows));
}
