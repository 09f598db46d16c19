/* The format of the state file: totals and instance numbers. docs/counters.md describes it. */
#pragma once

#include "model/ledger.h"

#define STATE_MAGIC "pmdaib-state "
#define STATE_HEADER STATE_MAGIC "2\n"
#define STATE_SEAL "sha256 "

/* The ledger as text that lacks its seal. The caller holds the ledger's lock. */
GString *state_format(const struct ledger *ledger);
/* Appends the checksum line. */
void state_seal(GString *text);
/* That line, for a text. Free it. */
char *state_seal_of(const char *text, size_t size);
/* Loads all of a sealed text into a ledger and returns NULL, or loads none and says why. */
const char *state_parse(struct ledger *ledger, const char *text, size_t size);
