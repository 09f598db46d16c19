#include "collect/patrol.h"

#define SLICES 16
#define TICK_MIN_MS 540
#define TICK_MAX_MS 600
/* Counters that a client has had read since then are left for the next round. */
#define RECENT SECONDS(2)
/* However fast traps come. */
#define SUSPECTS_PAUSE MILLISECONDS(250)
#define OWN_LINK_LIFE SECONDS(1)

bool seat_is_worth_asking(const struct seat *seat)
{
    const struct site *site = seat->endpoint->site;
    struct port *port = seat->port;

    if (port->sweeper != site)
        return false;
    /* A MAD sent towards a dead link would count as a discard on the switch. */
    if (site->reaches_fabric && (port->node->type == NODE_SWITCH || !port_far_end_is_down(port, 1)))
        return true;
    /* A local port goes on reading its own link. */
    port_lapse(port, FACETS_ALL, g_get_monotonic_time() - OWN_LINK_LIFE);
    return false;
}

static void ask(struct seat *seat, facet_set facets)
{
    if (seat->endpoint->lid && seat_is_worth_asking(seat))
        seat_want(seat, facets, seat->endpoint->site->commons->settings.timeout_ms);
}

static void patrol_member(const struct endpoint *endpoint, unsigned turn, int64_t now)
{
    bool is_switch = endpoint->identity.type == NODE_SWITCH;

    for (unsigned number = 0; number < endpoint->seats->len; number++) {
        struct seat *seat = endpoint->seats->pdata[number];
        facet_set facets;

        if (!seat)
            continue;
        if (seat->due_at <= now + MILLISECONDS(TICK_MAX_MS)) {
            seat->due_at = NEVER;
            ask(seat, FACETS_COUNTERS);
        }
        if ((is_switch ? number : 0) % SLICES != turn)
            continue;
        /* Ports with no link are looked at too: a new node shows there, and a switch's sums need
         * them. */
        facets = FACET(FACET_LINK) | (number ? 0 : FACET(FACET_NAME));
        if (!is_switch || !number)
            facets |= FACET(FACET_IDENTITY);
        for (unsigned part = 0; number && part < PART_COUNT; part++)
            if (now - seat->port->fresh_at[part] > RECENT)
                facets |= FACET(part);
        ask(seat, facets);
    }
}

void patrol_run(struct patrol *patrol, struct site *site, int64_t now)
{
    for (unsigned count = 0; count < SLICES && patrol->due_at <= now; count++) {
        for (unsigned i = 0; i < site->members->len; i++)
            patrol_member(site->members->pdata[i], (patrol->slice + i) % SLICES, now);
        site->wants_link = true;
        patrol->slice = (patrol->slice + 1) % SLICES;
        patrol->due_at = MAX(patrol->due_at, site->members->len ? now - SECONDS(10) : now) +
                         MILLISECONDS(g_random_int_range(TICK_MIN_MS, TICK_MAX_MS));
        if (!patrol->slice && site->members->len)
            site->commons->ledger->activity.sweeps++;
    }
}

/* True unless the node is left for another site. */
static gboolean look_at_suspect(gpointer key, gpointer unused, gpointer data)
{
    const struct node *node = key;
    struct site *site = data;
    bool is_ours = false, is_swept = false;

    for (unsigned number = 0; number < node->ports->len; number++) {
        const struct port *port = node_find_port(node, number);
        struct endpoint *endpoint =
            port && port->sweeper == site
                ? g_hash_table_lookup(site->endpoints[MAD_BULK], &port->guid)
                : NULL;

        if (endpoint)
            ask(endpoint_seat(endpoint, port->number),
                FACET(FACET_LINK) | (number ? 0 : FACET(FACET_NAME)));
        is_ours |= endpoint != NULL;
        is_swept |= port && port->sweeper;
    }
    return is_ours || !is_swept;
}

int64_t patrol_suspects(struct patrol *patrol, struct site *site, int64_t now)
{
    GHashTable *suspects = site->commons->ledger->suspects;

    if (now >= patrol->suspects_at && g_hash_table_size(suspects)) {
        g_hash_table_foreach_remove(suspects, look_at_suspect, site);
        patrol->suspects_at = now + SUSPECTS_PAUSE;
    }
    return g_hash_table_size(suspects) ? patrol->suspects_at : NEVER;
}
