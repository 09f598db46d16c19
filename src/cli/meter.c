#include "cli/meter.h"

#include "cli/output.h"

/* Samples come a little early as often as late. */
#define NEARLY 0.95
/* A reading that seems to have aged by less than this share of the interval is the same one. */
#define SAME_READING 0.25

struct dial {
    bool has_reading, is_spoilt, is_repeated;
    uint64_t total, saturated;
    double read_at, sampled_at;
    double rise, seconds; /* since the last frame */
    double rate;
};

struct meter {
    counter_set has_rate;
    struct dial dials[COUNTER_COUNT];
};

/* The agent says how many of a port's counters are stuck, but not which. */
static bool may_be_stuck(const struct dial *before, const struct dial *now, unsigned id)
{
    return now->saturated && now->total / counter_scale(id) >= counter_narrow_max(id) &&
           (now->total == before->total || now->saturated > before->saturated);
}

static void read_dial(struct dial *dial, const struct end *end, unsigned id,
                      const struct feed *feed)
{
    /* A large fabric is served from its last sweep, whose time is not the sample's. */
    double age = (feed->fresh & FIELD(FIELD_AGE)) ? end_real(end, FIELD_AGE) : NAN;
    struct dial now = *dial;

    now.has_reading = end_has(end, FIELD_COUNTER + id);
    now.total = end_number(end, FIELD_COUNTER + id);
    now.saturated = end_number(end, FIELD_SATURATED);
    now.sampled_at = feed->time;
    now.read_at = feed->time - (isnan(age) ? 0 : age);
    if (!now.has_reading || (dial->has_reading && now.total < dial->total)) {
        now.is_spoilt = true;
    } else if (!dial->has_reading) {
        now.is_spoilt = dial->sampled_at > 0;
    } else if (now.read_at - dial->read_at <= SAME_READING * (feed->time - dial->sampled_at)) {
        dial->is_repeated = true;
        dial->sampled_at = feed->time;
        return;
    } else {
        now.is_spoilt |= may_be_stuck(dial, &now, id);
        now.rise += (double)(now.total - dial->total);
        now.seconds += now.read_at - dial->read_at;
    }
    *dial = now;
}

static void read_meter(struct end *end, const struct feed *feed)
{
    counter_set fresh = (counter_set)(feed->fresh >> FIELD_COUNTER) & COUNTERS_ALL;

    if (!end->meter)
        end->meter = g_new0(struct meter, 1);
    for_each_counter (id, feed->follows_gap ? COUNTERS_ALL : 0)
        end->meter->dials[id].has_reading = false;
    for_each_counter (id, fresh)
        read_dial(&end->meter->dials[id], end, id, feed);
}

static void settle_meter(struct end *end, const struct feed *feed)
{
    struct meter *meter = end->meter;

    for_each_counter (id, meter ? COUNTERS_ALL : 0) {
        struct dial *dial = &meter->dials[id];

        if (dial->is_spoilt || !dial->has_reading || (dial->seconds <= 0 && !dial->is_repeated)) {
            meter->has_rate &= ~COUNTER(id);
        } else if (dial->seconds > 0) {
            meter->has_rate |= COUNTER(id);
            dial->rate = dial->rise / dial->seconds;
        }
        dial->rise = dial->seconds = 0;
        dial->is_spoilt = dial->is_repeated = false;
    }
}

static void for_each_end(const struct frames *frames,
                         void (*act)(struct end *end, const struct feed *feed))
{
    const GPtrArray *all = frames->feed->scene.all;

    for (unsigned i = 0; i < all->len; i++) {
        struct end *end = all->pdata[i];

        if (!frames->only || end == frames->only || end->meter || end == frames->only->last_peer)
            act(end, frames->feed);
    }
}

bool frames_next(struct frames *frames)
{
    struct feed *feed = frames->feed;
    const struct context *context = &feed->context;
    /* The two directions may have been logged apart, and only one of them may make a frame. */
    field_set pace = feed->offered & FIELDS_BYTES & -(feed->offered & FIELDS_BYTES);

    if (context->samples && frames->count == context->samples)
        return false;
    while (feed_next(feed)) {
        for_each_end(frames, read_meter);
        if (!(feed->fresh & pace))
            continue;
        if (frames->time <= 0) {
            frames->time = feed->time;
        } else if (!context->is_archive || feed->time - frames->time > NEARLY * context->interval) {
            frames->time = feed->time;
            frames->count++;
            for_each_end(frames, settle_meter);
            return true;
        }
    }
    if (!frames->count)
        fail("a rate needs two samples, and the time window has fewer; widen it, or lower -t");
    return false;
}

double end_rate(const struct end *end, enum counter_id id)
{
    return end && end->meter && (end->meter->has_rate & COUNTER(id)) ? end->meter->dials[id].rate
                                                                     : NAN;
}
