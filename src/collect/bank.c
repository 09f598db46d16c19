#include "collect/bank.h"

#include <errno.h>
#include <string.h>

#include "model/fault.h"
#include "model/text.h"

/* Shorter than the pause between background sweeps, so that each of them checks every address. */
#define PROOF_LIFE SECONDS(8)
/* A port is read again after this share of the time in which a narrow counter could stick. */
#define FILL_SHARE 0.6
#define CLEAR_TRIES 3
#define PAUSE_AFTER_FAILED_CLEARS SECONDS(60)
#define ORDER_LIFE SECONDS(60)

/* Each clear costs two saves, so even a storm of errors is read only this often. */
static const int64_t shortest_pause[PART_COUNT] = {
    [PART_DATA] = MILLISECONDS(250),
    [PART_ERRORS] = SECONDS(1),
};

bool bank_needs_proof(const struct endpoint *endpoint)
{
    const struct visit *visit = &endpoint->visit;

    if (visit->has_name || endpoint->proven_at <= endpoint->site->moved_at ||
        visit->answered_at - endpoint->proven_at >= PROOF_LIFE)
        return true;
    for (unsigned i = 0; i < endpoint->visiting->len; i++) {
        const struct seat *seat = endpoint->visiting->pdata[i];
        const struct port *port = seat->port;

        if ((seat->has_link && !link_equal(&seat->link, &port->link)) ||
            !totals_expect(&port->totals, &seat->reading, link_bytes_per_second(&port->link)))
            return true;
    }
    return false;
}

static bool may_clear(const struct seat *seat)
{
    enum clear_scope scope = seat->endpoint->site->commons->settings.clear;

    return !seat->port->node->transient &&
           (scope == CLEAR_ALL || (scope == CLEAR_PORTS && seat->watched));
}

static void order_clear_if_due(struct seat *seat, int64_t now)
{
    struct site *site = seat->endpoint->site;
    counter_set due =
        seat->reading.present &
        totals_past_threshold(&seat->port->totals, &site->commons->ledger->thresholds);
    struct order *order;

    if (!due || seat->clear_ordered || now < seat->no_clear_before)
        return;
    order = g_new0(struct order, 1);
    order->seat = seat;
    order->counters = due;
    order->ticket = keeper_save_now(site->commons->keeper);
    order->deadline = now + ORDER_LIFE;
    order->timeout_ms = seat->endpoint->visit.timeout_ms;
    seat->clear_ordered = true;
    if (!site->unsaved.length)
        site->saving_at = now;
    g_queue_push_tail(&site->unsaved, order);
}

/* Reading a counter early helps only if it would then be cleared. */
static void plan_next_reading(struct seat *seat, counter_set rose, int64_t now)
{
    struct site *site = seat->endpoint->site;
    const struct totals *totals = &seat->port->totals;
    counter_set helped = seat->reading.present & ~totals->wide & ~(totals->saturated & ~rose);

    for_each_counter (id, helped)
        if (thresholds_get(&site->commons->ledger->thresholds, id) == counter_narrow_max(id))
            helped &= ~COUNTER(id);
    for (unsigned part = 0; part < PART_COUNT; part++) {
        double pause = FILL_SHARE * SECONDS(1) *
                       totals_seconds_to_fill(totals, helped & part_counters(part),
                                              link_bytes_per_second(&seat->port->link));

        if (pause < PROOF_LIFE + SECONDS(2))
            seat->due_at = MIN(seat->due_at, now + MAX((int64_t)pause, shortest_pause[part]));
    }
    site->due_at = MIN(site->due_at, seat->due_at);
}

static void bank_counters(struct seat *seat)
{
    const struct visit *visit = &seat->endpoint->visit;
    struct keeper *keeper = seat->endpoint->site->commons->keeper;
    struct totals_change change = port_add_reading(seat->port, &seat->reading, visit->proven);

    if (change.restarted)
        keeper_save_now(keeper);
    else if (change.rose & COUNTERS_ERRORS)
        keeper_save_soon(keeper);
    else if (change.rose)
        keeper_save_later(keeper);
    if (change.rose & COUNTER(CTR_LINK_DOWNED))
        seat->endpoint->site->learned = true;
    if (!may_clear(seat))
        return;
    if (!visit->order)
        order_clear_if_due(seat, visit->answered_at);
    if (seat->watched)
        plan_next_reading(seat, change.rose, visit->answered_at);
}

void bank_readings(struct endpoint *endpoint)
{
    const struct visit *visit = &endpoint->visit;

    for (unsigned i = 0; i < endpoint->visiting->len; i++) {
        struct seat *seat = endpoint->visiting->pdata[i];
        struct port *port = seat->port;
        facet_set got = facets_of_counters(seat->reading.present) |
                        (seat->has_link ? FACET(FACET_LINK) : 0) |
                        (visit->has_name ? FACET(FACET_NAME) : 0);

        port_set_unknown(port, seat->asking & ~got);
        if (seat->asking & FACETS_COUNTERS)
            port->refuses_counters = seat->refused && !seat->reading.present;
        if (seat->has_link)
            port_set_link(port, &seat->link, visit->answered_at);
        if (seat->reading.present && (visit->order || !port->being_cleared))
            bank_counters(seat);
    }
    if (visit->has_name)
        endpoint_set_name(endpoint, visit->name, visit->answered_at);
    endpoint->node->stalled = false;
}

void bank_failure(struct endpoint *endpoint)
{
    const struct visit *visit = &endpoint->visit;

    for (unsigned number = 0; number < endpoint->seats->len; number++) {
        const struct seat *seat = endpoint->seats->pdata[number];

        /* What another collector found meanwhile stands, and so does the local link. */
        for (unsigned facet = 0; seat && facet < FACET_COUNT; facet++)
            if (seat->port->fresh_at[facet] < visit->began_at &&
                (seat != endpoint->site->home || (FACET(facet) & FACETS_COUNTERS)))
                port_set_unknown(seat->port, FACET(facet));
    }
    if (visit->lid != endpoint->lid)
        return;
    if (visit->failure == FAILURE_WRONG_NODE)
        endpoint_set_lid(endpoint, 0);
    else if (visit->failure == FAILURE_SILENT)
        endpoint->silent = true;
}

void bank_release_orders(struct site *site)
{
    struct order *order;

    while ((order = g_queue_peek_head(&site->unsaved))) {
        enum save_state state = keeper_state(site->commons->keeper, order->ticket);

        if (state == SAVE_PENDING)
            return;
        g_queue_pop_head(&site->unsaved);
        if (state == SAVE_DONE)
            seat_order(order);
        else
            bank_order_outcome(order, FAILURE_CALLED_OFF);
    }
}

bool bank_hold_port(struct order *order)
{
    order->holds_port = !order->seat->port->being_cleared;
    order->seat->port->being_cleared = true;
    return order->holds_port;
}

counter_set bank_before_clear(struct order *order)
{
    const struct seat *seat = order->seat;

    memcpy(order->before, seat->reading.raw, sizeof(order->before));
    if (!order->resetting)
        order->counters &= totals_past_threshold(
            &seat->port->totals, &seat->endpoint->site->commons->ledger->thresholds);
    return g_get_monotonic_time() < order->deadline ? order->counters : 0;
}

/* Some devices acknowledge a Set and do nothing, so only a fall shows that a clear worked. */
static bool clear_took_effect(const struct order *order, counter_set *fell)
{
    const struct reading *after = &order->seat->reading;
    bool were_all_zero = true;

    *fell = 0;
    for_each_counter (id, order->counters & after->present) {
        if (after->raw[id] < order->before[id])
            *fell |= COUNTER(id);
        were_all_zero &= !order->before[id];
    }
    return *fell || were_all_zero;
}

static void finish_reset(const struct order *order, enum failure failure, counter_set fell)
{
    static const int results[] = {
        [FAILURE_NO_ADDRESS] = -EHOSTUNREACH, [FAILURE_SILENT] = -ETIMEDOUT,
        [FAILURE_WRONG_NODE] = -EHOSTUNREACH, [FAILURE_REFUSED] = -EREMOTEIO,
        [FAILURE_CALLED_OFF] = -EBUSY,
    };
    const struct commons *commons = order->seat->endpoint->site->commons;
    struct watch *watch = order->resetting;

    /* A client that was told of a failure must find its totals as they were. */
    if (watch->reset.deadline != order->deadline)
        return;
    watch->reset.result = results[failure];
    if (!failure) {
        port_reset(order->seat->port, order->counters, fell);
        keeper_save_now(commons->keeper);
    }
    g_cond_broadcast(&commons->ledger->progress);
}

void bank_order_outcome(struct order *order, enum failure failure)
{
    struct seat *seat = order->seat;
    counter_set fell = 0;

    if (!failure && !clear_took_effect(order, &fell))
        failure = FAILURE_REFUSED;
    if (!failure) {
        seat->endpoint->site->commons->ledger->activity.clears++;
        seat->failed_clears = 0;
    } else if (failure == FAILURE_REFUSED || failure == FAILURE_SILENT) {
        fault_report("port %u of " GUID_FORMAT " did not confirm a clear of its counters",
                     seat->port->number, seat->port->node->guid);
        if (++seat->failed_clears >= CLEAR_TRIES)
            seat->no_clear_before = g_get_monotonic_time() + PAUSE_AFTER_FAILED_CLEARS;
    }
    if (order->resetting)
        finish_reset(order, failure, fell);
    else
        seat->clear_ordered = false;
    if (order->holds_port)
        seat->port->being_cleared = false;
    g_free(order);
}
