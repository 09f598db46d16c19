/* Instance labels: the human names of the fabric's ports and of switches. */
#pragma once

#include "model/ledger.h"
#include "pmda/pcp.h"

/* Adds an instance's labels, and returns how many or a PCP error. The caller holds the lock. */
int labels_add(const struct ledger *ledger, enum domain domain, unsigned number, pmLabelSet **set);
