/*
 * What a visit means for the ledger: which readings to believe, what to save and what to clear.
 * Nothing here sends a MAD. The caller holds the ledger's lock.
 */
#pragma once

#include "collect/site.h"

/* Whether the visit's readings could be another node's, unless NodeInfo says otherwise. */
bool bank_needs_proof(const struct endpoint *endpoint);
/* Enters the visit's readings, and orders the clears that they call for. */
void bank_readings(struct endpoint *endpoint);
/* Enters the failure of a visit. */
void bank_failure(struct endpoint *endpoint);

/* Hands the orders whose totals are on disk to their endpoints, and drops those that never will. */
void bank_release_orders(struct site *site);
/* Keeps other collectors' readings off the port. False if it is not to be cleared now. */
bool bank_hold_port(struct order *order);
/* The counters that are still to be zeroed, now that the port has just been read. */
counter_set bank_before_clear(struct order *order);
/* Judges an order by the reading that followed it, or by the visit's failure, and frees it. */
void bank_order_outcome(struct order *order, enum failure failure);
