#include "model/totals.h"

#include <math.h>

/* Traffic may double its pace, and move this much besides, before it is a surprise. */
#define PACE_FACTOR 2.0
#define PACE_SLACK 16384.0

static double seconds_between(int64_t earlier, int64_t later)
{
    return (double)(later - earlier) / 1e6;
}

static bool rise_is_expected(const struct totals *totals, unsigned id, double rise, double seconds,
                             double link_bytes_per_second)
{
    if (COUNTER(id) & COUNTERS_ERRORS)
        return false;
    if ((COUNTER(id) & COUNTERS_BYTES) &&
        rise * counter_rows[id].scale > link_bytes_per_second * seconds)
        return false;
    return rise <= PACE_FACTOR * totals->per_second[id] * seconds + PACE_SLACK;
}

bool totals_expect(const struct totals *totals, const struct reading *reading,
                   double link_bytes_per_second)
{
    if (reading->present & (~totals->known | totals->doubted | (totals->wide ^ reading->wide)))
        return false;
    for (unsigned part = 0; part < PART_COUNT; part++) {
        double seconds = seconds_between(totals->read_at[part], reading->answered_at[part]);

        for_each_counter (id, reading->present & part_counters(part)) {
            uint64_t raw = reading->raw[id], last = totals->last[id];

            if (raw < last || (raw > last && !rise_is_expected(totals, id, (double)(raw - last),
                                                               seconds, link_bytes_per_second)))
                return false;
        }
    }
    return true;
}

/* How far a counter moved since its last reading. Counters stick, so a fall is never a wrap. */
static uint64_t rise_of(const struct totals *totals, const struct reading *reading, unsigned id,
                        struct totals_change *change)
{
    uint64_t raw = reading->raw[id];
    counter_set counter = COUNTER(id);

    if (!(totals->known & counter))
        return raw;
    if ((totals->wide ^ reading->wide) & counter) {
        change->restarted |= counter;
        return 0;
    }
    if (raw >= totals->last[id])
        return raw - totals->last[id];
    change->restarted |= counter;
    /* A fall that stays above the proven reading only shows that the last one was foreign. */
    return (totals->doubted & counter) && raw >= totals->proven[id - CTR_XMIT_DATA] ? 0 : raw;
}

struct totals_change totals_add(struct totals *totals, const struct reading *reading, bool proven)
{
    struct totals_change change = { 0 };

    for (unsigned part = 0; part < PART_COUNT; part++) {
        counter_set counters = reading->present & part_counters(part), stuck = 0;
        double seconds = seconds_between(totals->read_at[part], reading->answered_at[part]);
        double per_second = totals->read_at[part] && seconds > 0 ? 1 / seconds : 0;

        /* Overlapping readings have no order, and the wrong one would look like a clear. */
        if (!counters || reading->asked_at < totals->read_at[part])
            continue;
        for_each_counter (id, counters) {
            uint64_t raw = reading->raw[id], rise = rise_of(totals, reading, id, &change);

            totals->total[id] += rise;
            totals->last[id] = raw;
            totals->per_second[id] = (float)((double)rise * per_second);
            if (proven && id >= CTR_XMIT_DATA)
                totals->proven[id - CTR_XMIT_DATA] = raw;
            if (rise)
                change.rose |= COUNTER(id);
            if (raw == counter_narrow_max(id) && !(reading->wide & COUNTER(id)))
                stuck |= COUNTER(id);
        }
        totals->saturations += (unsigned)__builtin_popcount(stuck & change.rose);
        totals->saturated = (totals->saturated & ~counters) | stuck;
        totals->wide = (totals->wide & ~counters) | (reading->wide & counters);
        totals->known |= counters;
        totals->doubted &= ~counters;
        totals->read_at[part] = reading->answered_at[part];
    }
    return change;
}

void totals_doubt(struct totals *totals)
{
    for_each_counter (id, totals->known & COUNTERS_TRAFFIC)
        if (totals->last[id] != totals->proven[id - CTR_XMIT_DATA])
            totals->doubted |= COUNTER(id);
}

void totals_reset(struct totals *totals, counter_set counters, counter_set zeroed)
{
    for_each_counter (id, counters)
        totals->total[id] = (zeroed & COUNTER(id)) ? totals->last[id] : 0;
}

counter_set totals_past_threshold(const struct totals *totals, const struct thresholds *thresholds)
{
    counter_set past = 0;

    for_each_counter (id, totals->known & ~totals->wide)
        if (totals->last[id] > thresholds_get(thresholds, id))
            past |= COUNTER(id);
    return past;
}

double totals_seconds_to_fill(const struct totals *totals, counter_set counters,
                              double link_bytes_per_second)
{
    double soonest = INFINITY;

    for_each_counter (id, counters & totals->known & ~totals->wide) {
        double pace = totals->per_second[id];
        double room = (double)(counter_narrow_max(id) - totals->last[id]);

        /* A burst needs no warning, so data is reckoned at the link's full rate. */
        if (COUNTER(id) & COUNTERS_BYTES)
            pace = fmax(pace, link_bytes_per_second / counter_rows[id].scale);
        if (pace > 0)
            soonest = fmin(soonest, room / pace);
    }
    return soonest;
}

uint64_t totals_sum(const struct totals *totals, counter_set counters)
{
    uint64_t sum = 0;

    for_each_counter (id, counters)
        sum += totals->total[id] * counter_rows[id].scale;
    return sum;
}
