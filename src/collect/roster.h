/* Who is served, and by whom: matches watches to the local ports of the moment. */
#pragma once

#include "collect/collector.h"
#include "config/portlist.h"

struct roster {
    const struct commons *commons;
    GPtrArray *collectors; /* guarded by the ledger's lock */
    GPtrArray *retired;    /* collectors that were halted, and hang in a driver */
    GPtrArray *adapters;
    bool has_looked;           /* for adapters, so that one it had not seen is new */
    GPtrArray *listed;         /* watches of the port list; NULL if there is none */
    GHashTable *local_watches; /* by name; those of vanished ports wait here for their return */
};

/* One thread calls these, without the ledger's lock. */
struct roster *roster_new(const struct commons *commons);
/* False if a collector hangs; the ledger must not be freed then. */
bool roster_free(struct roster *roster);
/* Takes over the adapters and serves them. With NULL, keeps those that it has. */
void roster_set_adapters(struct roster *roster, GPtrArray *adapters);
/* Adds these ports to those that are served in place of the local ones. */
void roster_set_list(struct roster *roster, const struct port_list *list);
/* Starts and stops collectors to suit the adapters and the list. */
void roster_assign(struct roster *roster);
/* Waits for the collectors to try their ports. False if one has not by the deadline. */
bool roster_await_opening(const struct roster *roster, int64_t deadline);
