/* The collecting side of the agent, as PCP's thread sees it. No call here touches a device. */
#pragma once

#include "config/settings.h"
#include "model/ledger.h"
#include "model/watch.h"

struct monitor_options {
    struct settings settings;
    const char *port_list; /* NULL to serve the local ports */
    const char *state_file;
    /* Called from another thread once the ports are open and root's rights are no longer needed. */
    void (*ports_opened)(void *data);
    void *data;
};

struct monitor;

/* Returns at once; adapters are found in the background. The strings must outlive the monitor. */
struct monitor *monitor_start(const struct monitor_options *options);
/* Saves the totals and frees everything. */
void monitor_stop(struct monitor *monitor);

/* Begins a client's request: locks the ledger, and starts the clock that bounds all waiting. */
struct ledger *monitor_enter(struct monitor *monitor);
void monitor_leave(struct monitor *monitor);

/* Between those two: */

/* Sweeps for the `needs` that the caller has set in watches, and clears them. */
struct horizon monitor_refresh(struct monitor *monitor);
/* Zeroes counters in these watches' hardware and totals. Each `reset.result` says how it went. */
void monitor_reset(struct monitor *monitor, const GPtrArray *watches, counter_set counters);
