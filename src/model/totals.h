/*
 * The accumulator: turns readings of counters that stick and get cleared into totals that only
 * rise. Pure arithmetic. Times are microseconds on a monotonic clock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/counter.h"

/* Most devices give data counters in one MAD and the others in another, so each has a time. */
enum counter_part { PART_DATA, PART_ERRORS, PART_COUNT };

static inline counter_set part_counters(unsigned part)
{
    return part == PART_DATA ? COUNTERS_DATA | COUNTERS_CASTS : COUNTERS_NARROW & ~COUNTERS_DATA;
}

struct reading {
    counter_set present; /* which of raw[] were read */
    counter_set wide;    /* which of those came from 64-bit counters */
    bool from_files;     /* not from MADs */
    bool is_relayed;     /* PerfMgr's totals, which differ from the hardware's counters */
    uint8_t word_bytes;  /* of its data counters; 0 for WORD_BYTES */
    int64_t asked_at;
    int64_t answered_at[PART_COUNT];
    uint64_t raw[COUNTER_COUNT];
};

/*
 * Whether a later reading shows that these counters were cleared, and which of them fell. Some
 * devices acknowledge a Set and do nothing.
 */
bool reading_shows_clear(const struct reading *before, const struct reading *after,
                         counter_set counters, counter_set *fell);

/* All zeroes is a port that has never been read. Counts are in the hardware's units. */
struct totals {
    counter_set known;     /* read at least once */
    counter_set wide;      /* last[] came from the 64-bit counter */
    counter_set saturated; /* stuck at its maximum in the last reading */
    counter_set doubted;   /* last[] may be another port's */
    counter_set filed;     /* last[] came from a file */
    counter_set relayed;   /* last came from PerfMgr, if not from a file */
    uint8_t word_bytes;    /* as in the reading */
    uint64_t saturations;  /* times that a counter was found newly stuck */
    int64_t read_at[PART_COUNT];
    uint64_t total[COUNTER_COUNT];
    uint64_t last[COUNTER_COUNT];
    /* The last traffic readings known to be this port's. Errors never rise without proof. */
    uint64_t proven[COUNTER_COUNT - CTR_XMIT_DATA];
    float per_second[COUNTER_COUNT];
};

/* What the source that is not in use last said of each counter, and the total then. */
struct parked {
    counter_set known, wide;
    uint64_t last[COUNTER_COUNT], total[COUNTER_COUNT];
};

struct totals_change {
    counter_set rose, fell;
    counter_set moved;     /* to the other source, so that it may lack the last interval */
    counter_set restarted; /* cleared, or now read at another width: the saved totals are void */
};

/*
 * Whether a reading is so like what the port has been doing that it can be added without proof of
 * who answered: nothing fell, no error rose, and traffic kept to its pace and to the link's.
 */
bool totals_expect(const struct totals *totals, const struct reading *reading,
                   double link_bytes_per_second);
/*
 * Prepares for a reading from the other source, whose counters need not be the same ones. Returns
 * the counters that change source.
 */
counter_set totals_change_source(struct totals *totals, struct parked *parked,
                                 const struct reading *reading);
/* Adds a reading. A part that was asked for before the previous one arrived is left out. */
struct totals_change totals_add(struct totals *totals, const struct reading *reading, bool proven);
/* Makes the next reading of each file a change of source, which adds nothing. */
void totals_rebase(struct totals *totals);
/* Notes that the port changed address, so that readings since the last proof may be foreign. */
void totals_doubt(struct totals *totals);
/* Starts counters again. Those that the hardware zeroed keep what it has counted since. */
void totals_reset(struct totals *totals, counter_set counters, counter_set zeroed);
/* The narrow counters whose last reading is above their threshold. */
counter_set totals_past_threshold(const struct totals *totals, const struct thresholds *thresholds);
/* Seconds until the first of these counters could stick; infinity if none can. */
double totals_seconds_to_fill(const struct totals *totals, counter_set counters,
                              double link_bytes_per_second);
/* What one count is worth in the metrics' unit. */
static inline unsigned totals_scale(const struct totals *totals, unsigned id)
{
    return totals->word_bytes && (COUNTER(id) & COUNTERS_BYTES) ? totals->word_bytes
                                                                : counter_scale(id);
}
/* The sum of some totals, in the metrics' unit. */
uint64_t totals_sum(const struct totals *totals, counter_set counters);
