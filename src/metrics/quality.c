/* port.* and fabric.port.*: how far the counters can be trusted, and the load that they show. */
#include "metrics/rows.h"

/* The port, if it has just given all the counters that it has. */
static const struct port *counted_port_of(const struct metric *metric, const void *subject,
                                          const struct view *view)
{
    const struct port *port = subject_port(metric->domain, subject);

    if (port && port->totals.filed)
        return port_fresh_counters(port, view_horizon(view, metric)) ? port : NULL;
    return fresh_port(metric, subject, view);
}

static bool read_saturated(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *port = counted_port_of(metric, subject, view);
    counter_set stuck =
        port ? port->totals.saturated & port_fresh_counters(port, view_horizon(view, metric)) : 0;

    return port && metric_give_number(metric, (unsigned)__builtin_popcount(stuck), value);
}

static bool read_saturations(const struct metric *metric, const void *subject, struct view *view,
                             pmAtomValue *value)
{
    const struct port *port = counted_port_of(metric, subject, view);

    return port && metric_give_number(metric, port->totals.saturations, value);
}

static bool read_utilization(const struct metric *metric, const void *subject, struct view *view,
                             pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);

    value->d = port && port_has_timely_counters(port, COUNTERS_BYTES, view_horizon(view, metric))
                   ? port->load.share
                   : -1;
    return value->d >= 0;
}

/* With none, the last time that any was read. */
static int64_t oldest_file_served(const struct port *port, const struct horizon *horizon)
{
    int64_t oldest = MAX(port->totals.read_at[PART_DATA], port->totals.read_at[PART_ERRORS]);

    for_each_counter (id, port_fresh_counters(port, horizon) & port->totals.filed)
        oldest = MIN(oldest, port->files->read_at[id]);
    return oldest;
}

static bool read_sample_age(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);
    int64_t read_at =
        port ? MIN(port->totals.read_at[PART_DATA], port->totals.read_at[PART_ERRORS]) : 0;

    if (port && port->totals.filed)
        read_at = oldest_file_served(port, view_horizon(view, metric));
    value->d = (double)(view->now - read_at) / G_TIME_SPAN_SECOND;
    return read_at != 0;
}

/* clang-format off */
static const struct metric rows[] = {
    { "port.saturated", CLUSTER_PORT, 0, PM_TYPE_U32, PM_SEM_INSTANT, UNIT_NUMBER,
      .needs = FACETS_COUNTERS, .files = COUNTERS_NARROW, .read = read_saturated,
      .source = "the fields of PortCounters",
      .summary = "How many of the port's counters are stuck at their maximum",
      .detail = "A narrow counter stops when it is full. While this is above 0, some total of the "
                "port is a lower bound, and its standing still does not mean a quiet link." },
    { "port.saturations", CLUSTER_PORT, 1, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS,
      .needs = FACETS_COUNTERS, .files = COUNTERS_NARROW, .read = read_saturations,
      .source = "the fields of PortCounters",
      .summary = "Times that a counter of the port was found to have filled up",
      .detail = "Where the agent may clear a full counter it does so at once, and a client "
                "seldom catches it stuck. A rise here shows that counts may be missing." },
    { "port.utilization", CLUSTER_PORT, 2, PM_TYPE_DOUBLE, PM_SEM_INSTANT, UNIT_SHARE,
      .needs = FACET(FACET_DATA), .files = COUNTERS_BYTES | FILES_LINK, .read = read_utilization,
      .source = "PortXmitData and PortRcvData, over the link's data rate",
      .summary = "Share of the link's capacity in use, in the busier direction",
      .detail = "Averaged since the agent's previous reading, which is between a quarter of a "
                "second and ten seconds back. It has no value before the second reading, while "
                "the link is down, or while a data counter is saturated." },
    { "port.sample_age", CLUSTER_PORT, 3, PM_TYPE_DOUBLE, PM_SEM_INSTANT, UNIT_SECONDS,
      .needs = FACETS_COUNTERS, .files = COUNTER(CTR_RCV_PACKETS), .read = read_sample_age,
      .source = "the time of the last reading",
      .summary = "Seconds since the port's counters were read",
      .detail = "Near 0 as a rule. It grows while the port is silent, and when there are too many "
                "ports to read within one fetch." },
};
/* clang-format on */

void add_quality_metrics(GArray *table)
{
    add_twin_rows(table, rows, G_N_ELEMENTS(rows));
}
