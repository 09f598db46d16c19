/* The agent's findings, gathered over samples. None is made up or judged here. */
#pragma once

#include "cli/feed.h"

enum { NO_COUNTER = -1 };

struct remark {
    const struct end *end, *far; /* NULL if it is about no port, or the far end is unknown */
    enum level level;
    char *rule, *reason, *advice; /* any may be NULL */
    int counter;                  /* a counter_id, or NO_COUNTER */
    double rate, time;            /* the rate is NAN if no counter drives it */
    bool is_at_both_ends;
};

/* The counter with any of its names; else NO_COUNTER. */
int remark_counter_named(const char *name);
/* Negative if the first is the worse. */
int remark_compare(const struct remark *one, const struct remark *other);

/* Keeps the worst remark of each link or, with `keeps_all`, of each port, rule and counter. */
struct remarks *remarks_new(counter_set suppressed, bool keeps_all);
void remarks_free(struct remarks *remarks);
/* Adds what the feed's last sample says, except of ports that have FIELD_IN_FABRIC set. */
void remarks_add_sample(struct remarks *remarks, const struct feed *feed);
/* Adds a remark for each of an end's counters that is above 0 and has none yet. */
void remarks_add_totals(struct remarks *remarks, const struct end *end, counter_set counters);
/* Worst first. Free the array. */
GPtrArray *remarks_sorted(const struct remarks *remarks);
