/* The visit that clears the error counters of a whole node, with one Set where it offers that. */
#pragma once

#include "collect/site.h"

/* Queues a purge for each node whose ports await a clear. The caller holds the ledger's lock. */
void purge_take_all(struct site *site);
/* Starts the one that was queued for an endpoint. */
void purge_start(struct endpoint *endpoint);
