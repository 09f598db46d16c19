/* When a sweep is over: how long late replies are waited for, and whether to read again. */
#pragma once

#include "collect/site.h"

/* Guarded by the ledger's lock. */
struct sweep {
    enum mad_pace pace;
    bool open, needs_plan;
    int64_t repeat_within; /* in a repeat, how quick a node's last visit must have been; else 0 */
    unsigned plans;        /* made so far; only the first probes silent nodes */
    int64_t since;         /* readings from then on are fresh enough */
    int64_t deadline;      /* of the client that waits for it; 0 if none does */
    int64_t quiet_at;      /* when it first had only late replies to wait for */
};

void sweep_open(struct sweep *sweep, int64_t since, int64_t deadline);
void sweep_close(struct sweep *sweep, const struct site *site);
/* Queues a visit for those of a seat's facets that are not fresh yet. */
void sweep_ask(const struct sweep *sweep, struct seat *seat, facet_set facets, int timeout_ms);
/*
 * Takes an open sweep a step further: it may close, or need a new plan.
 * Returns when to look again.
 */
int64_t sweep_review(struct sweep *sweep, const struct site *site, int64_t now);

static inline bool sweep_is_awaited(const struct sweep *sweep)
{
    return sweep->open && sweep->deadline;
}

/* There is none unless replies are still coming. */
enum backlog sweep_backlog(const struct sweep *sweep, const struct site *site, int64_t now);
