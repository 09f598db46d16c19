#include "collect/purge.h"

#include <errno.h>
#include <string.h>

#include "collect/bank.h"
#include "collect/errand.h"
#include "collect/patrol.h"
#include "collect/read.h"
#include "health/history.h"

enum { ALL_PORTS = 0xff, TRIES = 3 };

static bool awaits_clear(const struct seat *seat)
{
    return seat && seat->port->clear && seat->port->clear->result == -EINPROGRESS;
}

/* One that was asked for during a visit is left to the next. */
static bool awaits_this_clear(const struct seat *seat)
{
    return awaits_clear(seat) && seat->port->clear->taken;
}

/* Ends the wait of the ports that cannot be reached. True if any other is waiting. */
static bool take_seats(const struct endpoint *endpoint)
{
    bool any = false;

    for (unsigned number = 1; number < endpoint->seats->len; number++) {
        const struct seat *seat = endpoint->seats->pdata[number];

        if (!awaits_clear(seat) || seat->port->sweeper != endpoint->site ||
            seat->port->clear->taken)
            continue;
        seat->port->clear->taken = true;
        if (seat_is_worth_asking(seat))
            any = true;
        else
            seat->port->clear->result =
                port_far_end_is_down(seat->port, 1) ? -ENOLINK : -EHOSTUNREACH;
    }
    return any;
}

void purge_take_all(struct site *site)
{
    for (unsigned i = 0; i < site->members->len; i++) {
        struct endpoint *endpoint = site->members->pdata[i];

        if (take_seats(endpoint)) {
            site->purging += !endpoint->is_purging;
            endpoint->is_purging = true;
            endpoint->purges_left = TRIES;
            endpoint_make_ready(endpoint);
        }
    }
}

static bool has_wide_errors(const struct endpoint *endpoint)
{
    return endpoint->offer.from[PERF_WIDE] & COUNTERS_ERRORS;
}

static counter_set errors_read(const struct seat *seat)
{
    return seat->reading.present & COUNTERS_ERRORS;
}

/* Others' readings would cross the Set. A port that someone else holds waits for the next try. */
static void step_hold_ports(struct endpoint *endpoint)
{
    site_lock(endpoint->site);
    for (unsigned i = endpoint->visiting->len; i-- > 0;) {
        struct seat *seat = endpoint->visiting->pdata[i];

        if (seat->port->being_cleared) {
            g_ptr_array_remove_index_fast(endpoint->visiting, i);
            endpoint->visit.is_whole = false;
        } else {
            seat->port->being_cleared = seat->holds_port = true;
        }
    }
    site_unlock(endpoint->site);
}

static void on_set(struct errand *errand, const struct mad_reply *reply);

static void send_next_set(struct errand *errand)
{
    struct endpoint *endpoint = errand->endpoint;
    struct visit *visit = &endpoint->visit;
    unsigned ports = visit->is_whole ? 1 : endpoint->visiting->len;

    while (visit->cursor < ports * PERF_ATTRIBUTE_COUNT) {
        struct seat *seat = endpoint->visiting->pdata[visit->cursor / PERF_ATTRIBUTE_COUNT];
        enum perf_attribute attribute = visit->cursor++ % PERF_ATTRIBUTE_COUNT;

        /* Other tools read the narrow counters even where there are wide ones. */
        if ((attribute == PERF_WIDE && !has_wide_errors(endpoint)) ||
            (!visit->is_whole && !errors_read(seat)))
            continue;
        perf_ask_clear(&errand->request, visit->lid,
                       visit->is_whole ? ALL_PORTS : seat->port->number, attribute,
                       COUNTERS_ERRORS);
        errand->seat = visit->is_whole ? NULL : seat;
        errand_send(errand, on_set);
        return;
    }
}

static void on_set(struct errand *errand, const struct mad_reply *reply)
{
    const GPtrArray *seats = errand->endpoint->visiting;

    for (unsigned i = 0; reply->outcome != MAD_ANSWERED && i < seats->len; i++) {
        struct seat *seat = seats->pdata[i];

        if (!errand->seat || errand->seat == seat)
            seat->set_failure = reply->outcome == MAD_REFUSED ? FAILURE_REFUSED : FAILURE_SILENT;
    }
    send_next_set(errand);
}

static void step_set(struct endpoint *endpoint)
{
    struct visit *visit = &endpoint->visit;

    for (unsigned i = 0; i < endpoint->visiting->len; i++) {
        struct seat *seat = endpoint->visiting->pdata[i];

        seat->set_failure = FAILURE_NONE;
        seat->before_clear =
            errors_read(seat) ? g_memdup(&seat->reading, sizeof(seat->reading)) : NULL;
        /* A port that could not be read would lose its counts unseen. */
        visit->is_whole &= errors_read(seat) || seat->refused;
    }
    visit->is_whole &= endpoint->offer.has_all_ports;
    visit->cursor = 0;
    for (unsigned index = 0; index < endpoint_errands(endpoint); index++)
        send_next_set(errand_for(endpoint, index, NULL));
}

static enum failure outcome_of(const struct seat *seat, counter_set *fell)
{
    const struct visit *visit = &seat->endpoint->visit;

    if (visit->failure)
        return visit->failure;
    if (!seat->before_clear || !errors_read(seat))
        return seat->refused ? FAILURE_REFUSED : FAILURE_SILENT;
    /* Narrow counters behind wide ones are not read back, so only the reply vouches for them. */
    if (reading_shows_clear(seat->before_clear, &seat->reading, COUNTERS_ERRORS, fell) &&
        (!seat->set_failure || (*fell && !has_wide_errors(seat->endpoint))))
        return FAILURE_NONE;
    return seat->set_failure ? seat->set_failure : FAILURE_REFUSED;
}

static void conclude_seat(struct seat *seat, bool is_last_try)
{
    counter_set fell = 0;
    enum failure failure = outcome_of(seat, &fell);
    uint64_t ticket = 0;

    /* A port that has never had a link is cleared along with the rest, and fails nothing. */
    if (!failure) {
        history_reset(seat->port, COUNTERS_ERRORS, fell);
        ticket = keeper_save_shortly(seat->endpoint->site->commons->keeper);
    }
    if (awaits_this_clear(seat) && (!failure || is_last_try)) {
        seat->port->clear->result = failure_errno(failure);
        seat->port->clear->ticket = ticket;
    }
    seat->endpoint->site->commons->ledger->activity.clears += !failure;
    if (seat->holds_port)
        seat->port->being_cleared = seat->holds_port = false;
    g_clear_pointer(&seat->before_clear, g_free);
}

static void conclude(struct endpoint *endpoint)
{
    enum failure failure = endpoint->visit.failure;
    bool is_last_try = !endpoint->purges_left || failure, any_left = false;

    for (unsigned i = 0; i < endpoint->visiting->len; i++)
        conclude_seat(endpoint->visiting->pdata[i], is_last_try);
    for (unsigned number = 1; number < endpoint->seats->len; number++) {
        const struct seat *seat = endpoint->seats->pdata[number];

        if (awaits_this_clear(seat) && is_last_try)
            seat->port->clear->result = failure_errno(failure ? failure : FAILURE_CALLED_OFF);
        any_left |= awaits_this_clear(seat);
    }
    keeper_save_shortly(endpoint->site->commons->keeper);
    if (any_left)
        return;
    endpoint->purges_left = 0;
    endpoint->is_purging = false;
    /* The client waits for the save, and no other node is left to share it. */
    if (!--endpoint->site->purging)
        keeper_save_now(endpoint->site->commons->keeper);
}

/* clang-format off */
static visit_step *const steps[] = {
    step_check_address, step_probe, step_greet, step_hold_ports,
    step_read_seats, step_prove, step_bank,
    step_set,
    step_read_seats, step_prove, step_bank,
    NULL,
};
/* clang-format on */

void purge_start(struct endpoint *endpoint)
{
    struct visit *visit = &endpoint->visit;
    /* A later try goes port by port, in case it was all-port select that failed. */
    bool is_first_try = endpoint->purges_left-- == TRIES;

    site_lock(endpoint->site);
    for (unsigned number = 1; number < endpoint->seats->len; number++) {
        struct seat *seat = endpoint->seats->pdata[number];

        if (seat && (is_first_try || awaits_clear(seat))) {
            seat->asking = FACET(FACET_ERRORS);
            g_ptr_array_add(endpoint->visiting, seat);
        }
    }
    site_unlock(endpoint->site);
    visit->asking = FACET(FACET_ERRORS);
    visit->is_whole = is_first_try && endpoint->identity.type == NODE_SWITCH;
    visit->timeout_ms = endpoint->site->commons->settings.timeout_ms;
    visit->conclude = conclude;
    visit_run(endpoint, steps);
}
