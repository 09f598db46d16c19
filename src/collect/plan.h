/* Turns what a sweep needs into visits and searches, leaving out all that is fresh already. */
#pragma once

#include "collect/finder.h"
#include "collect/neighbour.h"

struct plan {
    struct site *site;
    struct finder *finder;
    struct neighbours *neighbours;
    int64_t opened_at;    /* what was found out since then need not be asked again */
    int64_t since;        /* likewise for readings; later, if those are being repeated */
    bool is_first;        /* only the sweep's first plan probes silent nodes */
    bool wants_home_link; /* result: home_read_link() should be called */
    bool awaits_home;     /* result: a search was put off until the local link is known */
    GHashTable *switches; /* the endpoints that this plan has covered whole */
};

/* Queues the work for one target. The caller holds the ledger's lock. */
void plan_target(struct plan *plan, struct target *target, int64_t now);
