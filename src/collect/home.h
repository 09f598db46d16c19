/* The local port's own link. Reading it needs no address, and gives the port's and the SM's. */
#pragma once

#include "collect/site.h"

/* Starts a reading unless one is under way. Called without the ledger's lock. */
void home_read_link(struct site *site);
