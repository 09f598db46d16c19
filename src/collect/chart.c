#include "collect/chart.h"

#include "collect/news.h"
#include "model/text.h"

#define WEEK_SECONDS (7 * 24 * 3600)

static char *instance_name(const struct port *port)
{
    return g_strdup_printf(PORT_FORMAT, port->node->guid, port->number);
}

static bool publish(struct ledger *ledger, struct port *port)
{
    g_autofree char *name = instance_name(port);

    return ledger_set_instance(ledger, DOMAIN_FABRIC, name, port);
}

void chart_restore(struct ledger *ledger)
{
    GHashTableIter nodes;
    gpointer value;

    g_hash_table_iter_init(&nodes, ledger->nodes);
    while (g_hash_table_iter_next(&nodes, NULL, &value)) {
        const GPtrArray *ports = ((const struct node *)value)->ports;

        for (unsigned number = 0; number < ports->len; number++)
            if (ports->pdata[number] && ((const struct port *)ports->pdata[number])->linked_on)
                publish(ledger, ports->pdata[number]);
        if (node_has_fabric_port(value))
            ledger_publish_switch(ledger, value);
    }
}

/* Returns whether there is news for the state file. */
static bool enter_cable(struct ledger *ledger, struct port *port, const struct found_port *found,
                        int64_t today)
{
    bool is_news = false;

    if (found->peer_guid) {
        struct port *peer = node_port(ledger_node(ledger, found->peer_guid), found->peer_number);

        is_news = port->last_peer != peer;
        port->last_peer = peer;
        if (link_is_up(&port->link))
            port->peer = peer;
    }
    if (port->number && (found->peer_guid || (found->link.state && link_is_up(&found->link)))) {
        if (!port->linked_on)
            is_news |= publish(ledger, port);
        port->linked_on = today;
    }
    return is_news;
}

static struct port *enter_port(struct site *site, const struct found_port *found, int64_t began_at)
{
    struct endpoint *endpoint = site_endpoint(site, &found->identity, MAD_BULK);
    struct seat *seat = endpoint_seat(endpoint, found->identity.port_number);
    struct port *port = seat->port;

    if (endpoint->charted_at != began_at && found->description[0])
        endpoint_set_name(endpoint, found->description, began_at);
    endpoint->charted_at = began_at;
    endpoint->node->in_fabric = true;
    port->sweeper = site;
    news_set_presence(site->commons->ledger, endpoint->node, true, site->has_seen_all);
    if (found->link.state) {
        endpoint_set_lid(endpoint, found->link.lid);
        seat->charted_state = found->link.state;
    }
    /* A discovery takes a while, and the link may have been read again meanwhile. */
    if (found->link.state && port->fresh_at[FACET_LINK] < began_at)
        news_set_link(site->commons->ledger, port, &found->link, g_get_monotonic_time());
    return port;
}

static void abandon_endpoint(struct endpoint *endpoint, int64_t since)
{
    for (unsigned number = 0; number < endpoint->seats->len; number++) {
        const struct seat *seat = endpoint->seats->pdata[number];

        if (seat && seat->port->sweeper == endpoint->site) {
            seat->port->sweeper = NULL;
            port_lapse(seat->port, FACETS_ALL, since);
        }
    }
}

/* An adapter may still be there through another of its ports. */
static void note_absence(struct endpoint *endpoint, int64_t since)
{
    struct node *node = endpoint->node;

    abandon_endpoint(endpoint, since);
    for (unsigned number = 0; number < node->ports->len; number++)
        if (node_find_port(node, number) && node_find_port(node, number)->sweeper)
            return;
    news_set_presence(endpoint->site->commons->ledger, node, false, true);
}

void chart_abandon(struct site *site)
{
    for (unsigned i = 0; i < site->members->len; i++)
        abandon_endpoint(site->members->pdata[i], g_get_monotonic_time());
}

static bool all_subnets_are_complete(const struct ledger *ledger)
{
    for (unsigned i = 0; i < ledger->subnets->len; i++) {
        const struct subnet_status *subnet = ledger->subnets->pdata[i];

        if (subnet->active && !subnet->complete)
            return false;
    }
    return true;
}

/* Totals stay: the port may be a listed one as well, and it may come back. */
static bool drop_the_long_gone(struct ledger *ledger, int64_t today)
{
    bool dropped = false;

    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_FABRIC); number++) {
        struct port *port = ledger_subject(ledger, DOMAIN_FABRIC, number);
        g_autofree char *name = NULL;

        if (!port || today - port->linked_on <= WEEK_SECONDS)
            continue;
        name = instance_name(port);
        ledger_drop_instance(ledger, DOMAIN_FABRIC, name);
        port->linked_on = 0;
        port->last_peer = NULL;
        dropped = true;
        if (!port->sweeper && !node_has_fabric_port(port->node))
            ledger_drop_switch(ledger, port->node);
    }
    return dropped;
}

void chart_enter(struct site *site, const struct topology *topology, int64_t began_at)
{
    struct ledger *ledger = site->commons->ledger;
    int64_t today = g_get_real_time() / G_TIME_SPAN_SECOND;
    bool is_news = false;

    for (size_t i = 0; i < topology->port_count; i++)
        is_news |= enter_cable(ledger, enter_port(site, &topology->ports[i], began_at),
                               &topology->ports[i], today);
    if (topology->complete) {
        for (unsigned i = 0; i < site->members->len; i++)
            if (((const struct endpoint *)site->members->pdata[i])->charted_at != began_at)
                note_absence(site->members->pdata[i], began_at);
        site->has_seen_all = true;
        if (all_subnets_are_complete(ledger))
            is_news |= drop_the_long_gone(ledger, today);
    }
    if (is_news)
        keeper_save_now(site->commons->keeper);
    else
        keeper_save_later(site->commons->keeper);
}
