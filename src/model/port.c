#include "model/port.h"

#include <errno.h>
#include <math.h>

#include "model/device.h"

/* Over a shorter time, a reply's delay would show as load. */
#define LOAD_WINDOW (250 * G_TIME_SPAN_MILLISECOND)

facet_set facets_of_counters(counter_set counters)
{
    return ((counters & part_counters(PART_DATA)) ? FACET(FACET_DATA) : 0) |
           ((counters & part_counters(PART_ERRORS)) ? FACET(FACET_ERRORS) : 0);
}

counter_set counters_of_facets(facet_set facets)
{
    return ((facets & FACET(FACET_DATA)) ? part_counters(PART_DATA) : 0) |
           ((facets & FACET(FACET_ERRORS)) ? part_counters(PART_ERRORS) : 0);
}

static void port_free(gpointer data)
{
    struct port *port = data;

    if (!port)
        return;
    g_free(port->far_end);
    g_free(port->files);
    g_free(port->parked);
    g_free(port->clear);
    g_clear_pointer(&port->tracks, g_ptr_array_unref);
    g_free(port);
}

const char *node_type_name(unsigned type)
{
    static const char *const names[] = { NULL, "CA", "Switch", "Router", "iWARP RNIC" };

    return type < G_N_ELEMENTS(names) ? names[type] : "Unknown";
}

struct node *node_new(uint64_t guid)
{
    struct node *node = g_new0(struct node, 1);

    node->guid = guid;
    node->ports = g_ptr_array_new_with_free_func(port_free);
    return node;
}

void node_free(struct node *node)
{
    g_ptr_array_unref(node->ports);
    g_free(node->name);
    g_free(node);
}

struct port *node_port(struct node *node, uint8_t number)
{
    if (number >= node->ports->len)
        g_ptr_array_set_size(node->ports, number + 1);
    if (!node->ports->pdata[number]) {
        struct port *port = g_new0(struct port, 1);

        port->node = node;
        port->number = number;
        port->load.share = -1;
        node->ports->pdata[number] = port;
    }
    return node->ports->pdata[number];
}

const struct port *node_find_port(const struct node *node, unsigned number)
{
    return number < node->ports->len ? node->ports->pdata[number] : NULL;
}

bool node_has_fabric_port(const struct node *node)
{
    for (unsigned number = 0; number < node->ports->len; number++)
        if (node_find_port(node, number) && node_find_port(node, number)->linked_on)
            return true;
    return false;
}

struct horizon horizon_at(int64_t since)
{
    struct horizon horizon = { 0 };

    for (unsigned facet = 0; facet < FACET_COUNT; facet++)
        horizon.since[facet] = MAX(since, 1);
    return horizon;
}

bool port_is_fresh(const struct port *port, facet_set facets, const struct horizon *horizon)
{
    if ((facets & FACET(FACET_LINK)) && port_has_only_files(port) &&
        port->fresh_at[FACET_LINK] >= port->files->device->served_since)
        facets &= ~FACET(FACET_LINK);
    for (; facets; facets &= facets - 1)
        if (port->fresh_at[__builtin_ctz(facets)] < horizon->since[__builtin_ctz(facets)])
            return false;
    return true;
}

static counter_set fresh_from_files(const struct port *port, counter_set counters,
                                    const struct horizon *horizon)
{
    counter_set fresh = 0;

    for_each_counter (id, port_as_local(port) ? counters & port->totals.filed : 0)
        if (port->files->read_at[id] >=
            (horizon->takes_any_file ? 1 : port->files->device->served_since))
            fresh |= COUNTER(id);
    return fresh;
}

bool port_has_counters(const struct port *port, counter_set counters, const struct horizon *horizon)
{
    if (counters & port->totals.filed)
        counters &= ~fresh_from_files(port, counters, horizon);
    return !(counters & (~port->totals.known | port->totals.filed)) &&
           port_is_fresh(port, facets_of_counters(counters), horizon);
}

bool port_has_timely_counters(const struct port *port, counter_set counters,
                              const struct horizon *horizon)
{
    struct horizon timely;

    if (!horizon->timely_since || !port->punctuality || port->node->is_slow)
        return port_has_counters(port, counters, horizon);
    timely = *horizon;
    timely.since[FACET_DATA] = timely.since[FACET_ERRORS] = horizon->timely_since;
    return port_has_counters(port, counters, &timely);
}

counter_set port_fresh_counters(const struct port *port, const struct horizon *horizon)
{
    counter_set fresh = fresh_from_files(port, COUNTERS_ALL, horizon);

    for (unsigned part = 0; part < PART_COUNT; part++)
        if (port_is_fresh(port, FACET(part), horizon))
            fresh |= part_counters(part) & port->totals.known & ~port->totals.filed;
    return fresh;
}

const struct port *port_current_peer(const struct port *port, const struct horizon *horizon)
{
    /* A local port looks down its cable. A remote one shows that LinkDowned has not moved. */
    bool checked = port_is_fresh(port, FACET(FACET_PEER), horizon) ||
                   port_is_fresh(port, FACET(FACET_ERRORS), horizon);

    return checked ? port->peer : NULL;
}

bool port_far_end_is_down(const struct port *port, int64_t since)
{
    const struct port *far = port->last_peer;

    if (!far || far->fresh_at[FACET_LINK] < since)
        return false;
    return !link_is_up(&far->link) || (far->last_peer && far->last_peer != port);
}

static void measure_load(struct port *port)
{
    int64_t now = port->totals.read_at[PART_DATA], elapsed = now - port->load.at;
    uint64_t sent = totals_sum(&port->totals, COUNTER(CTR_XMIT_DATA));
    uint64_t received = totals_sum(&port->totals, COUNTER(CTR_RCV_DATA));
    double capacity = link_bytes_per_second(&port->link) * (double)elapsed / G_TIME_SPAN_SECOND;

    if (port->totals.saturated & COUNTERS_BYTES) {
        port->load.share = -1;
        port->load.at = 0;
        return;
    }
    if (port->load.at && elapsed < LOAD_WINDOW)
        return;
    if (port->load.at) {
        double moved = (double)MAX(sent - port->load.sent, received - port->load.received);

        port->load.share = capacity > 0 ? fmin(moved / capacity, 1) : -1;
    }
    port->load.at = now;
    port->load.sent = sent;
    port->load.received = received;
}

static counter_set change_source(struct port *port, const struct reading *reading)
{
    struct parked parked = port->parked ? *port->parked : (struct parked){ 0 };
    counter_set moved = totals_change_source(&port->totals, &parked, reading);

    /* One that is read from files alone has nothing to go back to. */
    if (moved && !port_has_only_files(port)) {
        port->parked = g_renew(struct parked, port->parked, 1);
        *port->parked = parked;
    }
    return moved;
}

struct totals_change port_add_reading(struct port *port, const struct reading *reading, bool proven)
{
    bool has_history = port->totals.read_at[PART_ERRORS] != 0;
    counter_set moved =
        reading->from_files || port->totals.filed ? change_source(port, reading) : 0;
    struct totals_change change = totals_add(&port->totals, reading, proven);

    change.moved = moved;
    change.restarted |= moved;
    for_each_counter (id, moved)
        port->totals.per_second[id] = 0;
    for (unsigned part = 0; !reading->from_files && part < PART_COUNT; part++)
        if (reading->present & part_counters(part))
            port->fresh_at[part] = port->totals.read_at[part];
    if (moved & COUNTERS_BYTES)
        port->load.at = 0;
    if (!(COUNTERS_BYTES & ~reading->present))
        measure_load(port);
    if (has_history && (change.rose & COUNTER(CTR_LINK_DOWNED)))
        port->peer = NULL;
    return change;
}

void port_set_link(struct port *port, const struct link *link, int64_t now)
{
    if (port->link.state && link->state != port->link.state)
        port->state_changed_at = now;
    if (link->state != STATE_INITIALIZING && link->state != STATE_ARMED)
        port->unconfigured_at = 0;
    else if (!port->unconfigured_at)
        port->unconfigured_at = now;
    if (link_is_up(link))
        port->up_on = g_get_real_time() / G_TIME_SPAN_SECOND;
    port->link = *link;
    port->fresh_at[FACET_LINK] = now;
    if (!link_is_up(link))
        port->peer = NULL;
}

void port_lapse(struct port *port, facet_set facets, int64_t since)
{
    for (; facets; facets &= facets - 1)
        if (port->fresh_at[__builtin_ctz(facets)] < since)
            port->fresh_at[__builtin_ctz(facets)] = 0;
}

void port_reset(struct port *port, counter_set counters, counter_set zeroed)
{
    totals_reset(&port->totals, counters, zeroed);
    if (port->parked)
        port->parked->known &= ~counters;
    if (counters & COUNTERS_BYTES)
        port->load.at = 0;
}

const char *port_clear_result(const struct port *port, int64_t now)
{
    if (!port->clear)
        return NULL;
    switch (-port->clear->result) {
    case 0:
        return CLEAR_DONE;
    case EINPROGRESS:
        return now < port->clear->deadline ? CLEAR_PENDING : "was not reached in time";
    case ENOLINK:
        return CLEAR_NO_LINK;
    case ETIMEDOUT:
        return "does not answer";
    case EREMOTEIO:
        return "refuses or ignores the clear";
    case EBUSY:
        return "is being cleared already";
    default:
        return "cannot be reached";
    }
}

bool port_follows(const struct port *port, const struct port *peer)
{
    const struct far_end *far = port->far_end;

    return far && far->node_guid == peer->node->guid && far->number == peer->number;
}

bool port_follow_peer(struct port *port)
{
    const struct port *peer = port->peer;
    struct far_end *far = port->far_end ? port->far_end : g_new0(struct far_end, 1);
    bool moved = port->far_end && !port_follows(port, peer);
    bool restarted = moved;

    for (unsigned i = 0; i < G_N_ELEMENTS(far->total); i++) {
        uint64_t now = peer->totals.total[CTR_XMIT_DATA + i];

        /* What another port counted before the cable came to it was not this port's traffic. */
        if (!moved)
            far->total[i] += now >= far->last[i] ? now - far->last[i] : now;
        restarted |= now < far->last[i];
        far->last[i] = now;
    }
    far->node_guid = peer->node->guid;
    far->number = peer->number;
    port->far_end = far;
    return restarted;
}

uint64_t port_far_end_sum(const struct port *port, counter_set counters)
{
    uint64_t sum = 0;

    for_each_counter (id, counters)
        sum += port->far_end->total[id - CTR_XMIT_DATA] * counter_scale(id);
    return sum;
}

bool node_sum(const struct node *node, counter_set counters, const struct horizon *horizon,
              struct switch_sum *sum)
{
    bool any = false;

    *sum = (struct switch_sum){ 0 };
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *port = node_find_port(node, number);
        bool fresh = port && port_has_timely_counters(port, counters, horizon);

        /* A port that the switch disowns, such as half of an unsplit one, counts nothing more. */
        if (!fresh && !(port && port->refuses_counters))
            return false;
        any |= fresh;
        sum->total += totals_sum(&port->totals, counters);
        sum->saturated += (unsigned)__builtin_popcount(port->totals.saturated);
    }
    return any;
}
