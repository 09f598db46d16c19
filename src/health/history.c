#include "health/history.h"

#include <string.h>

#define JUDGED (COUNTERS_NARROW & ~COUNTERS_DATA)
/* A little under a tenth of the window, so that each of a client's seconds is a step. */
#define STEP_SHARE 0.08

/* Two steps in a row tell a steady fault from a burst, before the window has filled. */
enum { STEADY_STEPS = 2 };

static double seconds_of(int64_t span)
{
    return (double)span / G_TIME_SPAN_SECOND;
}

static int64_t window_of(const struct rule *rule)
{
    return rule->window * G_TIME_SPAN_SECOND;
}

static void keep_rise(struct track *track, struct rise rise, int64_t window)
{
    unsigned old = 0;

    while (old < track->length && track->rises[old].to <= rise.to - window)
        old++;
    track->length -= old;
    memmove(track->rises, track->rises + old, track->length * sizeof(rise));
    if (!rise.count)
        return;
    if (track->length == G_N_ELEMENTS(track->rises) ||
        (track->length &&
         rise.to - track->rises[track->length - 1].from <= window / RISES_PER_WINDOW)) {
        track->rises[track->length - 1].to = rise.to;
        track->rises[track->length - 1].count += rise.count;
    } else {
        track->rises[track->length++] = rise;
    }
}

/* Of a rise that began before the window, the share within it counts. */
static double count_since(const struct track *track, int64_t since)
{
    double count = 0;

    for (unsigned i = 0; i < track->length; i++) {
        const struct rise *rise = &track->rises[i];

        count += rise->from >= since ? (double)rise->count
                                     : (double)rise->count * (double)(rise->to - since) /
                                           (double)(rise->to - rise->from);
    }
    return count;
}

static void take_step(struct track *track, const struct rule *rule, struct rise rise)
{
    double seconds = seconds_of(rise.to - track->step.from);

    track->step.count += rise.count;
    if (seconds < STEP_SHARE * rule->window)
        return;
    track->step_rate = (double)track->step.count / seconds;
    track->streak = track->step_rate > rule->threshold ? track->streak + 1 : 0;
    track->step = (struct rise){ .from = rise.to };
}

static bool is_steady(const struct track *track)
{
    return track->streak >= STEADY_STEPS;
}

static void advance(struct track *track, const struct rule *rule, struct rise rise)
{
    keep_rise(track, rise, window_of(rule));
    if (rule->kind == KIND_RATE)
        take_step(track, rule, rise);
    track->is_over =
        is_steady(track) || count_since(track, rise.to - window_of(rule)) >
                                rule->threshold * (rule->kind == KIND_RATE ? rule->window : 1);
}

static void measure(struct track *track, const struct rule *rule, int64_t now)
{
    int64_t since = now - window_of(rule);

    track->count = count_since(track, since);
    track->rate = is_steady(track)
                      ? track->step_rate
                      : track->count / MAX(seconds_of(now - MAX(since, track->rises[0].from)), 1);
}

static struct track *find_track(const struct port *port, enum rule_id rule, unsigned counter)
{
    for (unsigned i = 0; port->tracks && i < port->tracks->len; i++) {
        struct track *track = port->tracks->pdata[i];

        if (track->rule == rule && track->counter == counter)
            return track;
    }
    return NULL;
}

struct track *history_add_track(struct port *port, enum rule_id rule, enum counter_id counter)
{
    struct track *track = g_new(struct track, 1);

    if (!port->tracks)
        port->tracks = g_ptr_array_new_with_free_func(g_free);
    *track = (struct track){ .rule = rule, .counter = counter };
    g_ptr_array_add(port->tracks, track);
    return track;
}

static void open_tracks(const struct rules *rules, struct port *port, unsigned counter,
                        int64_t from)
{
    for (enum rule_id id = 0; id < RULE_COUNT; id++)
        if ((rules->of[id].counters & COUNTER(counter)) && !rules->of[id].is_off &&
            !find_track(port, id, counter))
            history_add_track(port, id, counter)->step.from = from;
}

/* A rule on several counters together gives one finding, under the first of them. */
static bool rule_holds(const struct rule *rule, const struct port *port, const struct track *track)
{
    if (rule->kind != KIND_TOGETHER)
        return track->is_over;
    for_each_counter (id, rule->counters) {
        const struct track *other = find_track(port, track->rule, id);

        if (!other || !other->is_over || id < track->counter)
            return false;
    }
    return true;
}

bool track_is_finding(const struct rules *rules, const struct track *track, int64_t now)
{
    unsigned life = MAX(rules->quiet, track->holds ? rules->of[track->rule].window : 0);

    return track->held_at && now - track->held_at < life * G_TIME_SPAN_SECOND;
}

static void follow_tracks(const struct rules *rules, struct port *port, counter_set counters,
                          const struct rise *rises, int64_t now)
{
    for (unsigned i = 0; i < port->tracks->len; i++) {
        struct track *track = port->tracks->pdata[i];

        if (counters & COUNTER(track->counter))
            advance(track, &rules->of[track->rule], rises[track->counter]);
    }
    for (unsigned i = port->tracks->len; i-- > 0;) {
        struct track *track = port->tracks->pdata[i];
        bool held = track->holds;

        if (!(counters & COUNTER(track->counter)))
            continue;
        track->holds = rule_holds(&rules->of[track->rule], port, track);
        if (track->holds)
            track->held_at = now;
        /* A finding keeps the figures that caused it, whatever harmless rises follow. */
        if (track->holds && (!held || rises[track->counter].count))
            measure(track, &rules->of[track->rule], now);
        if (!track->length && !track_is_finding(rules, track, now))
            g_ptr_array_remove_index_fast(port->tracks, i);
    }
}

struct totals_change history_add_reading(const struct rules *rules, struct port *port,
                                         const struct reading *reading, bool proven)
{
    counter_set counters = reading->present & JUDGED & ~rules->suppressed;
    /* What a counter held at its first reading in this run happened at no known time. */
    counter_set timed = counters & port->has_history;
    int64_t from = port->totals.read_at[PART_ERRORS], now = reading->answered_at[PART_ERRORS];
    uint64_t before[COUNTER_COUNT];
    struct rise rises[COUNTER_COUNT];
    struct totals_change change;

    memcpy(before, port->totals.total, sizeof(before));
    change = port_add_reading(port, reading, proven);
    port->has_history |= reading->present;
    /* The time stays if it had no errors, or was overtaken. */
    if (port->totals.read_at[PART_ERRORS] == from || (!(timed & change.rose) && !port->tracks))
        return change;
    for_each_counter (id, counters) {
        /* Files are read one by one, as clients ask. */
        int64_t own_from =
            reading->from_files && port->files->read_at[id] > 0 ? port->files->read_at[id] : from;

        rises[id] =
            (struct rise){ own_from, now,
                           (timed & COUNTER(id)) ? port->totals.total[id] - before[id] : 0 };
        if (rises[id].count)
            open_tracks(rules, port, id, own_from);
    }
    if (port->tracks)
        follow_tracks(rules, port, counters, rises, now);
    return change;
}

void history_reset(struct port *port, counter_set counters, counter_set zeroed)
{
    port_reset(port, counters, zeroed);
    for (unsigned i = port->tracks ? port->tracks->len : 0; i-- > 0;)
        if (counters & COUNTER(((const struct track *)port->tracks->pdata[i])->counter))
            g_ptr_array_remove_index_fast(port->tracks, i);
}
