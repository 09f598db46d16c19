/* What all of the agent's threads share. */
#pragma once

#include "collect/keeper.h"
#include "config/settings.h"

#define MILLISECONDS(count) ((count)*G_TIME_SPAN_MILLISECOND)
#define SECONDS(count) ((count)*G_TIME_SPAN_SECOND)
#define NEVER G_MAXINT64

struct commons {
    struct ledger *ledger;
    struct keeper *keeper;
    struct settings settings;
};

/* PerfMgr keeps its own time. A port that has missed two of its sweeps is silent. */
static inline void commons_allow_for_perfmgr(const struct commons *commons, struct horizon *horizon)
{
    int64_t age = SECONDS(commons->ledger->plugin.perfmgr_period) * 5 / 2 + SECONDS(5);

    if (!commons->settings.uses_perfmgr)
        return;
    horizon->timely_since = 0;
    for (unsigned part = 0; part < PART_COUNT; part++)
        horizon->since[part] = MAX(1, g_get_monotonic_time() - age);
}
