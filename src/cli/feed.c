#include "cli/feed.h"

#include "cli/output.h"
#include "cli/pmapi.h"
#include "cli/tap.h"

#define DEFAULT_INTERVAL 1.0
/* The agent itself looks at the fabric's links no more often. */
#define DESCRIPTION_SECONDS 9.0

static enum field first_of(field_set fields)
{
    return (enum field)__builtin_ctzll(fields);
}

static void check(const struct feed *feed, int status)
{
    if (status < 0 && feed->context.is_archive)
        fail("cannot read archive %s: %s", feed->context.name, pmErrStr(status));
    if (status < 0)
        fail("the infiniband agent at %s does not answer (%s); see infiniband.log among pmcd's "
             "logs, and restart pmcd",
             feed->context.name, pmErrStr(status));
}

/* Whether this kind of port has one of the keys, and any instances. */
static bool try_ports(struct feed *feed, bool of_fabric, field_set wanted)
{
    int count;

    feed->scene.is_fabric = of_fabric;
    check(feed, tap_look_up(feed->tap, wanted, &feed->offered));
    if (!(feed->offered & feed->keys))
        return false;
    count = tap_count_instances(feed->tap, first_of(feed->offered & feed->keys));
    check(feed, count);
    return count > 0;
}

static void G_GNUC_NORETURN fail_for_lack(const struct feed *feed)
{
    const char *name = feed->context.name, *metric = field_metric(first_of(feed->keys), false);

    if (feed->offered & feed->keys)
        fail("%s has no InfiniBand ports; check its adapters, and the agent's port list", name);
    if (feed->context.is_archive)
        fail("archive %s has neither %s nor %s; add one of them to pmlogger's configuration", name,
             metric, field_metric(first_of(feed->keys), true));
    fail("pmcd at %s does not serve %s; run this agent's Install there", name, metric);
}

static struct feed *feed_new(struct context context, field_set keys)
{
    struct feed *feed = g_new(struct feed, 1);

    *feed = (struct feed){ .context = context, .keys = keys };
    scene_init(&feed->scene);
    feed->tap = tap_new(&feed->scene, context.is_archive);
    return feed;
}

struct feed *feed_open_monitored(struct context context, field_set keys, field_set wanted)
{
    struct feed *feed = feed_new(context, keys);

    if (!try_ports(feed, false, keys | wanted))
        g_clear_pointer(&feed, feed_free);
    return feed;
}

struct feed *feed_open(field_set keys, field_set wanted)
{
    struct feed *feed = feed_new(context_open(), keys);

    if ((feed->context.wants_local || !try_ports(feed, true, keys | wanted)) &&
        !try_ports(feed, false, keys | wanted))
        fail_for_lack(feed);
    /* In a fabric, the peer has an instance and gives its own name. */
    if (feed->scene.is_fabric && !feed->context.is_archive)
        feed->offered &= ~FIELD(FIELD_PEER_NAME);
    if (!feed->context.is_archive && feed->context.interval <= 0)
        feed->context.interval = DEFAULT_INTERVAL;
    return feed;
}

void feed_free(struct feed *feed)
{
    tap_free(feed->tap);
    scene_clear(&feed->scene);
    g_free(feed);
}

void feed_require(const struct feed *feed, field_set fields, const char *purpose)
{
    if (fields & ~feed->offered)
        fail("%s needs %s, which %s lacks", purpose,
             field_metric(first_of(fields & ~feed->offered), feed->scene.is_fabric),
             feed->context.name);
}

static void digest(struct scene *scene, field_set fields)
{
    if (fields & FIELDS_PEER)
        scene_join(scene);
    if (fields & (FIELD(FIELD_NAME) | FIELD(FIELD_PEER_NAME)))
        scene_find_namesakes(scene);
    if (fields & FIELDS_FAR_DATA)
        scene_share_far_data(scene);
}

static void take_in(struct feed *feed, const struct sample *sample)
{
    feed->time = sample->time;
    feed->fresh = sample->fields;
    feed->fault = (sample->failed & feed->keys) ? sample->fault : 0;
    digest(&feed->scene, sample->fields);
}

static void fetch(struct feed *feed, field_set fields)
{
    struct sample sample = { 0 };

    check(feed, tap_fetch(feed->tap, fields, &sample));
    check(feed, sample.fault);
    feed->follows_gap = sample.is_gap;
    take_in(feed, &sample);
}

/* False at the archive's end, or beyond `until`. */
static bool read_record(struct feed *feed, field_set fields, double until, struct sample *sample)
{
    int status = tap_read(feed->tap, fields, until, sample);

    if (status != PM_ERR_EOL)
        check(feed, status);
    return status >= 0;
}

/* Reads away from a time until each field has turned up. Its time is that of the nearest key. */
static struct sample gather(struct feed *feed, field_set fields, double from, bool backwards)
{
    struct sample all = { 0 }, one;

    check(feed, tap_seek(feed->tap, from, backwards));
    while (all.fields != fields &&
           read_record(feed, fields & ~all.fields, feed->context.finish, &one)) {
        if (!(all.fields & feed->keys))
            all.time = one.time;
        all.fields |= one.fields;
        all.failed |= one.failed;
        all.fault = one.fault ? one.fault : all.fault;
    }
    return all;
}

static void look_back(struct feed *feed, field_set fields)
{
    struct sample sample = gather(feed, fields, feed->context.moment, true);

    check(feed, tap_seek(feed->tap, feed->context.moment, true));
    if (((fields & feed->keys) && !(sample.fields & feed->keys)) ||
        tap_list_instances(feed->tap) <= 0)
        fail("archive %s shows no ports by %s; give a later -T", feed->context.name,
             cell_of_real(CELL_TIME, feed->context.moment, true).text);
    take_in(feed, &sample);
    if (feed->fault)
        fail("the agent did not answer at %s (%s); give another -T",
             cell_of_real(CELL_TIME, feed->time, true).text, pmErrStr(feed->fault));
}

void feed_snapshot(struct feed *feed, field_set fields)
{
    if (feed->context.is_archive)
        look_back(feed, fields & feed->offered);
    else if (fields & feed->offered)
        fetch(feed, fields & feed->offered);
}

/* Names and cables may have been logged before the window, or just after its first sample. */
static void rewind_archive(struct feed *feed)
{
    field_set fields = feed->offered & FIELDS_DESCRIPTIVE;

    fields &= ~gather(feed, fields, feed->context.start, true).fields;
    gather(feed, fields, feed->context.start, false);
    digest(&feed->scene, FIELDS_DESCRIPTIVE);
    check(feed, tap_seek(feed->tap, feed->context.start, false));
}

static bool replay(struct feed *feed)
{
    struct sample sample = { 0 };

    if (!feed->has_begun)
        rewind_archive(feed);
    feed->has_begun = true;
    feed->follows_gap = false;
    while (!sample.fields) {
        if (!read_record(feed, feed->offered, feed->context.finish, &sample))
            return false;
        if (sample.is_gap) {
            feed->follows_gap = true;
            scene_forget(&feed->scene, ~FIELDS_DESCRIPTIVE);
        }
    }
    take_in(feed, &sample);
    return true;
}

static bool await(struct feed *feed)
{
    double now = (double)g_get_monotonic_time() / G_USEC_PER_SEC;
    bool describes;

    /* After a suspension, the samples that were missed are not made up for. */
    feed->due_at = feed->has_begun ? MAX(feed->due_at + feed->context.interval, now) : now;
    if (feed->has_begun && feed->time + feed->context.interval / 2 > feed->context.finish)
        return false;
    g_usleep((gulong)((feed->due_at - now) * G_USEC_PER_SEC));
    describes = !feed->has_begun || feed->is_narrow ||
                feed->due_at - feed->described_at >= DESCRIPTION_SECONDS;
    if (describes)
        feed->described_at = feed->due_at;
    feed->has_begun = true;
    fetch(feed, feed->offered & (describes ? feed->offered : ~FIELDS_DESCRIPTIVE));
    return true;
}

bool feed_next(struct feed *feed)
{
    return feed->context.is_archive ? replay(feed) : await(feed);
}

void feed_narrow(struct feed *feed, const struct end *end)
{
    const struct end *peer = end->last_peer;
    bool has_peer = peer && peer->is_served;
    int instances[] = { end->instance, has_peer ? peer->instance : 0 };

    feed->is_narrow = true;
    if (!feed->context.is_archive)
        tap_choose(feed->tap, instances, has_peer ? 2 : 1);
}

char *feed_when(const struct feed *feed)
{
    return feed->context.is_archive
               ? g_strconcat(" at ", cell_of_real(CELL_TIME, feed->time, true).text, NULL)
               : g_strdup("");
}
