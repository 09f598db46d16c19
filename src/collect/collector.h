/* The thread that owns one local port's MADs, and decides when to sweep. */
#pragma once

#include "collect/site.h"

struct collector;

/* A local port, and what is to be served through it. */
struct post {
    const struct local_port *port;
    GPtrArray *watches;
    bool sweeps_fabric;
};

/* These two are called without the ledger's lock. Only one that has ended may be freed. */
struct collector *collector_start(const struct commons *commons, const struct post *post);
void collector_free(struct collector *collector);

/* The caller of everything below holds the ledger's lock. */

/* Whether the collector was started for just this. */
bool collector_serves(const struct collector *collector, const struct post *post);
/* Starts sweeps for the needs and resets of its watches and of its fabric, if there are any. */
void collector_post(struct collector *collector, const struct fabric_needs *fabric_needs,
                    int64_t since, int64_t deadline);
/* Whether those of this pace or a quicker one are worth waiting for. Their end is broadcast. */
bool collector_is_sweeping(const struct collector *collector, enum mad_pace pace);
/* Of the watches, or of the fabric. */
enum backlog collector_backlog(const struct collector *collector, enum mad_pace pace, int64_t now);
/* Has it look at the ledger's suspects. */
void collector_wake(struct collector *collector);
/* Asks the thread to end, without waiting for it. It sends nothing new from then on. */
void collector_halt(struct collector *collector);
/* Whether it has tried to open its port, and whether its thread is done. Both are broadcast. */
bool collector_has_tried(const struct collector *collector);
bool collector_has_ended(const struct collector *collector);
