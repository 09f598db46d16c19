#include "cli/remark.h"

#include <json-c/json.h>

#include "cli/pmapi.h"
#include "health/rules.h"

struct remarks {
    counter_set suppressed;
    bool keeps_all;
    GHashTable *worst;   /* by what the remark is about */
    GHashTable *counted; /* for each end, the counters that have a remark */
};

int remark_counter_named(const char *name)
{
    unsigned id = counter_named(name ? name : "");

    return id < COUNTER_COUNT ? (int)id : NO_COUNTER;
}

static struct rank rank_of(const struct remark *remark)
{
    /* A bare level, or a bare total, says less than a finding. */
    enum rule_id rule = remark->rule && remark->advice ? rule_named(remark->rule) : RULE_COUNT;

    return (struct rank){ remark->level, rule, isnan(remark->rate) ? 0 : remark->rate };
}

int remark_compare(const struct remark *one, const struct remark *other)
{
    int order = rank_compare(rank_of(one), rank_of(other));

    if (!order)
        order = !one->advice - !other->advice;
    return order ? order : one->counter - other->counter;
}

static void remark_free(gpointer data)
{
    struct remark *remark = data;

    g_free(remark->rule);
    g_free(remark->reason);
    g_free(remark->advice);
    g_free(remark);
}

struct remarks *remarks_new(counter_set suppressed, bool keeps_all)
{
    struct remarks *remarks = g_new(struct remarks, 1);

    *remarks =
        (struct remarks){ suppressed, keeps_all,
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, remark_free),
                          g_hash_table_new(NULL, NULL) };
    return remarks;
}

void remarks_free(struct remarks *remarks)
{
    g_hash_table_unref(remarks->worst);
    g_hash_table_unref(remarks->counted);
    g_free(remarks);
}

static char *subject_of(const struct remarks *remarks, const struct remark *remark)
{
    uintptr_t end = (uintptr_t)remark->end, far = (uintptr_t)remark->far;

    if (!end)
        return g_strconcat("- ", remark->reason, NULL);
    if (remarks->keeps_all)
        return g_strdup_printf("%p %d %s", (void *)end, remark->counter,
                               remark->rule ? remark->rule : "");
    return g_strdup_printf("%p %p", (void *)MIN(end, far), (void *)MAX(end, far));
}

static counter_set counted_at(const struct remarks *remarks, const struct end *end)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(remarks->counted, end));
}

/* Copies the remark if it is the worst so far. False if it is not wanted at all. */
static bool offer(struct remarks *remarks, struct remark remark)
{
    counter_set counter = remark.counter == NO_COUNTER ? 0 : COUNTER(remark.counter);
    g_autofree char *subject = NULL;
    struct remark *kept;

    if ((counter & remarks->suppressed) || (remark.level == LEVEL_OK && !remarks->keeps_all) ||
        end_number(remark.end, FIELD_IN_FABRIC))
        return false;
    g_hash_table_insert(remarks->counted, (gpointer)remark.end,
                        GUINT_TO_POINTER(counted_at(remarks, remark.end) | counter));
    remark.far = remark.end ? remark.end->last_peer : NULL;
    subject = subject_of(remarks, &remark);
    kept = g_hash_table_lookup(remarks->worst, subject);
    if (kept) {
        kept->is_at_both_ends |= kept->end != remark.end;
        remark.is_at_both_ends = kept->is_at_both_ends;
    }
    if (kept && remark_compare(&remark, kept) >= 0)
        return true;
    remark.rule = g_strdup(remark.rule);
    remark.reason = g_strdup(remark.reason);
    remark.advice = g_strdup(remark.advice);
    g_hash_table_insert(remarks->worst, g_steal_pointer(&subject),
                        g_memdup(&remark, sizeof(remark)));
    return true;
}

static json_object *member(json_object *object, const char *key)
{
    json_object *value = NULL;

    json_object_object_get_ex(object, key, &value);
    return value;
}

static char *text_member(json_object *object, const char *key)
{
    return (char *)json_object_get_string(member(object, key));
}

static struct remark remark_of(json_object *finding, const struct end *end, double time)
{
    json_object *level = member(finding, "level"), *rate = member(finding, "rate");

    return (struct remark){
        .end = end,
        .level = json_object_is_type(level, json_type_int)
                     ? level_of((uint64_t)json_object_get_int64(level))
                     : LEVEL_UNKNOWN,
        .rule = text_member(finding, "rule"),
        .reason = text_member(finding, "reason"),
        .advice = text_member(finding, "advice"),
        .counter = remark_counter_named(text_member(finding, "counter")),
        .rate = rate ? json_object_get_double(rate) : NAN,
        .time = time,
    };
}

static struct remark bare_remark(const struct end *end, enum level level, double time,
                                 const char *rule, const char *reason)
{
    return (struct remark){ .end = end,
                            .level = level,
                            .rule = (char *)rule,
                            .reason = (char *)reason,
                            .counter = NO_COUNTER,
                            .rate = NAN,
                            .time = time };
}

/* Returns the worst level among the findings, suppressed or not. */
static enum level add_findings(struct remarks *remarks, const char *text, const struct end *end,
                               double time)
{
    json_object *findings = json_tokener_parse(text);
    bool is_array = json_object_is_type(findings, json_type_array), has_offered = false;
    enum level worst = is_array ? LEVEL_OK : LEVEL_UNKNOWN;

    if (!is_array)
        offer(remarks, bare_remark(end, worst, time, NULL, "the agent's findings cannot be read"));
    for (size_t i = 0; is_array && i < json_object_array_length(findings); i++) {
        struct remark remark = remark_of(json_object_array_get_idx(findings, i), end, time);

        worst = level_worse(worst, remark.level);
        /* The agent has put a port's worst first. */
        if (!has_offered || remarks->keeps_all || !end)
            has_offered |= offer(remarks, remark);
    }
    json_object_put(findings);
    return worst;
}

static const char *fresh_text(const struct feed *feed, const struct end *end, enum field field)
{
    return (feed->fresh & FIELD(field)) ? end_text(end, field) : NULL;
}

/* Whether a level that has just come is worse than what explains it. */
static bool exceeds(const struct feed *feed, const struct end *end, enum field field,
                    enum level explained)
{
    return (feed->fresh & FIELD(field)) &&
           level_worse(explained, level_of(end_number(end, field))) != explained;
}

static enum level add_port(struct remarks *remarks, const struct feed *feed, const struct end *end)
{
    const char *findings = fresh_text(feed, end, FIELD_FINDINGS);
    enum level level = findings ? add_findings(remarks, findings, end, feed->time) : LEVEL_OK;

    /* An archive may have the level without the findings. */
    if (exceeds(feed, end, FIELD_LEVEL, level)) {
        level = level_of(end_number(end, FIELD_LEVEL));
        offer(remarks, bare_remark(end, level, feed->time, fresh_text(feed, end, FIELD_RULE),
                                   fresh_text(feed, end, FIELD_REASON)));
    }
    return level;
}

void remarks_add_sample(struct remarks *remarks, const struct feed *feed)
{
    const struct end *whole = &feed->scene.whole;
    const char *findings = fresh_text(feed, whole, FIELD_WHOLE_FINDINGS);
    enum level worst = findings ? add_findings(remarks, findings, NULL, feed->time) : LEVEL_OK;

    for (unsigned i = 0; (feed->fresh & feed->keys) && i < feed->scene.served->len; i++)
        worst = level_worse(worst, add_port(remarks, feed, feed->scene.served->pdata[i]));
    if (feed->fault) {
        g_autofree char *reason =
            g_strdup_printf("the agent did not answer (%s)", pmErrStr(feed->fault));

        offer(remarks, bare_remark(NULL, LEVEL_UNKNOWN, feed->time, "no_agent", reason));
    }
    /* An archive may have this level without those of the monitored ports. */
    if ((feed->fresh & feed->keys) && exceeds(feed, whole, FIELD_WHOLE_LEVEL, worst))
        offer(remarks,
              bare_remark(NULL, level_of(end_number(whole, FIELD_WHOLE_LEVEL)), feed->time,
                          "outside_fabric", "the agent has found a fault outside the fabric"));
}

void remarks_add_totals(struct remarks *remarks, const struct end *end, counter_set counters)
{
    for_each_counter (id, counters & ~counted_at(remarks, end)) {
        struct remark remark = bare_remark(end, LEVEL_OK, NAN, NULL, NULL);

        remark.counter = (int)id;
        if (end_number(end, FIELD_COUNTER + id))
            offer(remarks, remark);
    }
}

static int compare_rows(gconstpointer a, gconstpointer b)
{
    const struct remark *one = *(struct remark *const *)a, *other = *(struct remark *const *)b;
    int order = remark_compare(one, other);

    if (!order && one->end && other->end)
        order = end_compare(one->end, other->end);
    if (!order)
        order = !other->end - !one->end;
    return order ? order : g_strcmp0(one->reason, other->reason);
}

GPtrArray *remarks_sorted(const struct remarks *remarks)
{
    GPtrArray *sorted = g_ptr_array_new();
    GHashTableIter all;
    gpointer remark;

    for (g_hash_table_iter_init(&all, remarks->worst); g_hash_table_iter_next(&all, NULL, &remark);)
        g_ptr_array_add(sorted, remark);
    g_ptr_array_sort(sorted, compare_rows);
    return sorted;
}
