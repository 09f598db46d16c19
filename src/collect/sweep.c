#include "collect/sweep.h"

#define WAIT_FOR_PROBE MILLISECONDS(5)
/* pmcd stamps values when the fetch ends, so readings this much older would skew a rate. */
#define REPEAT_AFTER MILLISECONDS(30)
/* The last moment before the deadline for reading quick nodes again. */
#define LAST_CALL MILLISECONDS(20)
#define BACKLOG_GAP MILLISECONDS(50)

/* Time for a few resends. A fabric always has some stragglers, and no time to read itself again. */
static const int64_t wait_for_late[MAD_PACE_COUNT] = {
    [MAD_PROMPT] = MILLISECONDS(300),
    [MAD_BULK] = MILLISECONDS(80),
};

void sweep_open(struct sweep *sweep, int64_t since, int64_t deadline)
{
    *sweep = (struct sweep){
        .pace = sweep->pace, .open = true, .needs_plan = true, .since = since, .deadline = deadline
    };
}

void sweep_close(struct sweep *sweep, const struct site *site)
{
    sweep->open = false;
    g_cond_broadcast(&site->commons->ledger->progress);
}

void sweep_ask(const struct sweep *sweep, struct seat *seat, facet_set facets, int timeout_ms)
{
    const struct endpoint *endpoint = seat->endpoint;

    if (sweep->repeat_within &&
        (endpoint->visit.next_step || endpoint->took > sweep->repeat_within))
        return;
    for (facet_set left = facets; left; left &= left - 1)
        if (seat->port->fresh_at[__builtin_ctz(left)] >= sweep->since)
            facets &= ~FACET(__builtin_ctz(left));
    if (facets && endpoint->lid && (!sweep->plans || !endpoint->silent))
        seat_want(seat, facets, timeout_ms);
}

static int64_t worth_waiting_until(const struct sweep *sweep, const struct mad_engine *engine)
{
    /* The first pass has given every port its chance, and its values still count. */
    if (!engine || sweep->repeat_within)
        return 0;
    return MAX(mad_engine_youngest(engine, sweep->pace, false) + wait_for_late[sweep->pace],
               mad_engine_youngest(engine, sweep->pace, true) + WAIT_FOR_PROBE);
}

/* Has the nodes that were done long before the others read again. False if that is not worth it. */
static bool repeat(struct sweep *sweep, int64_t now)
{
    int64_t elapsed = now - sweep->since, waited = sweep->quiet_at ? now - sweep->quiet_at : 0;

    if (sweep->repeat_within || elapsed < REPEAT_AFTER || now >= sweep->deadline)
        return false;
    /* A fabric's sweep is long by nature, and equally long each time. */
    if (sweep->pace == MAD_BULK &&
        (waited < elapsed / 2 || now + elapsed - waited > sweep->deadline))
        return false;
    sweep->repeat_within = MAX(waited, elapsed / 8);
    sweep->since = now;
    sweep->needs_plan = true;
    return true;
}

int64_t sweep_review(struct sweep *sweep, const struct site *site, int64_t now)
{
    bool busy = site_load(site, sweep->pace) == MAD_BUSY;
    int64_t until = busy ? NEVER : worth_waiting_until(sweep, site->engine);
    int64_t last_call = sweep->deadline - LAST_CALL;

    if (!busy && !sweep->quiet_at)
        sweep->quiet_at = now;
    if ((now >= until || now >= last_call) && repeat(sweep, now))
        return now;
    if (now < until)
        return now < last_call ? MIN(until, last_call) : until;
    sweep_close(sweep, site);
    return now;
}

enum backlog sweep_backlog(const struct sweep *sweep, const struct site *site, int64_t now)
{
    if (!sweep_is_awaited(sweep) || now - site->answered_at[sweep->pace] >= BACKLOG_GAP)
        return BACKLOG_NONE;
    return site->is_behind[sweep->pace] ? BACKLOG_GENERAL : BACKLOG_STRAGGLERS;
}
