/* Instance labels: the human names of adapters, ports and switches. */
#pragma once

#include "model/ledger.h"
#include "pmda/pcp.h"

/*
 * Adds an instance's labels, and returns how many or a PCP error. The caller holds the lock.
 * They are what the ledger has: nothing is read for them, and what is unknown is left out.
 */
int labels_add(const struct ledger *ledger, enum domain domain, unsigned number, pmLabelSet **set);
