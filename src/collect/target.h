/* A watch, as the collector that serves it sees it. */
#pragma once

#include "collect/site.h"

/* The hunt for a port, or for its neighbour. */
struct search {
    struct target *target;
    bool queued;
    int64_t failing_since; /* 0 while all is well */
    int64_t retry_at;
};

struct target {
    struct watch *watch;
    need_set needs;              /* of the sweep in progress */
    struct seat *seat;           /* NULL until found */
    struct seat *peer_seat;      /* where the cable led when last seen */
    struct seat *last_peer_seat; /* the same, but outlasts the link */
    int64_t peer_found_at;
    struct search own, peer;
};

/* The caller of these holds the ledger's lock. */

static inline void target_set_seat(struct target *target, struct seat *seat)
{
    target->seat = seat;
    target->watch->port = seat->port;
    seat->watched = true;
    seat->endpoint->site->learned = true;
}

/* With NULL, the cable leads nowhere that is known. */
static inline void target_set_peer(struct target *target, struct seat *peer, int64_t now)
{
    struct port *port = target->seat->port;

    if (peer && (peer != target->peer_seat || !port->peer))
        peer->endpoint->site->learned = true;
    if (peer) {
        target->watch->last_peer = peer->port;
        target->last_peer_seat = peer;
    }
    target->peer_seat = peer;
    target->peer_found_at = now;
    port->peer = peer ? peer->port : NULL;
}
