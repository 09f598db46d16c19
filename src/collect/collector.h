/* The thread that owns one local port's MADs, and decides when to sweep. */
#pragma once

#include "collect/site.h"

struct collector;

/* These two are called without the ledger's lock. The port is open when the first returns. */
struct collector *collector_start(const struct commons *commons, const struct local_port *local,
                                  const GPtrArray *watches);
void collector_stop(struct collector *collector);

/* The caller of everything below holds the ledger's lock. */

/* Whether the collector was started with just this port and these watches. */
bool collector_serves(const struct collector *collector, const struct local_port *local,
                      const GPtrArray *watches);
/* Starts a sweep for the needs and resets of its watches, if they have any. */
void collector_post(struct collector *collector, int64_t since, int64_t deadline);
/* Whether that sweep is still worth waiting for. Its end is broadcast on the ledger's progress. */
bool collector_is_sweeping(const struct collector *collector);
/* Whether it is unfinished only because it is large: replies are still coming. */
bool collector_has_backlog(const struct collector *collector, int64_t now);
/* Asks the thread to end, without waiting for it. It sends nothing new from then on. */
void collector_halt(struct collector *collector);
