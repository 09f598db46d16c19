/* A port that is served under a name: one instance of the port domain. */
#pragma once

#include "model/port.h"

enum { TIMEOUT_MS_DEFAULT = 1000, TIMEOUT_MS_MAX = 60000 };

/* A line of the port list, or its like for a local port. */
struct listing {
    char *name;
    uint64_t guid; /* of the port or of its node; 0 for the local port itself */
    uint8_t number;
    char *via_device;
    uint8_t via_number;
};

/* What a fetch needs. The first few are facets of the watched port itself. */
typedef unsigned need_set;

#define NEED_BACKGROUND (FACETS_COUNTERS | FACET(FACET_LINK) | FACET(FACET_IDENTITY))
#define NEED_OWN (NEED_BACKGROUND | FACET(FACET_NAME))
#define NEED_PEER FACET(FACET_PEER)
#define NEED_PEER_DATA FACET(FACET_COUNT)
/* Without NEED_PEER, only if the port itself could do better. */
#define NEED_PEER_LINK FACET(FACET_COUNT + 1)
#define NEED_SWITCH(facets) ((facets) << (FACET_COUNT + 2))
#define SWITCH_FACETS(needs) ((needs) >> (FACET_COUNT + 2))

/* What a fetch needs of the fabric. */
struct fabric_needs {
    facet_set of_ports, of_switches;
    bool of_managers;       /* with or without --fabric */
    const GPtrArray *ports; /* NULL for all of them */
};

struct watch {
    struct listing listing;
    struct port *port;            /* NULL until found */
    const struct port *last_peer; /* outlasts the link, so that labels do */
    int timeout_ms;
    need_set needs; /* of the current fetch */
};

/* Frees what a listing holds. */
void listing_clear(struct listing *listing);
/* Copies the listing. */
struct watch *watch_new(const struct listing *listing, int timeout_ms);
void watch_free(struct watch *watch);
