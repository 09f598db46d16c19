/* Asks the subnet administrator where listed ports are, and what they are cabled to. */
#pragma once

#include "collect/target.h"

struct finder;

struct finder *finder_new(struct site *site);
void finder_free(struct finder *finder);
/* Whether a search is neither under way nor resting after the last try. */
bool search_is_due(const struct search *search, int64_t now);
/* Queues a target's own or peer search. */
void finder_add(struct finder *finder, struct search *search);
/* Starts what is queued. Called without the ledger's lock. */
void finder_start(struct finder *finder);
