/* pcp ib errors: each bad link once, worst first, with what to do about it. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/remark.h"

#define COUNTERS_LISTED (COUNTERS_ERRORS | COUNTER(CTR_XMIT_WAIT))

static gboolean wants_all;
static char **suppressions;

static const GOptionEntry options[] = {
    { "all", 0, 0, G_OPTION_ARG_NONE, &wants_all,
      "List every finding, and every error counter above 0", NULL },
    { "suppress", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &suppressions, "Hide what these counters show",
      "COUNTER,..." },
    { 0 },
};

static const struct column columns[] = {
    { "level", "LEVEL", CELL_TEXT },
    { "time", "WHEN", CELL_TIME },
    END_COLUMNS("node", "", "SEEN AT", NULL),
    END_COLUMNS("peer", "peer_", "FAR END", NULL),
    { "seen_at", NULL, CELL_TEXT },
    { NULL, "ALSO AT", CELL_TEXT },
    { "counter", "COUNTER", CELL_TEXT },
    { "rate", "RATE", CELL_RATE },
    { "total", "TOTAL", CELL_NUMBER },
    { "rule", NULL, CELL_TEXT },
    { "reason", "REASON", CELL_TEXT },
    { "advice", "ADVICE", CELL_TEXT },
    { 0 },
};

static void G_GNUC_NORETURN fail_for_counter(const char *name)
{
    GString *names = g_string_new(NULL);

    for_each_counter (id, COUNTERS_LISTED)
        g_string_append_printf(names, " %s", counter_rows[id].name);
    fail("--suppress %s: no such counter; choose from%s", name, names->str);
}

static counter_set suppressed_counters(void)
{
    g_autofree char *joined = suppressions ? g_strjoinv(",", suppressions) : g_strdup("");
    g_auto(GStrv) names = g_strsplit_set(joined, ", ", -1);
    counter_set counters = 0;

    for (char **name = names; *name; name++) {
        int id = remark_counter_named(*name);

        if (id != NO_COUNTER)
            counters |= COUNTER(id);
        else if (**name)
            fail_for_counter(*name);
    }
    return counters;
}

static unsigned count_judged(const struct feed *feed)
{
    unsigned count = 0;

    for (unsigned i = 0; i < feed->scene.served->len; i++) {
        const struct end *end = feed->scene.served->pdata[i];

        count += (end->known & feed->fresh & feed->keys) && !end_number(end, FIELD_IN_FABRIC);
    }
    return count;
}

/* These three return how many ports the agent has judged. */
static unsigned gather_now(struct feed *feed, struct remarks *remarks)
{
    /* The findings say all that these two do. */
    feed_snapshot(feed, ~(FIELD(FIELD_RULE) | FIELD(FIELD_REASON)));
    remarks_add_sample(remarks, feed);
    return count_judged(feed);
}

static unsigned gather_window(struct feed *feed, struct remarks *remarks)
{
    unsigned most = 0;

    while (feed_next(feed)) {
        unsigned count = count_judged(feed);

        remarks_add_sample(remarks, feed);
        most = MAX(most, count);
    }
    /* The totals may have been logged seldom, and before the window. */
    feed->context.moment = feed->context.finish;
    if (wants_all && most)
        feed_snapshot(feed, FIELDS_OF_COUNTERS(COUNTERS_LISTED));
    return most;
}

/* Silence is a finding, but a port that is merely late would pass for one with no errors. */
static void name_missing_totals(const struct feed *feed)
{
    unsigned count = 0;

    for (unsigned i = 0; i < feed->scene.served->len; i++) {
        const struct end *end = feed->scene.served->pdata[i];

        count += end_has(end, FIELD_LEVEL) && end_number(end, FIELD_LEVEL) <= LEVEL_WARNING &&
                 !(end->known & FIELDS_OF_COUNTERS(COUNTERS_ERRORS));
    }
    if (count)
        complain("the totals of %u port%s did not come in time; run it again", count,
                 plural(count));
}

static unsigned gather(struct feed *feed, struct remarks *remarks)
{
    unsigned ports = (feed->context.is_archive ? gather_window : gather_now)(feed, remarks);

    for (unsigned i = 0; wants_all && i < feed->scene.served->len; i++)
        remarks_add_totals(remarks, feed->scene.served->pdata[i], COUNTERS_LISTED);
    if (wants_all && feed->scene.is_fabric && !feed->context.is_archive)
        name_missing_totals(feed);
    return ports;
}

static void G_GNUC_NORETURN fail_for_no_health(const struct feed *feed)
{
    if (feed->context.is_archive)
        fail("archive %s has no health in this time window; give a wider -S and -T",
             feed->context.name);
    fail("the agent has judged no port; see infiniband.log among pmcd's logs");
}

static void add_row(struct table *table, const struct remark *remark, bool shows_time)
{
    bool has_counter = remark->counter != NO_COUNTER;

    table_text(table, level_name(remark->level));
    table_colour(table, remark->level);
    table_real(table, shows_time ? remark->time : NAN);
    table_end(table, remark->end);
    table_end(table, remark->far);
    table_text(table, remark->is_at_both_ends ? "both" : remark->end ? "node" : NULL);
    table_text(table, remark->is_at_both_ends ? "far end" : NULL);
    table_text(table, has_counter ? counter_rows[remark->counter].name : NULL);
    table_real(table, remark->rate);
    table_field(table, has_counter ? remark->end : NULL, FIELD_COUNTER + MAX(remark->counter, 0));
    table_text(table, remark->rule);
    table_text(table, remark->reason);
    table_text(table, remark->advice);
}

/* The first line is the one that Nagios shows. */
static void add_caption(struct table *table, const struct feed *feed, const GPtrArray *rows,
                        enum level worst, unsigned ports, unsigned outsiders)
{
    static const enum level faults[] = { LEVEL_CRITICAL, LEVEL_WARNING, LEVEL_UNKNOWN };
    g_autofree char *verdict = g_ascii_strup(level_name(worst), -1);
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned counts[LEVEL_COUNT] = { 0 };

    for (unsigned i = 0; i < rows->len; i++)
        counts[((struct remark *)rows->pdata[i])->level]++;
    for (unsigned i = 0; i < G_N_ELEMENTS(faults); i++)
        if (counts[faults[i]])
            g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", counts[faults[i]],
                                   level_name(faults[i]));
    g_string_append_printf(text, "%s among %u %s port%s", text->len ? "" : "no faults", ports,
                           feed->scene.is_fabric ? "fabric" : "monitored", plural(ports));
    if (outsiders)
        g_string_append_printf(text, " and %u other%s", outsiders, plural(outsiders));
    if (feed->context.is_archive)
        g_string_append_printf(text, ", from %s to %s",
                               cell_of_real(CELL_TIME, feed->context.start, true).text,
                               cell_of_real(CELL_TIME, feed->context.finish, true).text);
    table_caption(table, "%s: %s", verdict, text->str);
}

static int run(char **operands)
{
    struct remarks *remarks = remarks_new(suppressed_counters(), wants_all);
    struct table *table = table_new(columns, TABLE_ONCE);
    const field_set keys = FIELD(FIELD_LEVEL) | FIELD(FIELD_FINDINGS);
    const field_set of_ports = FIELDS_ENDS | FIELD(FIELD_RULE) | FIELD(FIELD_REASON) |
                               FIELD(FIELD_GUID) |
                               FIELDS_OF_COUNTERS(wants_all ? COUNTERS_LISTED : 0);
    struct feed *feed =
        feed_open(keys, of_ports | FIELD(FIELD_WHOLE_LEVEL) | FIELD(FIELD_WHOLE_FINDINGS));
    /* A host may monitor ports that are in no fabric that it sweeps. */
    struct feed *outside =
        feed->scene.is_fabric
            ? feed_open_monitored(feed->context, keys, of_ports | FIELD(FIELD_IN_FABRIC))
            : NULL;
    g_autoptr(GPtrArray) rows = NULL;
    unsigned ports, outsiders;
    enum level worst;

    if (outside)
        feed->offered &= ~FIELD(FIELD_WHOLE_LEVEL);
    ports = gather(feed, remarks);
    outsiders = outside ? gather(outside, remarks) : 0;
    /* A live agent has a finding that says why it has judged no fabric. An archive may not. */
    if (!ports && (!outsiders || feed->context.is_archive))
        fail_for_no_health(feed);
    rows = remarks_sorted(remarks);
    worst = rows->len ? ((struct remark *)rows->pdata[0])->level : LEVEL_OK;
    for (unsigned i = 0; i < rows->len; i++)
        add_row(table, rows->pdata[i], feed->context.is_archive || !table_is_for_people());
    add_caption(table, feed, rows, worst, ports, outsiders);
    table_print(table);
    table_free(table);
    remarks_free(remarks);
    g_clear_pointer(&outside, feed_free);
    feed_free(feed);
    return (int)worst;
}

const struct command errors_command = {
    .name = "errors",
    .summary = "List each bad link once, worst first, with what to do about it",
    .detail = "With an archive, it shows each link's worst moment in the time window.\n"
              "Exit status: 0 ok, 1 warning, 2 critical, 3 if it cannot tell.\n",
    .shared = TAKES_FORMAT | TAKES_SOURCE,
    .options = options,
    .failure = EXIT_UNKNOWN,
    .run = run,
};
