#include "model/totals.h"

#include <math.h>
#include <string.h>

/* Traffic may double its pace, and move this much besides, before it is a surprise. */
#define PACE_FACTOR 2.0
#define PACE_SLACK 16384.0

static double seconds_between(int64_t earlier, int64_t later)
{
    return (double)(later - earlier) / 1e6;
}

bool reading_shows_clear(const struct reading *before, const struct reading *after,
                         counter_set counters, counter_set *fell)
{
    counter_set nonzero = 0;

    *fell = 0;
    for_each_counter (id, counters & before->present & after->present) {
        *fell |= after->raw[id] < before->raw[id] ? COUNTER(id) : 0;
        nonzero |= before->raw[id] ? COUNTER(id) : 0;
    }
    /* The parts may have taken a Set each. Within one, a busy counter can hide its fall. */
    for (unsigned part = 0; part < PART_COUNT; part++)
        if ((nonzero & part_counters(part)) && !(*fell & part_counters(part)))
            return false;
    return true;
}

static bool rise_is_expected(const struct totals *totals, unsigned id, double rise, double seconds,
                             double link_bytes_per_second)
{
    if (COUNTER(id) & COUNTERS_ERRORS)
        return false;
    if ((COUNTER(id) & COUNTERS_BYTES) &&
        rise * totals_scale(totals, id) > link_bytes_per_second * seconds)
        return false;
    return rise <= PACE_FACTOR * totals->per_second[id] * seconds + PACE_SLACK;
}

bool totals_expect(const struct totals *totals, const struct reading *reading,
                   double link_bytes_per_second)
{
    if (reading->present & (~totals->known | totals->doubted | totals->filed | totals->relayed |
                            (totals->wide ^ reading->wide)))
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

static counter_set relayed_after(const struct totals *totals, const struct reading *reading)
{
    if (reading->from_files)
        return totals->relayed;
    return reading->is_relayed ? COUNTERS_ALL : 0;
}

/* How far a counter moved since its last reading. Counters stick, so a fall is never a wrap. */
static uint64_t rise_of(const struct totals *totals, const struct reading *reading, unsigned id,
                        struct totals_change *change)
{
    uint64_t raw = reading->raw[id];
    counter_set counter = COUNTER(id);

    if (!(totals->known & counter))
        return raw;
    if (((totals->wide ^ reading->wide) | (totals->relayed ^ relayed_after(totals, reading))) &
        counter) {
        change->restarted |= counter;
        return 0;
    }
    if (raw >= totals->last[id])
        return raw - totals->last[id];
    change->restarted |= counter;
    /* PerfMgr has begun again, with what the hardware holds and what is counted already. */
    if (reading->is_relayed)
        return 0;
    change->fell |= counter & ~totals->doubted;
    /* A fall that stays above the proven reading only shows that the last one was foreign. */
    return (totals->doubted & counter) && raw >= totals->proven[id - CTR_XMIT_DATA] ? 0 : raw;
}

/* Overlapping readings have no order, and the wrong one would look like a clear. */
static counter_set counters_in_order(const struct totals *totals, const struct reading *reading,
                                     unsigned part)
{
    return reading->asked_at < totals->read_at[part] ? 0 : reading->present & part_counters(part);
}

/* What this source has counted since it was left, and that the other one has missed. */
static uint64_t swap_parked(const struct totals *totals, struct parked *parked,
                            const struct reading *reading, unsigned id)
{
    counter_set counter = COUNTER(id);
    uint64_t raw = reading->raw[id], due = 0;

    if ((parked->known & counter & ~(parked->wide ^ reading->wide)) && raw >= parked->last[id])
        due = parked->total[id] + raw - parked->last[id];
    parked->known |= counter;
    parked->wide = (parked->wide & ~counter) | (totals->wide & counter);
    parked->last[id] = totals->last[id];
    parked->total[id] = totals->total[id];
    return due > totals->total[id] ? due - totals->total[id] : 0;
}

/* Traffic carries on only if it keeps to its pace, which shows that it is the same counter. */
static uint64_t rise_in_step(const struct totals *totals, const struct reading *reading,
                             unsigned id, double seconds)
{
    uint64_t raw = reading->raw[id], last = totals->last[id];

    return raw >= last && (double)(raw - last) <= PACE_FACTOR * totals->per_second[id] * seconds
               ? raw - last
               : 0;
}

static void change_word(struct totals *totals, uint8_t word_bytes)
{
    unsigned before = totals_scale(totals, CTR_XMIT_DATA), after;

    totals->word_bytes = word_bytes;
    after = totals_scale(totals, CTR_XMIT_DATA);
    if (after == before)
        return;
    for_each_counter (id, COUNTERS_BYTES) {
        totals->total[id] = (totals->total[id] * before + after - 1) / after;
        totals->per_second[id] = 0;
    }
    /* Other files, then. Each counter changes source when it is next read. */
    totals->filed = word_bytes ? totals->filed & ~COUNTERS_DATA : totals->filed | COUNTERS_DATA;
}

counter_set totals_change_source(struct totals *totals, struct parked *parked,
                                 const struct reading *reading)
{
    counter_set changed = 0;

    if (counters_in_order(totals, reading, PART_DATA))
        change_word(totals, reading->word_bytes);
    for (unsigned part = 0; part < PART_COUNT; part++) {
        double seconds = seconds_between(totals->read_at[part], reading->answered_at[part]);
        counter_set counters = counters_in_order(totals, reading, part) & totals->known &
                               (reading->from_files ? ~totals->filed : totals->filed);

        for_each_counter (id, counters) {
            uint64_t missed = swap_parked(totals, parked, reading, id);

            /* A file may count other traffic than the MADs do, and have drifted for weeks. */
            if (reading->from_files && id >= ERROR_COUNT)
                missed = rise_in_step(totals, reading, id, seconds);
            totals->last[id] = reading->raw[id] - missed;
        }
        totals->wide = (totals->wide & ~counters) | (reading->wide & counters);
        changed |= counters;
    }
    return changed;
}

/* sysfs does not say whether its data counters have 32 bits or 64. */
static bool is_stuck(const struct reading *reading, unsigned id)
{
    if (reading->wide & COUNTER(id))
        return reading->from_files && reading->raw[id] == UINT32_MAX;
    return reading->raw[id] == counter_narrow_max(id);
}

struct totals_change totals_add(struct totals *totals, const struct reading *reading, bool proven)
{
    struct totals_change change = { 0 };

    for (unsigned part = 0; part < PART_COUNT; part++) {
        counter_set counters = counters_in_order(totals, reading, part), stuck = 0;
        double seconds = seconds_between(totals->read_at[part], reading->answered_at[part]);
        double per_second = totals->read_at[part] && seconds > 0 ? 1 / seconds : 0;

        if (!counters)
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
            if (is_stuck(reading, id))
                stuck |= COUNTER(id);
        }
        totals->saturations += (unsigned)__builtin_popcount(stuck & change.rose);
        totals->saturated = (totals->saturated & ~counters) | stuck;
        totals->wide = (totals->wide & ~counters) | (reading->wide & counters);
        totals->filed = reading->from_files ? totals->filed | counters : totals->filed & ~counters;
        totals->relayed =
            (totals->relayed & ~counters) | (relayed_after(totals, reading) & counters);
        totals->known |= counters;
        totals->doubted &= ~counters;
        totals->read_at[part] = reading->answered_at[part];
    }
    return change;
}

void totals_rebase(struct totals *totals)
{
    totals->filed = 0;
    memset(totals->per_second, 0, sizeof(totals->per_second));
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

    for_each_counter (id, totals->known & ~totals->wide & ~totals->filed)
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
            pace = fmax(pace, link_bytes_per_second / totals_scale(totals, id));
        if (pace > 0)
            soonest = fmin(soonest, room / pace);
    }
    return soonest;
}

uint64_t totals_sum(const struct totals *totals, counter_set counters)
{
    uint64_t sum = 0;

    for_each_counter (id, counters)
        sum += totals->total[id] * totals_scale(totals, id);
    return sum;
}
