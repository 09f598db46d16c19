/* The event stream, in which each client has its own place. */
#pragma once

#include "model/journal.h"
#include "pmda/pcp.h"

/*
 * The events since the client's last call, until the next call for any client; NULL if there are
 * none. The first call only takes its place. The caller holds the ledger's lock.
 */
pmValueBlock *events_take(struct journal *journal, const pmdaExt *pmda);
void events_forget_client(int context);
