/* The latest events, and how many of each kind there have been. Guarded by the ledger's lock. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The order numbers the instances of events.count. */
enum event_kind {
    EVENT_LINK_UP,
    EVENT_LINK_DOWN,
    EVENT_LINK_RATE,
    EVENT_NODE_CAME,
    EVENT_NODE_LEFT,
    EVENT_LID,
    EVENT_CLEARED,
    EVENT_HEALTH,
    EVENT_MANAGER,
    EVENT_TRAP,
    EVENT_SUBNET_UP,
    EVENT_HEAVY_SWEEP,
    EVENT_REROUTE,
    EVENT_KIND_COUNT
};

enum { JOURNAL_SIZE = 8192 };

/* What an event is about. Each part is 0 or NULL if it is unknown, or does not apply. */
struct whom {
    const char *name; /* printable */
    uint64_t guid;
    unsigned port;
};

struct event {
    int64_t time; /* microseconds since 1970 */
    enum event_kind kind;
    unsigned port;
    uint64_t guid;
    char *node, *text;
};

struct journal {
    GArray *ring;  /* grows to JOURNAL_SIZE */
    uint64_t next; /* events are numbered from 0 */
    uint64_t counts[EVENT_KIND_COUNT];
    uint64_t dropped; /* overwritten before a reader had come for them, summed over the readers */
};

void journal_init(struct journal *journal);
void journal_clear(struct journal *journal);
/* `at` is on the monotonic clock. The sentence starts with the node and the port, if there are any.
 */
void journal_add(struct journal *journal, enum event_kind kind, int64_t at, struct whom whom,
                 const char *format, ...) G_GNUC_PRINTF(5, 6);
/* The number of the oldest event that is still there. */
uint64_t journal_oldest(const struct journal *journal);
const struct event *journal_event(const struct journal *journal, uint64_t number);

const char *event_kind_name(enum event_kind kind);
