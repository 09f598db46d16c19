#include "collect/monitor.h"

#include <errno.h>

#include "collect/crew.h"
#include "collect/news.h"
#include "health/history.h"

/* This leaves time to build the reply within the half second that a fetch may take. */
#define FETCH_PATIENCE MILLISECONDS(450)
/* Totals that a client has seen after a clear should survive a kill, if the disk is prompt. */
#define SAVE_PATIENCE MILLISECONDS(100)
/* A fabric is saved more often and more slowly, and the wait shows in a client's rates. */
#define FABRIC_SAVE_PATIENCE MILLISECONDS(20)
/* pmcd drops an agent that takes 5 s. */
#define RESET_PATIENCE SECONDS(2)
#define RESET_SAVE_PATIENCE MILLISECONDS(750)
#define CLEAR_PATIENCE SECONDS(120)
#define STORES_IN_A_ROW MILLISECONDS(250)
/* Every port has had a background sweep within this time. */
#define BACKLOG_AGE SECONDS(15)
/* The same for a fabric, whose patrol slows down if it would take over half of the time. */
#define PATROL_AGE SECONDS(60)

struct monitor {
    struct survey *survey;
    struct ledger *ledger;
    int64_t started_at, entered_at, cleared_at;
};

struct monitor *monitor_start(const struct survey_options *options)
{
    struct monitor *monitor = g_new0(struct monitor, 1);

    monitor->started_at = g_get_monotonic_time();
    monitor->survey = survey_start(options);
    monitor->ledger = monitor->survey->commons.ledger;
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    survey_stop(monitor->survey);
    g_free(monitor);
}

static bool wait_for_progress(struct monitor *monitor, int64_t deadline)
{
    return g_cond_wait_until(&monitor->ledger->progress, &monitor->ledger->lock, deadline);
}

static struct ledger *enter_by(struct monitor *monitor, int64_t deadline)
{
    g_mutex_lock(&monitor->ledger->lock);
    while (!monitor->survey->ready && wait_for_progress(monitor, deadline))
        continue;
    return monitor->ledger;
}

struct ledger *monitor_enter(struct monitor *monitor)
{
    monitor->entered_at = g_get_monotonic_time();
    return enter_by(monitor, monitor->entered_at + FETCH_PATIENCE);
}

struct ledger *monitor_glance(struct monitor *monitor, bool is_patient)
{
    return enter_by(monitor, is_patient ? monitor->started_at + FETCH_PATIENCE : 0);
}

void monitor_leave(struct monitor *monitor)
{
    g_mutex_unlock(&monitor->ledger->lock);
}

const struct settings *monitor_settings(const struct monitor *monitor)
{
    return &monitor->survey->commons.settings;
}

void monitor_review_health(struct monitor *monitor)
{
    news_review_health(&monitor->survey->commons);
}

static void post_to_all(const struct monitor *monitor, const struct fabric_needs *fabric_needs,
                        int64_t since, int64_t deadline)
{
    const GPtrArray *collectors = monitor->survey->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        collector_post(collectors->pdata[i], fabric_needs, since, deadline);
}

static bool is_sweeping(const struct monitor *monitor, enum mad_pace pace)
{
    const GPtrArray *collectors = monitor->survey->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        if (collector_is_sweeping(collectors->pdata[i], pace))
            return true;
    return false;
}

static enum backlog worst_backlog(const struct monitor *monitor, enum mad_pace pace, int64_t now)
{
    const GPtrArray *collectors = monitor->survey->roster->collectors;
    enum backlog worst = BACKLOG_NONE;

    for (unsigned i = 0; i < collectors->len; i++) {
        enum backlog backlog = collector_backlog(collectors->pdata[i], pace, now);

        worst = MAX(worst, backlog);
    }
    return worst;
}

static struct horizons horizons_now(const struct monitor *monitor)
{
    int64_t now = g_get_monotonic_time();
    enum backlog of_ports = worst_backlog(monitor, MAD_PROMPT, now);
    enum backlog of_fabric = worst_backlog(monitor, MAD_BULK, now);
    struct horizons horizons = {
        horizon_at(of_ports ? now - BACKLOG_AGE : monitor->entered_at),
        horizon_at(now - PATROL_AGE),
    };

    /* A fabric's links and names are the patrol's business; only its counters are a fetch's. */
    if (!of_fabric)
        horizons.fabric.since[FACET_DATA] = horizons.fabric.since[FACET_ERRORS] =
            monitor->entered_at;
    if (of_ports == BACKLOG_STRAGGLERS)
        horizons.ports.timely_since = monitor->entered_at;
    if (of_fabric == BACKLOG_STRAGGLERS)
        horizons.fabric.timely_since = monitor->entered_at;
    commons_allow_for_perfmgr(&monitor->survey->commons, &horizons.ports);
    commons_allow_for_perfmgr(&monitor->survey->commons, &horizons.fabric);
    return horizons;
}

static void settle_needs(struct monitor *monitor, const struct horizon *horizon)
{
    const struct ledger *ledger = monitor->ledger;

    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_PORT); number++) {
        struct watch *watch = ledger_subject(ledger, DOMAIN_PORT, number);
        const struct port *peer;

        if (!watch)
            continue;
        peer = watch->port && (watch->needs & NEED_PEER_DATA)
                   ? port_current_peer(watch->port, horizon)
                   : NULL;
        if (peer && port_has_counters(peer, COUNTERS_DATA, horizon) &&
            port_follow_peer(watch->port))
            keeper_save_now(monitor->survey->commons.keeper);
        watch->needs = 0;
    }
}

/* For the monitored ports' MADs or, with MAD_BULK, for all that has been asked. */
static void await_readings(struct monitor *monitor, enum mad_pace pace, int64_t deadline)
{
    /* The crew is tended even while MADs are the longer wait. */
    for (int64_t now; (now = g_get_monotonic_time()) < deadline;) {
        bool is_reading = office_tend(monitor->survey->office);

        if (!(is_reading && pace == MAD_BULK) && !is_sweeping(monitor, pace))
            return;
        wait_for_progress(monitor, MIN(deadline, now + CREW_TICK));
    }
}

/* Asks for the files of the ports that speak MADs, or of the others. */
static void ask_for_port_files(const struct monitor *monitor, const struct host_needs *needs,
                               bool speaks_mads, const struct horizon *horizon)
{
    for (unsigned i = 0; needs->watches && i < needs->watches->len; i++) {
        const struct local_port *port =
            port_as_local(((const struct watch *)needs->watches->pdata[i])->port);

        /* No MAD gives a tally, so those need not wait. */
        if (port)
            office_ask_port(
                monitor->survey->office, port,
                (struct file_needs){
                    .files = port->speaks_mads == speaks_mads ? needs->of_ports.files : 0,
                    .tallies = speaks_mads ? NULL : needs->of_ports.tallies },
                horizon);
    }
}

static void read_all(struct monitor *monitor, const struct fabric_needs *fabric_needs,
                     const struct host_needs *needs, int64_t deadline)
{
    struct horizon horizon = horizon_at(monitor->entered_at);

    post_to_all(monitor, fabric_needs, monitor->entered_at, deadline);
    for (unsigned i = 0; needs->adapters && i < needs->adapters->len; i++)
        office_ask_adapter(monitor->survey->office, needs->adapters->pdata[i], &needs->of_adapters);
    ask_for_port_files(monitor, needs, false, &horizon);
    await_readings(monitor, MAD_PROMPT, deadline);
    /* sysfs stands in for what the MADs did not give. */
    horizon = horizons_now(monitor).ports;
    if (g_get_monotonic_time() < deadline) {
        ask_for_port_files(monitor, needs, true, &horizon);
        await_readings(monitor, MAD_BULK, deadline);
    }
    office_settle(monitor->survey->office, monitor->entered_at);
}

struct horizons monitor_refresh(struct monitor *monitor, const struct fabric_needs *fabric_needs,
                                const struct host_needs *host_needs)
{
    int64_t deadline = monitor->entered_at + FETCH_PATIENCE;
    int64_t save_patience =
        fabric_needs->of_ports || fabric_needs->of_switches ? FABRIC_SAVE_PATIENCE : SAVE_PATIENCE;
    struct horizons horizons;

    monitor->ledger->awaited_since = monitor->entered_at;
    read_all(monitor, fabric_needs, host_needs, deadline);
    monitor->ledger->awaited_since = 0;
    monitor->ledger->awaited_until = g_get_monotonic_time();
    horizons = horizons_now(monitor);
    settle_needs(monitor, &horizons.ports);
    if (monitor->survey->commons.keeper)
        keeper_wait(monitor->survey->commons.keeper,
                    MIN(deadline, g_get_monotonic_time() + save_patience));
    return horizons;
}

/* The subjects' ports, with NULL for each that does not answer now. */
static GPtrArray *answering_ports(struct monitor *monitor, enum domain domain,
                                  const GPtrArray *subjects)
{
    struct fabric_needs needs = { 0 };
    GPtrArray *ports = g_ptr_array_sized_new(subjects->len);
    struct horizons horizons;

    for (unsigned i = 0; domain == DOMAIN_PORT && i < subjects->len; i++)
        ((struct watch *)subjects->pdata[i])->needs = FACET(FACET_ERRORS);
    if (domain == DOMAIN_FABRIC)
        needs = (struct fabric_needs){ .of_ports = FACET(FACET_ERRORS), .ports = subjects };
    horizons = monitor_refresh(monitor, &needs, &(struct host_needs){ 0 });
    for (unsigned i = 0; i < subjects->len; i++) {
        struct port *port = subject_port(domain, subjects->pdata[i]);
        const struct horizon *horizon = domain == DOMAIN_PORT ? &horizons.ports : &horizons.fabric;

        g_ptr_array_add(ports,
                        port && port_is_fresh(port, FACET(FACET_ERRORS), horizon) ? port : NULL);
    }
    return ports;
}

static void await_resets(struct monitor *monitor, const GPtrArray *ports, int64_t deadline)
{
    for (unsigned i = 0; i < ports->len; i++) {
        const struct port *port = ports->pdata[i];

        while (port && port->reset->result == -EINPROGRESS && wait_for_progress(monitor, deadline))
            continue;
    }
}

/* Unless the zeroes can be saved, a restart would bring the old totals back. */
static enum save_state try_saving(struct monitor *monitor)
{
    struct keeper *keeper = monitor->survey->commons.keeper;
    uint64_t ticket = keeper_save_now(keeper);

    keeper_wait(keeper, g_get_monotonic_time() + RESET_SAVE_PATIENCE);
    return keeper_state(keeper, ticket);
}

static void reset_ports(struct monitor *monitor, enum domain domain, const GPtrArray *subjects,
                        counter_set counters, int *results)
{
    /* pmcd serves nobody while it waits for a store, so a silent port is not waited for twice. */
    g_autoptr(GPtrArray) ports = answering_ports(monitor, domain, subjects);
    struct reset *resets = g_new(struct reset, ports->len);
    struct fabric_needs needs = { .ports = domain == DOMAIN_FABRIC ? subjects : NULL };
    int64_t now = g_get_monotonic_time(), deadline = now + RESET_PATIENCE;

    for (unsigned i = 0; i < ports->len; i++) {
        resets[i] = (struct reset){ counters, domain, deadline, .result = -EINPROGRESS };
        if (ports->pdata[i])
            ((struct port *)ports->pdata[i])->reset = &resets[i];
    }
    post_to_all(monitor, &needs, now, 0);
    await_resets(monitor, ports, deadline);
    for (unsigned i = 0; i < ports->len; i++) {
        const struct port *port = ports->pdata[i];

        results[i] = port ? port->reset->result : -EHOSTUNREACH;
        if (results[i] == -EINPROGRESS)
            results[i] = -ETIMEDOUT;
    }
    /* Apart from that loop, since two names may share a port. */
    for (unsigned i = 0; i < ports->len; i++)
        if (ports->pdata[i])
            ((struct port *)ports->pdata[i])->reset = NULL;
    g_free(resets);
}

/* Files cannot be cleared, so only the totals start again, from a fresh reading. */
static void reset_file_totals(struct monitor *monitor, const GPtrArray *watches,
                              counter_set counters, int *results)
{
    g_autoptr(GPtrArray) filed = g_ptr_array_new();
    struct host_needs needs = { .of_ports.files = counters, .watches = filed };
    struct horizons horizons;

    for (unsigned i = 0; i < watches->len; i++)
        if (port_has_only_files(((const struct watch *)watches->pdata[i])->port))
            g_ptr_array_add(filed, watches->pdata[i]);
    if (!filed->len)
        return;
    monitor->entered_at = g_get_monotonic_time();
    horizons = monitor_refresh(monitor, &(struct fabric_needs){ 0 }, &needs);
    for (unsigned i = 0; i < watches->len; i++) {
        struct port *port = ((const struct watch *)watches->pdata[i])->port;

        if (port_has_only_files(port) &&
            (!(counters & port->totals.known) ||
             (counters & port_fresh_counters(port, &horizons.ports)))) {
            history_reset(port, counters, 0);
            keeper_save_now(monitor->survey->commons.keeper);
            results[i] = 0;
        }
    }
}

void monitor_reset(struct monitor *monitor, enum domain domain, const GPtrArray *subjects,
                   counter_set counters, int *results)
{
    for (unsigned i = 0; i < subjects->len; i++)
        results[i] = -EIO;
    if (try_saving(monitor) != SAVE_DONE)
        return;
    /* The wait for the disk is not to be taken out of the wait for the ports. */
    monitor->entered_at = g_get_monotonic_time();
    reset_ports(monitor, domain, subjects, counters, results);
    if (domain == DOMAIN_PORT)
        reset_file_totals(monitor, subjects, counters, results);
    keeper_wait(monitor->survey->commons.keeper, g_get_monotonic_time() + RESET_SAVE_PATIENCE);
}

bool monitor_may_clear(struct monitor *monitor)
{
    /* A large fabric's clear comes in several stores, and its save may outlast the wait. */
    bool goes_on = g_get_monotonic_time() - monitor->cleared_at < STORES_IN_A_ROW;

    return goes_on || try_saving(monitor) != SAVE_FAILED;
}

void monitor_clear(struct monitor *monitor, const GPtrArray *nodes)
{
    int64_t now = g_get_monotonic_time();

    for (unsigned i = 0; i < nodes->len; i++) {
        const struct node *node = nodes->pdata[i];

        for (unsigned number = 1; number < node->ports->len; number++) {
            struct port *port = node->ports->pdata[number];

            /* A second client joins a clear that is under way. */
            if (!port || !port->linked_on ||
                g_strcmp0(port_clear_result(port, now), CLEAR_PENDING) == 0)
                continue;
            port->clear = g_renew(struct reset, port->clear, 1);
            *port->clear = (struct reset){ COUNTERS_ERRORS, DOMAIN_FABRIC, now + CLEAR_PATIENCE,
                                           .result = -EINPROGRESS };
            if (!port->sweeper)
                port->clear->result = port_far_end_is_down(port, 1) ? -ENOLINK : -EHOSTUNREACH;
        }
    }
    g_message("root clears the error counters of %u nodes", nodes->len);
    monitor->ledger->clears_asked++;
    monitor->cleared_at = now;
    post_to_all(monitor, &(struct fabric_needs){ 0 }, now, 0);
}
