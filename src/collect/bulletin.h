/* What a message of OpenSM's plugin means for the ledger. */
#pragma once

#include "collect/commons.h"
#include "opensm/message.h"

/* Takes a message that has been checked. True if the fabric needs a fresh look. The caller holds
 * the lock. */
bool bulletin_enter(const struct commons *commons, const struct message *message);
