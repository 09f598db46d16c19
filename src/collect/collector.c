#include "collect/collector.h"

#include <string.h>

#include "collect/bank.h"
#include "collect/home.h"
#include "collect/plan.h"
#include "collect/visit.h"
#include "model/fault.h"

/* The pause between sweeps with no client is drawn from this range, to spread hosts apart. */
#define BACKGROUND_MIN_SECONDS 8.5
#define BACKGROUND_MAX_SECONDS 10.0
/* How long a sweep waits for a late reply: time enough for one resend. */
#define WAIT_FOR_LATE MILLISECONDS(300)
#define WAIT_FOR_PROBE MILLISECONDS(5)
/* Readings that have waited this long for a late one would skew a client's rates. */
#define REPEAT_AFTER MILLISECONDS(25)
#define BACKLOG_GAP MILLISECONDS(50)

/* All of it is guarded by the ledger's lock. */
struct sweep {
    bool open, needs_plan, is_repeat;
    int64_t deadline; /* of the client that waits for it; 0 if none does */
    int64_t quiet_at; /* when it first had only late replies to wait for */
};

struct collector {
    struct site *site;
    struct target *targets;
    unsigned target_count;
    struct plan plan;
    struct sweep sweep;
    int64_t background_at, answered_at;
    GThread *thread;
    GCond wake;
    bool halting;
};

static void open_sweep(struct collector *collector, int64_t since, int64_t deadline)
{
    collector->sweep = (struct sweep){ .open = true, .needs_plan = true, .deadline = deadline };
    collector->plan.opened_at = collector->plan.since = since;
    collector->plan.is_first = true;
}

static void close_sweep(struct collector *collector)
{
    struct ledger *ledger = collector->site->commons->ledger;

    for (unsigned i = 0; i < collector->target_count; i++)
        collector->targets[i].needs = 0;
    collector->sweep.open = false;
    ledger->activity.sweeps++;
    g_cond_broadcast(&ledger->progress);
}

/* Adds the agent's own needs: every port now and then, and those about to stick. */
static void heed_timers(struct collector *collector, int64_t now)
{
    struct site *site = collector->site;
    bool everything = now >= collector->background_at;

    if (!everything && now < site->due_at)
        return;
    if (everything)
        collector->background_at =
            now +
            (int64_t)SECONDS(g_random_double_range(BACKGROUND_MIN_SECONDS, BACKGROUND_MAX_SECONDS));
    site->due_at = NEVER;
    for (unsigned i = 0; i < collector->target_count; i++) {
        struct target *target = &collector->targets[i];
        struct seat *seat = target->seat;

        if (everything)
            target->needs |= NEED_OWN;
        if (seat && seat->due_at <= now + MILLISECONDS(50)) {
            target->needs |= FACETS_COUNTERS;
            seat->due_at = NEVER;
        }
        if (seat)
            site->due_at = MIN(site->due_at, seat->due_at);
    }
    if (!collector->sweep.open)
        open_sweep(collector, now, 0);
    /* A sweep that never ends must not make old readings count as new. */
    collector->plan.since = MAX(collector->plan.since, now - SECONDS(1));
    collector->sweep.needs_plan = true;
}

static void make_plan(struct collector *collector, int64_t now)
{
    struct plan *plan = &collector->plan;

    collector->site->learned = collector->sweep.needs_plan = false;
    plan->awaits_home = false;
    for (unsigned i = 0; i < collector->target_count; i++)
        plan_target(plan, &collector->targets[i], now);
    g_hash_table_remove_all(plan->switches);
    plan->is_first = false;
}

static enum mad_load load_of(const struct site *site)
{
    if (site->ready->len)
        return MAD_BUSY;
    return site->engine ? mad_engine_load(site->engine) : MAD_IDLE;
}

static int64_t worth_waiting_until(const struct collector *collector)
{
    const struct mad_engine *engine = collector->site->engine;

    /* The first pass has given every port its chance, and its values still count. */
    if (!engine || collector->sweep.is_repeat)
        return 0;
    return MAX(mad_engine_youngest(engine, false) + WAIT_FOR_LATE,
               mad_engine_youngest(engine, true) + WAIT_FOR_PROBE);
}

static bool is_worth_repeating(const struct collector *collector, int64_t now)
{
    const struct sweep *sweep = &collector->sweep;
    int64_t worked = sweep->quiet_at - collector->plan.since, waited = now - sweep->quiet_at;

    return !sweep->is_repeat && waited > MAX(REPEAT_AFTER, worked) &&
           now + worked < sweep->deadline;
}

/* Takes a sweep that has no prompt reply to wait for a step further. Returns when to look again. */
static int64_t review_sweep(struct collector *collector, int64_t now)
{
    struct sweep *sweep = &collector->sweep;
    const struct site *site = collector->site;
    int64_t until = worth_waiting_until(collector);

    if (site->learned || (collector->plan.awaits_home &&
                          site->home->port->fresh_at[FACET_LINK] >= collector->plan.opened_at)) {
        sweep->needs_plan = true;
        return now;
    }
    if (!sweep->quiet_at)
        sweep->quiet_at = now;
    if (now < until)
        return until;
    if (is_worth_repeating(collector, now)) {
        collector->plan.since = now;
        sweep->is_repeat = sweep->needs_plan = true;
        return now;
    }
    close_sweep(collector);
    return NEVER;
}

/* All device I/O happens here, with the lock released. */
static void exchange(struct collector *collector)
{
    struct site *site = collector->site;
    struct activity *activity = &site->commons->ledger->activity;
    bool wants_home_link = collector->plan.wants_home_link, sweeping = collector->sweep.open;
    struct mad_counts counts = { 0 };
    int64_t answered_at = 0;

    collector->plan.wants_home_link = false;
    site_unlock(site);
    if (sweeping)
        site_open(site);
    if (wants_home_link)
        home_read_link(site);
    finder_start(collector->plan.finder);
    neighbours_start(collector->plan.neighbours);
    visit_start_all(site);
    if (site->engine) {
        bool present = mad_engine_run(site->engine, 1);

        counts = mad_engine_take_counts(site->engine);
        answered_at = mad_engine_answered_at(site->engine);
        if (!present) {
            fault_report("%s: the device has gone; the port will be opened again", site->name);
            site_close(site);
        }
    }
    site_lock(site);
    collector->answered_at = answered_at;
    activity->mads += counts.sent;
    activity->timeouts += counts.timeouts;
    activity->retries += counts.retries;
}

/* A simulated port cannot be polled together with a wake-up, so late replies are looked for. */
static void rest(struct collector *collector, int64_t until, int64_t now)
{
    struct site *site = collector->site;

    until = MIN(until, MIN(collector->background_at, site->due_at));
    if (load_of(site) == MAD_LINGERING)
        until = MIN(until, now + MILLISECONDS(collector->sweep.open ? 1 : 10));
    if (site->unsaved.length)
        until = MIN(until, now + CLAMP((now - site->saving_at) / 8, 250, MILLISECONDS(100)));
    if (until > now && load_of(site) <= MAD_LINGERING && !collector->halting)
        g_cond_wait_until(&collector->wake, &site->commons->ledger->lock, until);
}

static gpointer collect(gpointer data)
{
    struct collector *collector = data;
    struct site *site = collector->site;

    site_lock(site);
    while (!collector->halting) {
        int64_t now = g_get_monotonic_time(), until = NEVER;

        heed_timers(collector, now);
        if (collector->sweep.needs_plan)
            make_plan(collector, now);
        bank_release_orders(site);
        exchange(collector);
        now = g_get_monotonic_time();
        if (collector->sweep.needs_plan)
            continue;
        if (collector->sweep.open && load_of(site) != MAD_BUSY)
            until = review_sweep(collector, now);
        rest(collector, until, now);
    }
    site_unlock(site);
    return NULL;
}

struct collector *collector_start(const struct commons *commons, const struct local_port *local,
                                  const GPtrArray *watches)
{
    struct collector *collector = g_new0(struct collector, 1);
    struct site *site = site_new(commons, local);

    collector->site = site;
    collector->plan = (struct plan){ .site = site,
                                     .finder = finder_new(site),
                                     .neighbours = neighbours_new(site),
                                     .switches = g_hash_table_new(NULL, NULL) };
    collector->targets = g_new0(struct target, watches->len);
    collector->target_count = watches->len;
    site_lock(site);
    for (unsigned i = 0; i < watches->len; i++) {
        struct target *target = &collector->targets[i];

        target->watch = watches->pdata[i];
        target->own.target = target->peer.target = target;
        if (local_port_is_listed_as(local, &target->watch->listing))
            target_set_seat(target, site->home);
    }
    site_unlock(site);
    g_cond_init(&collector->wake);
    collector->thread = g_thread_new("collector", collect, collector);
    return collector;
}

void collector_halt(struct collector *collector)
{
    collector->halting = true;
    g_cond_signal(&collector->wake);
}

void collector_stop(struct collector *collector)
{
    site_lock(collector->site);
    collector_halt(collector);
    site_unlock(collector->site);
    g_thread_join(collector->thread);

    site_lock(collector->site);
    for (unsigned i = 0; i < collector->target_count; i++)
        collector->targets[i].watch->port = NULL;
    site_unlock(collector->site);
    site_free(collector->site);
    g_hash_table_unref(collector->plan.switches);
    neighbours_free(collector->plan.neighbours);
    finder_free(collector->plan.finder);
    g_cond_clear(&collector->wake);
    g_free(collector->targets);
    g_free(collector);
}

bool collector_serves(const struct collector *collector, const struct local_port *local,
                      const GPtrArray *watches)
{
    if (!local_port_equal(&collector->site->local, local) ||
        watches->len != collector->target_count)
        return false;
    for (unsigned i = 0; i < watches->len; i++)
        if (watches->pdata[i] != collector->targets[i].watch)
            return false;
    return true;
}

void collector_post(struct collector *collector, int64_t since, int64_t deadline)
{
    bool is_asked = false;

    for (unsigned i = 0; i < collector->target_count; i++) {
        struct target *target = &collector->targets[i];

        target->needs |= target->watch->needs;
        is_asked |= target->watch->needs || target->watch->reset.counters;
    }
    collector->sweep.deadline = 0;
    if (!is_asked)
        return;
    open_sweep(collector, since, deadline);
    g_cond_signal(&collector->wake);
}

bool collector_is_sweeping(const struct collector *collector)
{
    return collector->sweep.open && collector->sweep.deadline;
}

bool collector_has_backlog(const struct collector *collector, int64_t now)
{
    return collector_is_sweeping(collector) && now - collector->answered_at < BACKLOG_GAP;
}
