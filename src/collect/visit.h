/*
 * A visit is one conversation with one endpoint: it reads the seats that want something, or
 * carries out one order. Visits to different endpoints overlap in the MAD engine.
 */
#pragma once

#include "collect/site.h"

/* Starts the work that seat_want() and seat_order() queued. Called without the ledger's lock. */
void visit_start_all(struct site *site);
