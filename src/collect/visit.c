#include "collect/visit.h"

#include "collect/bank.h"
#include "collect/errand.h"
#include "collect/knock.h"
#include "collect/purge.h"
#include "collect/read.h"

/* No subnet manager moves a LID and its routes in this time. */
#define PROOF_REACH MILLISECONDS(20)

static void step_prove_if_in_doubt(struct endpoint *endpoint)
{
    bool in_doubt;

    site_lock(endpoint->site);
    in_doubt = bank_needs_proof(endpoint);
    site_unlock(endpoint->site);
    if (in_doubt)
        step_prove(endpoint);
}

/* After a slow proof or a lost MAD, the reading may be that of the LID's next owner. */
static void step_prove_if_late(struct endpoint *endpoint)
{
    if (endpoint->visit.answered_at - endpoint->visit.began_at > PROOF_REACH)
        step_prove(endpoint);
}

static void step_hold_port(struct endpoint *endpoint)
{
    site_lock(endpoint->site);
    if (!bank_hold_port(endpoint->visit.order))
        visit_fail(endpoint, FAILURE_CALLED_OFF);
    site_unlock(endpoint->site);
}

/* A counter that was not read just now would lose its counts to a clear, or not show the clear. */
static void step_check_reading(struct endpoint *endpoint)
{
    struct order *order = endpoint->visit.order;

    order->counters &= endpoint->offer.from[PERF_NARROW] | endpoint->offer.from[PERF_WIDE];
    if (!endpoint->has_offer || order->counters & ~order->seat->reading.present)
        visit_fail(endpoint, order->seat->refused ? FAILURE_REFUSED : FAILURE_CALLED_OFF);
}

static void on_cleared(struct errand *errand, const struct mad_reply *reply)
{
    if (reply->outcome == MAD_REFUSED)
        visit_fail_for(errand->endpoint, reply, "a Set of its counters");
    else if (reply->outcome != MAD_ANSWERED)
        errand->endpoint->visit.order->unacknowledged = true;
}

static void step_clear(struct endpoint *endpoint)
{
    struct order *order = endpoint->visit.order;
    counter_set counters;

    site_lock(endpoint->site);
    counters = bank_before_clear(order);
    site_unlock(endpoint->site);
    if (!counters)
        visit_fail(endpoint, FAILURE_CALLED_OFF);

    /* A reset zeroes both forms of a counter. The agent's own clears name no wide one. */
    for (unsigned attribute = 0; attribute < PERF_ATTRIBUTE_COUNT; attribute++) {
        struct errand *errand = errand_for(endpoint, attribute, order->seat);
        counter_set selected =
            counters & (attribute == PERF_WIDE ? endpoint->offer.from[PERF_WIDE] : COUNTERS_NARROW);

        if (!selected)
            continue;
        perf_ask_clear(&errand->request, endpoint->visit.lid, order->seat->port->number, attribute,
                       selected);
        errand_send(errand, on_cleared);
    }
}

/* clang-format off */
static visit_step *const reading_steps[] = {
    step_check_address, step_probe, step_knock, step_greet,
    step_read_base, step_read_seats, step_prove_if_in_doubt, step_bank,
    NULL,
};

static visit_step *const clearing_steps[] = {
    step_check_address, step_greet, step_hold_port,
    /* What is counted between this reading and the Set is lost, so the proof comes first. */
    step_prove, step_read_seats, step_check_reading, step_prove_if_late, step_bank,
    step_clear,
    /* No clear is taken on trust, and on some devices it reaches more than was selected. */
    step_read_seats, step_check_reading, step_prove, step_bank,
    NULL,
};
/* clang-format on */

static void start_reading(struct endpoint *endpoint)
{
    GPtrArray *seats = endpoint->waiting;

    endpoint->waiting = endpoint->visiting;
    endpoint->visiting = seats;
    for (unsigned i = 0; i < seats->len; i++) {
        struct seat *seat = seats->pdata[i];

        endpoint->visit.asking |= seat->asking = seat->wanted;
        seat->wanted = 0;
    }
    endpoint->visit.timeout_ms = endpoint->timeout_ms;
    endpoint->timeout_ms = 0;
    visit_run(endpoint, reading_steps);
}

static void start_clearing(struct endpoint *endpoint)
{
    struct order *order = g_queue_pop_head(&endpoint->orders);

    g_ptr_array_add(endpoint->visiting, order->seat);
    endpoint->visit.asking = order->seat->asking = FACETS_COUNTERS;
    endpoint->visit.order = order;
    endpoint->visit.timeout_ms = order->timeout_ms;
    visit_run(endpoint, clearing_steps);
}

static void start(struct endpoint *endpoint, int64_t now)
{
    bool may_clear;

    /* The LID is fixed for the visit, so that one proof covers all of its readings. */
    endpoint->visit = (struct visit){ .lid = endpoint->lid, .began_at = now };
    g_ptr_array_set_size(endpoint->visiting, 0);
    /* The two kinds take turns, so that neither starves the other. */
    may_clear = !(endpoint->waiting->len && endpoint->last_visit_cleared);
    if (may_clear && endpoint->orders.length)
        start_clearing(endpoint);
    else if (may_clear && endpoint->purges_left)
        purge_start(endpoint);
    else if (endpoint->waiting->len)
        start_reading(endpoint);
}

void visit_start_all(struct site *site)
{
    for (unsigned pace = 0; pace < MAD_PACE_COUNT; pace++) {
        GPtrArray *ready = site->ready[pace];
        int64_t now = ready->len ? g_get_monotonic_time() : 0;

        /* A visit that ends at once may add its endpoint again. */
        for (unsigned i = 0; i < ready->len; i++) {
            struct endpoint *endpoint = ready->pdata[i];

            endpoint->ready = false;
            if (!endpoint->visit.next_step)
                start(endpoint, now);
        }
        g_ptr_array_set_size(ready, 0);
    }
}
