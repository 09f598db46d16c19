#include "collect/monitor.h"

#include <errno.h>
#include <sys/stat.h>

#include "collect/chart.h"
#include "collect/roster.h"
#include "config/namemap.h"
#include "host/sysfs.h"
#include "model/fault.h"

/* This leaves time to build the reply within the half second that a fetch may take. */
#define FETCH_PATIENCE MILLISECONDS(450)
/* Totals that a client has seen after a clear should survive a kill, if the disk is prompt. */
#define SAVE_PATIENCE MILLISECONDS(100)
/* pmcd drops an agent that takes 5 s. */
#define RESET_PATIENCE SECONDS(2)
#define RESET_SAVE_PATIENCE MILLISECONDS(750)
/* Every port has had a background sweep within this time. */
#define BACKLOG_AGE SECONDS(15)
/* The same for a fabric, whose patrol slows down if it would take over half of the time. */
#define PATROL_AGE SECONDS(60)

struct monitor {
    struct monitor_options options;
    struct commons commons;
    struct roster *roster;
    GThread *thread;
    GCond wake;
    bool ready, stopping;
    int64_t entered_at;
    struct backoff listing;
    struct stat name_map; /* when it was loaded */
};

static void report_all(const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++)
        fault_report("%s", (const char *)problems->pdata[i]);
}

/* A program may have nothing to list until the fabric is up, so it is run until it has. */
static void load_port_list(struct monitor *monitor)
{
    const char *path = monitor->options.port_list;
    struct port_list *list;

    if (!path || g_get_monotonic_time() < monitor->listing.until)
        return;
    list = port_list_load(path);
    report_all(list->problems);
    backoff_fail(&monitor->listing);
    if (list->is_program && !list->listings->len)
        fault_report("%s listed no port; it will be run again", path);
    else
        monitor->listing.until = NEVER;
    if (port_list_is_blank(list))
        g_message("%s lists no port, so the local ports are served", path);
    else
        roster_set_list(monitor->roster, list);
    port_list_free(list);
}

static void follow_name_map(struct monitor *monitor)
{
    const char *path =
        monitor->options.settings.name_map ? monitor->options.settings.name_map : NAME_MAP_DEFAULT;
    struct ledger *ledger = monitor->commons.ledger;
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    struct stat status = { 0 };
    bool exists = stat(path, &status) == 0;
    GHashTable *aliases;

    if (status.st_ino == monitor->name_map.st_ino &&
        status.st_ctim.tv_sec == monitor->name_map.st_ctim.tv_sec &&
        status.st_ctim.tv_nsec == monitor->name_map.st_ctim.tv_nsec)
        return;
    monitor->name_map = status;
    aliases = exists ? name_map_load(path, problems) : NULL;
    report_all(problems);
    g_mutex_lock(&ledger->lock);
    g_clear_pointer(&ledger->aliases, g_hash_table_unref);
    ledger->aliases = aliases;
    g_mutex_unlock(&ledger->lock);
}

static void start_serving(struct monitor *monitor)
{
    struct ledger *ledger = monitor->commons.ledger;
    struct keeper *keeper = keeper_start(ledger, monitor->options.state_file);

    g_mutex_lock(&ledger->lock);
    monitor->commons.keeper = keeper;
    if (monitor->options.settings.fabric)
        chart_restore(ledger);
    g_mutex_unlock(&ledger->lock);
    follow_name_map(monitor);
    roster_set_adapters(monitor->roster, sysfs_read_adapters());
    if (!monitor->roster->adapters->len)
        g_message("this host has no InfiniBand adapter; one will be served when it appears");
    load_port_list(monitor);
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
        load_port_list(monitor);
        roster_assign(monitor->roster);
        follow_name_map(monitor);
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

static void post_to_all(const struct monitor *monitor, const struct fabric_needs *fabric_needs,
                        int64_t since, int64_t deadline)
{
    const GPtrArray *collectors = monitor->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        collector_post(collectors->pdata[i], fabric_needs, since, deadline);
}

static bool is_sweeping(const struct monitor *monitor)
{
    const GPtrArray *collectors = monitor->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        if (collector_is_sweeping(collectors->pdata[i]))
            return true;
    return false;
}

static bool has_backlog(const struct monitor *monitor, enum mad_pace pace, int64_t now)
{
    const GPtrArray *collectors = monitor->roster->collectors;

    for (unsigned i = 0; i < collectors->len; i++)
        if (collector_has_backlog(collectors->pdata[i], pace, now))
            return true;
    return false;
}

static struct horizons horizons_now(const struct monitor *monitor)
{
    int64_t now = g_get_monotonic_time();
    struct horizons horizons = {
        horizon_at(has_backlog(monitor, MAD_PROMPT, now) ? now - BACKLOG_AGE : monitor->entered_at),
        horizon_at(now - PATROL_AGE),
    };

    /* A fabric's links and names are the patrol's business; only its counters are a fetch's. */
    if (!has_backlog(monitor, MAD_BULK, now))
        horizons.fabric.since[FACET_DATA] = horizons.fabric.since[FACET_ERRORS] =
            monitor->entered_at;
    return horizons;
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

struct horizons monitor_refresh(struct monitor *monitor, const struct fabric_needs *fabric_needs)
{
    int64_t deadline = monitor->entered_at + FETCH_PATIENCE;
    struct horizons horizons;

    post_to_all(monitor, fabric_needs, monitor->entered_at, deadline);
    while (is_sweeping(monitor) && wait_for_progress(monitor, deadline))
        continue;
    horizons = horizons_now(monitor);
    settle_needs(monitor, &horizons.ports);
    if (monitor->commons.keeper)
        keeper_wait(monitor->commons.keeper, MIN(deadline, g_get_monotonic_time() + SAVE_PATIENCE));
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
    horizons = monitor_refresh(monitor, &needs);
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
static bool can_save(struct monitor *monitor)
{
    struct keeper *keeper = monitor->commons.keeper;
    uint64_t ticket = keeper_save_now(keeper);

    keeper_wait(keeper, g_get_monotonic_time() + RESET_SAVE_PATIENCE);
    return keeper_state(keeper, ticket) == SAVE_DONE;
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
        resets[i] = (struct reset){ counters, domain, deadline, false, -EINPROGRESS };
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
    keeper_wait(monitor->commons.keeper, g_get_monotonic_time() + RESET_SAVE_PATIENCE);
}

void monitor_reset(struct monitor *monitor, enum domain domain, const GPtrArray *subjects,
                   counter_set counters, int *results)
{
    for (unsigned i = 0; i < subjects->len; i++)
        results[i] = -EIO;
    if (!can_save(monitor))
        return;
    /* The wait for the disk is not to be taken out of the wait for the ports. */
    monitor->entered_at = g_get_monotonic_time();
    reset_ports(monitor, domain, subjects, counters, results);
}
