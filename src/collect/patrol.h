/*
 * The fabric's background sweep. It reads every link, and the counters that no client has, a thin
 * slice at a time: a burst would skew the rates of a client whose fetch came in the middle of it.
 */
#pragma once

#include "collect/site.h"

struct patrol {
    unsigned slice; /* the next one */
    int64_t due_at;
    int64_t suspects_at; /* when they may next be looked at */
};

/* The caller holds the ledger's lock. */

/* Queues the slices that are due. */
void patrol_run(struct patrol *patrol, struct site *site, int64_t now);
/* Queues a look at the links of nodes that have sent traps. Returns when to call it again. */
int64_t patrol_suspects(struct patrol *patrol, struct site *site, int64_t now);
/* Whether the site sweeps this port, and a MAD to it could arrive. If not, its values lapse. */
bool seat_is_worth_asking(const struct seat *seat);
