#include "collect/monitor.h"

#include <errno.h>

#include "collect/roster.h"
#include "host/sysfs.h"
#include "model/fault.h"

/* This leaves time to build the reply within the half second that a fetch may take. */
#define FETCH_PATIENCE MILLISECONDS(450)
/* Totals that a client has seen after a clear should survive a kill, if the disk is prompt. */
#define SAVE_PATIENCE MILLISECONDS(100)
/* pmcd drops an agent that takes 5 s. */
#define RESET_PATIENCE SECONDS(2)
#define RESET_SAVE_PATIENCE SECONDS(1)
/* Every port has had a background sweep within this time. */
#define BACKLOG_AGE SECONDS(15)

struct monitor {
    struct monitor_options options;
    struct commons commons;
    struct roster *roster;
    GThread *thread;
    GCond wake;
    bool ready, stopping;
    int64_t entered_at;
};

static void load_port_list(struct roster *roster, const char *path)
{
    struct port_list *list = port_list_load(path);

    for (unsigned i = 0; i < list->problems->len; i++)
        fault_report("%s", (const char *)list->problems->pdata[i]);
    if (port_list_is_blank(list))
        g_message("%s lists no port, so the local ports are served", path);
    else
        roster_set_list(roster, list);
    port_list_free(list);
}

static void start_serving(struct monitor *monitor)
{
    struct ledger *ledger = monitor->commons.ledger;
    struct keeper *keeper = keeper_start(ledger, monitor->options.state_file);

    g_mutex_lock(&ledger->lock);
    monitor->commons.keeper = keeper;
    g_mutex_unlock(&ledger->lock);
    roster_set_adapters(monitor->roster, sysfs_read_adapters());
    if (!monitor->roster->adapters->len)
        g_message("this host has no InfiniBand adapter; one will be served when it appears");
    if (monitor->options.port_list)
        load_port_list(monitor->roster, monitor->options.port_list);
    roster_assign(monitor->roster);
    monitor->options.ports_opened(monitor->options.data);
}

/* Drivers may load after pmcd starts, and adapters come and go. */
static gpointer survey(gpointer data)
{
    struct monitor *monitor = data;
    struct ledger *ledger = monitor->commons.ledger;

    start_serving(monitor);
    g_mutex_lock(&ledger->lock);
    monitor->ready = true;
    g_cond_broadcast(&ledger->progress);
    while (!monitor->stopping) {
        int64_t next = g_get_monotonic_time() + MILLISECONDS(g_random_int_range(8000, 10000));

        if (g_cond_wait_until(&monitor->wake, &ledger->lock, next))
            continue;
        g_mutex_unlock(&ledger->lock);
        roster_set_adapters(monitor->roster, sysfs_read_adapters());
        roster_assign(monitor->roster);
        g_mutex_lock(&ledger->lock);
    }
    g_mutex_unlock(&ledger->lock);
    return NULL;
}

struct monitor *monitor_start(const struct monitor_options *options)
{
    struct monitor *monitor = g_new0(struct monitor, 1);

    monitor->options = *options;
    monitor->commons.settings = options->settings;
    monitor->commons.ledger = ledger_new(&options->settings.thresholds);
    monitor->roster = roster_new(&monitor->commons);
    g_cond_init(&monitor->wake);
    monitor->thread = g_thread_new("survey", survey, monitor);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    struct ledger *ledger = monitor->commons.ledger;
    const GPtrArray *collectors = monitor->roster->collectors;

    g_mutex_lock(&ledger->lock);
    monitor->stopping = true;
    g_cond_signal(&monitor->wake);
    for (unsigned i = 0; i < collectors->len; i++)
        collector_halt(collectors->pdata[i]);
    /* The totals go first, since a thread that is stuck in a driver may never end. */
    if (monitor->commons.keeper)
        keeper_save_now(monitor->commons.keeper);
    g_mutex_unlock(&ledger->lock);

    g_thread_join(monitor->thread);
    roster_free(monitor->roster);
    keeper_stop(monitor->commons.keeper);
    ledger_free(ledger);
    g_cond_clear(&monitor->wake);
    g_free(monitor);
}

static bool wait_for_progress(struct monitor *monitor, int64_t deadline)
{
    struct ledger *ledger = monitor->commons.ledger;

    return g_cond_wait_until(&ledger->progress, &ledger->lock, deadline);
}

struct ledger *monitor_enter(struct monitor *monitor)
{
    monitor->entered_at = g_get_monotonic_time();
    g_mutex_lock(&monitor->commons.ledger->lock);
    while (!monitor->ready && wait_for_progress(monitor, monitor->entered_at + FETCH_PATIENCE))
        continue;
    return monitor->commons.ledger;
}

void monitor_leave(struct monitor *monitor)
{
    g_mutex_unlock(&monitor->commons.ledger->lock);
}

static void post_to_all(const struct monitor *monitor, int64_t since, int64_t deadline)
{
    const GPtrArray *collectors = monitor->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        collector_post(collectors->pdata[i], since, deadline);
}

static bool is_sweeping(const struct monitor *monitor)
{
    const GPtrArray *collectors = monitor->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        if (collector_is_sweeping(collectors->pdata[i]))
            return true;
    return false;
}

static struct horizon horizon_now(const struct monitor *monitor)
{
    const GPtrArray *collectors = monitor->roster->collectors;
    struct horizon horizon = { monitor->entered_at, monitor->entered_at };
    int64_t now = g_get_monotonic_time();

    for (unsigned i = 0; i < collectors->len; i++)
        if (collector_has_backlog(collectors->pdata[i], now))
            horizon.backlog_since = MAX(now - BACKLOG_AGE, 1);
    return horizon;
}

static void settle_needs(struct monitor *monitor, const struct horizon *horizon)
{
    const struct ledger *ledger = monitor->commons.ledger;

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
            keeper_save_now(monitor->commons.keeper);
        watch->needs = 0;
    }
}

struct horizon monitor_refresh(struct monitor *monitor)
{
    int64_t deadline = monitor->entered_at + FETCH_PATIENCE;
    struct horizon horizon;

    post_to_all(monitor, monitor->entered_at, deadline);
    while (is_sweeping(monitor) && wait_for_progress(monitor, deadline))
        continue;
    horizon = horizon_now(monitor);
    settle_needs(monitor, &horizon);
    if (monitor->commons.keeper)
        keeper_wait(monitor->commons.keeper, MIN(deadline, g_get_monotonic_time() + SAVE_PATIENCE));
    return horizon;
}

static bool is_resetting(const GPtrArray *watches)
{
    for (unsigned i = 0; i < watches->len; i++)
        if (((const struct watch *)watches->pdata[i])->reset.result == -EINPROGRESS)
            return true;
    return false;
}

void monitor_reset(struct monitor *monitor, const GPtrArray *watches, counter_set counters)
{
    struct horizon horizon;
    int64_t deadline;

    /* pmcd serves nobody while it waits for a store, so a silent port is not waited for twice. */
    for (unsigned i = 0; i < watches->len; i++)
        ((struct watch *)watches->pdata[i])->needs = FACET(FACET_ERRORS);
    horizon = monitor_refresh(monitor);
    deadline = g_get_monotonic_time() + RESET_PATIENCE;
    for (unsigned i = 0; i < watches->len; i++) {
        struct watch *watch = watches->pdata[i];
        bool answers = watch->port && port_is_fresh(watch->port, FACET(FACET_ERRORS), &horizon);

        watch->reset.result = answers ? -EINPROGRESS : -EHOSTUNREACH;
        watch->reset.counters = answers ? counters : 0;
        watch->reset.deadline = deadline;
    }
    post_to_all(monitor, g_get_monotonic_time(), 0);
    while (is_resetting(watches) && wait_for_progress(monitor, deadline))
        continue;
    for (unsigned i = 0; i < watches->len; i++) {
        struct watch *watch = watches->pdata[i];

        if (watch->reset.result == -EINPROGRESS)
            watch->reset.result = -ETIMEDOUT;
        watch->reset.counters = 0;
        watch->reset.deadline = 0;
    }
    if (monitor->commons.keeper)
        keeper_wait(monitor->commons.keeper, g_get_monotonic_time() + RESET_SAVE_PATIENCE);
}
