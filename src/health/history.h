/* The recent rises of a port's counters, held against the rules as each reading comes. */
#pragma once

#include "health/rules.h"
#include "model/port.h"

/* Counts between two readings, or between several. */
struct rise {
    int64_t from, to;
    uint64_t count;
};

enum { RISES_PER_WINDOW = 10 };

/* One counter under one rule. A port has it only from a rise until that no longer matters. */
struct track {
    enum rule_id rule;
    enum counter_id counter;
    struct rise rises[RISES_PER_WINDOW + 2];
    unsigned length;
    unsigned streak;  /* steps in a row that were above the threshold */
    struct rise step; /* the one that is not yet over */
    double step_rate;
    bool is_over;       /* the threshold, at the last reading */
    bool holds;         /* the rule, likewise */
    int64_t held_at;    /* 0 if it never has */
    double count, rate; /* within the window, and each second, at the last rise while it held */
};

/* As port_add_reading() and port_reset(), which they call. */
struct totals_change history_add_reading(const struct rules *rules, struct port *port,
                                         const struct reading *reading, bool proven);
void history_reset(struct port *port, counter_set counters, counter_set zeroed);

/* An empty one. Rises that are put into it are judged at the next reading. */
struct track *history_add_track(struct port *port, enum rule_id rule, enum counter_id counter);

/* Whether the rule holds, or has not yet been quiet for long enough. */
bool track_is_finding(const struct rules *rules, const struct track *track, int64_t now);
