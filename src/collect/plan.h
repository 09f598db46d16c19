/* Turns what a sweep needs into visits and searches, leaving out all that is fresh already. */
#pragma once

#include "collect/finder.h"
#include "collect/managers.h"
#include "collect/neighbour.h"
#include "collect/sweep.h"

struct plan {
    struct site *site;
    struct finder *finder;
    struct neighbours *neighbours;
    struct managers *managers;
    bool wants_managers;
    int64_t opened_at; /* what was found out since then stands, even if readings are repeated */
    struct sweep sweep;
    bool awaits_home;     /* result: a search was put off until the local link is known */
    GHashTable *switches; /* the endpoints that this plan has covered whole */
};

/* Queues the work for one target. The caller holds the ledger's lock. */
void plan_target(struct plan *plan, struct target *target, int64_t now);
/* The same for the subnet managers, if they are wanted. */
void plan_managers(struct plan *plan);
