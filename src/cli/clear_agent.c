/* Clearing through the agent, which keeps its totals and its findings in step. */
#include <fnmatch.h>
#include <stdlib.h>

#include "cli/clearer.h"
#include "cli/feed.h"
#include "cli/output.h"
#include "cli/pmapi.h"
#include "model/port.h"
#include "model/text.h"

#define STORED "infiniband.control.clear.nodes"
#define RESET "infiniband.control.reset"

/* pmcd takes 64 KiB from a client at a time. */
enum { NODES_PER_STORE = 3000, PORTS_PER_STORE = 1000 };

struct agent_clearer {
    struct clearer clearer;
    struct feed *feed;
};

static struct feed *feed_of(struct clearer *clearer)
{
    return ((struct agent_clearer *)clearer)->feed;
}

bool end_is_reached_via(const struct end *end, const char *via)
{
    return !via ||
           (end_has(end, FIELD_VIA) && !fnmatch(via, end_text(end, FIELD_VIA), FNM_CASEFOLD));
}

/* Stores one text in some instances of a metric. */
static int store(const char *metric, const int *instances, unsigned count, const char *text)
{
    size_t size = strlen(text) + 1;
    /* libpcp copies a block in whole words. */
    g_autofree pmValueBlock *block = g_malloc0(sizeof(*block) + size + 3);
    g_autofree pmValueSet *set = g_malloc0(sizeof(*set) + count * sizeof(pmValue));
    pmValue *values = (pmValue *)((char *)set + offsetof(pmValueSet, vlist));
    int status = pmLookupName(1, &metric, &set->pmid);

    block->vtype = PM_TYPE_STRING;
    block->vlen = (PM_VAL_HDR_SIZE + size) & PM_VAL_VLEN_MAX;
    memcpy((char *)block + PM_VAL_HDR_SIZE, text, size);
    set->numval = (int)count;
    set->valfmt = PM_VAL_SPTR;
    for (unsigned i = 0; i < count; i++)
        values[i] = (pmValue){ .inst = instances[i], .value.pval = block };
    return status < 0 ? status : pmStore(&(pmResult){ .numpmid = 1, .vset = { set } });
}

static void start(struct clearer *clearer, const GArray *nodes)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < nodes->len; i++) {
        int status;

        g_string_append_printf(text, GUID_FORMAT " ", g_array_index(nodes, uint64_t, i));
        if ((i + 1) % NODES_PER_STORE && i + 1 < nodes->len)
            continue;
        status = store(STORED, &(int){ (int)PM_IN_NULL }, 1, text->str);
        if (status == PM_ERR_PERMISSION)
            fail("only root may clear, and only on the agent's own host");
        if (status == -EOPNOTSUPP)
            fail("PerfMgr is the source of this fabric's counters, and only it should clear them");
        if (status == -EIO && i < NODES_PER_STORE)
            fail("the agent cannot save its totals, so it clears nothing; see its log");
        /* An agent that dies may have taken the store first. */
        if (status != PM_ERR_BADSTORE) {
            output_set_failure(EXIT_FAILURE);
            output_set_aftermath("some nodes may have been cleared");
        }
        if (status < 0)
            fail("the agent would not clear (%s)", pmErrStr(status));
        g_string_truncate(text, 0);
    }
}

static unsigned count_pending(struct clearer *clearer)
{
    feed_snapshot(feed_of(clearer), FIELD(FIELD_CLEAR_PENDING));
    return (unsigned)end_number(&clearer->scene->whole, FIELD_CLEAR_PENDING);
}

static void collect(struct clearer *clearer)
{
    feed_snapshot(feed_of(clearer), FIELD(FIELD_CLEAR_RESULT));
}

static void close_clearer(struct clearer *clearer)
{
    feed_free(feed_of(clearer));
    g_free(clearer);
}

struct clearer *clearer_through_agent(const char *via)
{
    const field_set fields = FIELDS_TO_CHOOSE_BY | FIELD(FIELD_IS_COMPLETE);
    struct agent_clearer *agent;
    struct feed *feed;
    bool reaches = false;

    if (!context_has_instances(field_metric(FIELD_CLEAR_RESULT, true)))
        return NULL;
    feed = feed_open(FIELD(FIELD_CLEAR_RESULT), fields | FIELD(FIELD_CLEAR_PENDING));
    feed_snapshot(feed, fields);
    for (unsigned i = 0; i < feed->scene.served->len; i++)
        reaches |= end_is_reached_via(feed->scene.served->pdata[i], via ? via : "*");
    if (!reaches) {
        feed_free(feed);
        return NULL;
    }
    agent = g_new(struct agent_clearer, 1);
    *agent =
        (struct agent_clearer){ { &feed->scene, end_number(&feed->scene.whole, FIELD_IS_COMPLETE),
                                  true, start, count_pending, collect, close_clearer },
                                feed };
    return &agent->clearer;
}

/* The instances of the monitored ports that have the GUID of a cleared port. */
static GArray *cleared_instances(const struct scene *monitored, const struct scene *cleared)
{
    g_autoptr(GHashTable) guids = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *instances = g_array_new(FALSE, FALSE, sizeof(int));

    for (unsigned i = 0; i < cleared->served->len; i++) {
        struct end *end = cleared->served->pdata[i];

        if (g_strcmp0(end_text(end, FIELD_CLEAR_RESULT), CLEAR_DONE) == 0)
            g_hash_table_add(guids, &end->values[FIELD_GUID].number);
    }
    for (unsigned i = 0; i < monitored->served->len; i++) {
        const struct end *end = monitored->served->pdata[i];

        if (end_has(end, FIELD_GUID) &&
            g_hash_table_contains(guids, &end->values[FIELD_GUID].number))
            g_array_append_val(instances, end->instance);
    }
    return instances;
}

bool agent_follow_clear(const struct scene *cleared)
{
    g_autoptr(GArray) instances = NULL;
    struct feed *feed;
    int status = 0;

    if (!context_has_instances(RESET))
        return true;
    output_set_failure(EXIT_FAILURE);
    feed = feed_open_monitored(context_open(), FIELD(FIELD_GUID), 0);
    if (!feed)
        return true;
    feed_snapshot(feed, FIELD(FIELD_GUID));
    instances = cleared_instances(&feed->scene, cleared);
    feed_free(feed);
    for (unsigned i = 0; status >= 0 && i < instances->len; i += PORTS_PER_STORE)
        status = store(RESET, &g_array_index(instances, int, i),
                       MIN(instances->len - i, PORTS_PER_STORE), "errors");
    if (status < 0)
        complain("the agent keeps the totals and findings of some cleared ports (%s)",
                 status == -EIO ? "it cannot save them; see its log" : pmErrStr(status));
    return status >= 0;
}
