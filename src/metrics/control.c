/* control.* and sweep.*: the agent's own knobs and work. */
#include "metrics/rows.h"
#include "model/fault.h"

static bool read_timeout(const struct metric *metric, const void *subject, struct view *view,
                         pmAtomValue *value)
{
    return metric_give_number(metric, (unsigned)((const struct watch *)subject)->timeout_ms, value);
}

static bool read_last_reset(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    return metric_give_text(((const struct watch *)subject)->reset.last_group, value);
}

static bool read_hiwat(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    return metric_give_number(metric, *(const uint32_t *)subject, value);
}

static bool read_activity(const struct metric *metric, const void *subject, struct view *view,
                          pmAtomValue *value)
{
    return metric_give_number(
        metric, G_STRUCT_MEMBER(uint64_t, &view->ledger->activity, metric->offset), value);
}

static bool read_faults(const struct metric *metric, const void *subject, struct view *view,
                        pmAtomValue *value)
{
    return metric_give_number(metric, fault_count(), value);
}

#define OWN_COUNT "the agent's own count, since it started"
#define ACTIVITY(field)                                                                            \
    .read = read_activity, .offset = offsetof(struct activity, field), .source = OWN_COUNT

/* clang-format off */
static const struct metric port_rows[] = {
    { "control.query_timeout", CLUSTER_CONTROL, 0, PM_TYPE_32, PM_SEM_DISCRETE, UNIT_MILLISECONDS,
      .read = read_timeout, .store = STORE_TIMEOUT, .source = "the settings file, or pmstore",
      .summary = "Milliseconds that the port has to answer a MAD",
      .detail = "A question is sent up to five times within this time, and then the port counts as "
                "silent. A fetch never waits more than half a second, whatever is set here. Root "
                "may store 1 to 60000, which lasts until the agent restarts." },
    { "control.reset", CLUSTER_CONTROL, 100, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      .read = read_last_reset, .store = STORE_RESET,
      .source = "a Set of PortCounters and PortCountersExtended",
      .summary = "Store errors, traffic or all to zero those counters of the port",
      .detail = "Zeroes the group in the hardware and in the port's totals, and fails if the port "
                "does not confirm. Traffic is bytes, packets and out.wait. Only root may store. "
                "The value is the group that was last reset, or none." },
};

static const struct metric hiwat_rows[] = {
    { "control.hiwat", CLUSTER_CONTROL, 1, PM_TYPE_U32, PM_SEM_DISCRETE, UNIT_NUMBER,
      .read = read_hiwat, .store = STORE_HIWAT, .source = "the settings file, or pmstore",
      .summary = "Reading above which a narrow hardware counter is cleared",
      .detail = "In the hardware's own counts; by default half of the counter's range. A counter "
                "with a 64-bit twin is never cleared, and PortXmitWait follows XMT_PKTS. Root may "
                "store from 1 to the counter's maximum, which means never. That lasts until the "
                "agent restarts." },
};

static const struct metric sweep_rows[] = {
    { "sweep.count", CLUSTER_SWEEP, 0, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS, ACTIVITY(sweeps),
      .summary = "Sweeps finished",
      .detail = "Those for clients and those in the background, once for each local port used." },
    { "sweep.mads", CLUSTER_SWEEP, 1, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_PACKETS, ACTIVITY(mads),
      .summary = "Management datagrams sent",
      .detail = "The agent's load on the fabric. Resends by the kernel are not seen here." },
    { "sweep.timeouts", CLUSTER_SWEEP, 2, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS,
      ACTIVITY(timeouts),
      .summary = "Questions that got no answer",
      .detail = "Each was given up after its last try. A silent node adds one for each sweep." },
    { "sweep.retries", CLUSTER_SWEEP, 3, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS,
      ACTIVITY(retries),
      .summary = "Questions that the agent sent again",
      .detail = "After a busy status, a redirect or a loss that was reported early." },
    { "sweep.clears", CLUSTER_SWEEP, 4, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS, ACTIVITY(clears),
      .summary = "Times that the agent cleared counters of a port",
      .detail = "Its own clears above infiniband.control.hiwat, and stored resets." },
    { "sweep.faults", CLUSTER_SWEEP, 5, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS,
      .read = read_faults, .source = OWN_COUNT,
      .summary = "Faults that the agent has met",
      .detail = "The agent's log names each fault once a day. Every repeat is counted here." },
};
/* clang-format on */

void add_control_metrics(GArray *table)
{
    add_rows(table, DOMAIN_PORT, port_rows, G_N_ELEMENTS(port_rows));
    add_rows(table, DOMAIN_HIWAT, hiwat_rows, G_N_ELEMENTS(hiwat_rows));
    add_rows(table, DOMAIN_NONE, sweep_rows, G_N_ELEMENTS(sweep_rows));
}
