/* The fabric's ports in the ledger: entering what a discovery found. The caller holds the lock. */
#pragma once

#include "collect/site.h"
#include "fabric/topology.h"

/* Serves the ports that had a link before the agent restarted. */
void chart_restore(struct ledger *ledger);
/* Makes the site the one that sweeps these ports. Only a complete topology removes anything. */
void chart_enter(struct site *site, const struct topology *topology, int64_t began_at);
/* Gives up every port of the site. */
void chart_abandon(struct site *site);
