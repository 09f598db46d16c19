/* Gives this host's ports their records in the ledger, and decides which may be sent MADs. */
#pragma once

#include "model/ledger.h"

/* Takes all the adapters, since some share a GUID. The caller holds the ledger's lock. */
void enrol_adapters(struct ledger *ledger, const GPtrArray *adapters);
