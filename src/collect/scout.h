/* When to discover a site's subnet, and the thread that waits for the discovery. */
#pragma once

#include "collect/site.h"

struct scout;

/* `wake` is signalled when a discovery has ended. */
struct scout *scout_new(struct site *site, struct subnet_status *status, GCond *wake);
/* Kills a discovery that is running. Called without the ledger's lock, unlike the others. */
void scout_free(struct scout *scout);
/* Starts a discovery if one is due, or enters one that has ended. True if it entered one. */
bool scout_run(struct scout *scout, int64_t now);
/* When scout_run() may next have something to do. */
int64_t scout_due_at(const struct scout *scout, int64_t now);
