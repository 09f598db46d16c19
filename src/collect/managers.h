/* Asks a local port's subnet manager, and the others in its fabric, for SMInfo. */
#pragma once

#include "collect/site.h"

struct managers;

/* The caller of the first three holds the ledger's lock. */
struct managers *managers_new(struct site *site);
/* Stops serving them. */
void managers_withdraw(const struct managers *managers);
/* Queues a question for each that has had none since a time. The local link must be known. */
void managers_plan(struct managers *managers, int64_t since);

/* Sends them. Called without the lock. */
/* Whether the principal has missed a question, but is not yet known to be gone. */
bool managers_are_in_doubt(const struct managers *managers);
void managers_start(struct managers *managers);
/* Only after the engine. */
void managers_free(struct managers *managers);
