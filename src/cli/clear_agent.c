/* Clearing through the agent, which keeps its totals and its findings in step. */
#include <fnmatch.h>

#include "cli/clearer.h"
#include "cli/feed.h"
#include "cli/output.h"
#include "cli/pmapi.h"
#include "model/text.h"

#define STORED "infiniband.control.clear.nodes"

/* pmcd takes 64 KiB from a client at a time. */
enum { NODES_PER_STORE = 3000 };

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

static int store(const char *text)
{
    size_t size = strlen(text) + 1;
    /* libpcp copies a block in whole words. */
    pmValueBlock *block = g_malloc0(sizeof(*block) + size + 3);
    pmValueSet set = { .numval = 1, .valfmt = PM_VAL_SPTR };
    int status = pmLookupName(1, (const char *[]){ STORED }, &set.pmid);

    block->vtype = PM_TYPE_STRING;
    block->vlen = (PM_VAL_HDR_SIZE + size) & PM_VAL_VLEN_MAX;
    memcpy((char *)block + PM_VAL_HDR_SIZE, text, size);
    set.vlist[0] = (pmValue){ .inst = (int)PM_IN_NULL, .value.pval = block };
    if (status >= 0)
        status = pmStore(&(pmResult){ .numpmid = 1, .vset = { &set } });
    g_free(block);
    return status;
}

static void start(struct clearer *clearer, const GArray *nodes)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i < nodes->len; i++) {
        int status;

        g_string_append_printf(text, GUID_FORMAT " ", g_array_index(nodes, uint64_t, i));
        if ((i + 1) % NODES_PER_STORE && i + 1 < nodes->len)
            continue;
        status = store(text->str);
        if (status == PM_ERR_PERMISSION)
            fail("only root may clear, and only on the agent's own host");
        if (status == -EOPNOTSUPP)
            fail("PerfMgr is the source of this fabric's counters, and only it should clear them");
        if (status < 0)
            fail("the agent would not clear (%s)%s", pmErrStr(status),
                 i < NODES_PER_STORE ? "" : "; it has begun with some of the nodes");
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
                                  start, count_pending, collect, close_clearer },
                                feed };
    return &agent->clearer;
}
