/*
 * Sweeps the subnet behind one local port: whole or in part for clients, and a slice at a time in
 * the background. Except where it says otherwise, the caller holds the ledger's lock.
 */
#pragma once

#include "collect/site.h"

struct fabric;

struct fabric *fabric_new(struct site *site, GCond *wake);
/* Called without the lock. */
void fabric_free(struct fabric *fabric);

/* For the collector's thread, before and after each exchange of MADs. */
void fabric_plan(struct fabric *fabric, int64_t now);
/* Returns when to plan again. */
int64_t fabric_review(struct fabric *fabric, int64_t now);

/* For PCP's thread. */
void fabric_post(struct fabric *fabric, const struct fabric_needs *needs, int64_t deadline);
/* Whether the posted sweep can end in time, and has not yet. */
bool fabric_is_sweeping(const struct fabric *fabric);
enum backlog fabric_backlog(const struct fabric *fabric, int64_t now);
