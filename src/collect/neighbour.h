/* Looks down a local port's own cable, by directed route: no subnet manager is needed. */
#pragma once

#include "collect/target.h"

struct neighbours;

struct neighbours *neighbours_new(struct site *site);
void neighbours_free(struct neighbours *neighbours);
/* Queues a target whose seat is on the home endpoint, unless it is queued already. */
void neighbours_add(struct neighbours *neighbours, struct target *target);
/* Starts what is queued. Called without the ledger's lock. */
void neighbours_start(struct neighbours *neighbours);
