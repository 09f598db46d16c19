/* Rates of counters. One that a reset, a gap or a stuck counter has spoilt is absent. */
#pragma once

#include "cli/feed.h"

/* What a meter needs beside the counters. Both are optional. */
#define FIELDS_METER (FIELD(FIELD_AGE) | FIELD(FIELD_SATURATED))
/* Samples of these set the pace. */
#define FIELDS_BYTES FIELDS_OF_COUNTERS(COUNTERS_BYTES)

struct frames {
    struct feed *feed;
    const struct end *only; /* if not NULL, no other end but its peer is measured */
    unsigned count;
    double time; /* of the last frame, or of the first sample */
};

/* Takes samples until rates are due. False after the last; fatal if there was not even one. */
bool frames_next(struct frames *frames);
/* Per second, over the last frame; NAN if unknown. Accepts NULL. */
double end_rate(const struct end *end, enum counter_id id);
