/* The collecting side of the agent, as PCP's thread sees it. No call here touches a device. */
#pragma once

#include "collect/survey.h"

struct monitor;

/* Returns at once; adapters are found in the background. What the options point to must outlive the
 * monitor. */
struct monitor *monitor_start(const struct survey_options *options);
/* Saves the totals and frees everything. */
void monitor_stop(struct monitor *monitor);

const struct settings *monitor_settings(const struct monitor *monitor);

/* Begins a client's request: locks the ledger, and starts the clock that bounds all waiting. */
struct ledger *monitor_enter(struct monitor *monitor);
/* Only locks it. However many are patient, they wait no longer for the start than one fetch. */
struct ledger *monitor_glance(struct monitor *monitor, bool is_patient);
void monitor_leave(struct monitor *monitor);

/* Between those two: */

/* Journals the changes of health that the last readings show. */
void monitor_review_health(struct monitor *monitor);

/* What may be served after a refresh. */
struct horizons {
    struct horizon ports, fabric;
};

/* What a fetch needs of this host's files, for the instances that it names. */
struct host_needs {
    struct file_needs of_ports, of_adapters;
    const GPtrArray *watches, *adapters; /* NULL for none */
};

/* Reads what these need, and what the caller has set in watches, which it clears. */
struct horizons monitor_refresh(struct monitor *monitor, const struct fabric_needs *fabric_needs,
                                const struct host_needs *host_needs);
/*
 * Zeroes counters in the hardware and the totals of subjects of the port or the fabric domain.
 * Gives each 0 or -errno in `results`.
 */
void monitor_reset(struct monitor *monitor, enum domain domain, const GPtrArray *subjects,
                   counter_set counters, int *results);
/* False while the state file cannot be written. */
bool monitor_may_clear(struct monitor *monitor);
/* Starts to clear the error counters of nodes of the fabric. See ledger_clear_result(). */
void monitor_clear(struct monitor *monitor, const GPtrArray *nodes);
