/* pcp ib watch: one link's rates, from both ends. */
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/meter.h"
#include "cli/output.h"
#include "model/text.h"

enum { CANDIDATES_NAMED = 4 };

/* The ways to mean a node, from the least sure to the surest. */
enum likeness { UNLIKE, PART_OF_NAME, FIRST_WORD, SAME_ADDRESS, SAME_NAME };

struct wish {
    const char *node;
    uint64_t guid, lid, number; /* 0 if the operands cannot be that */
};

/* CSV and JSON get a column for each error counter after these. */
static const struct column usual_columns[] = {
    { "time", "TIME", CELL_TIME },
    END_COLUMNS("node", "", "NODE", NULL),
    { "state", "STATE", CELL_TEXT },
    { "out_bytes_per_second", "OUT", CELL_BYTE_RATE },
    { "in_bytes_per_second", "IN", CELL_BYTE_RATE },
    { "out_packets_per_second", "PKTS OUT", CELL_RATE },
    { "in_packets_per_second", "PKTS IN", CELL_RATE },
    { "out_wait_per_second", "WAIT", CELL_RATE },
    { NULL, "ERRORS", CELL_TEXT },
};

static enum likeness likeness_of(const struct end *end, const struct wish *wish)
{
    const char *name = end_name(end);
    size_t length = strlen(wish->node);

    if (g_ascii_strcasecmp(name, wish->node) == 0 || g_str_equal(end->instance_name, wish->node))
        return SAME_NAME;
    if (end_has_guid(end, wish->guid) || (wish->lid && end_number(end, FIELD_LID) == wish->lid))
        return SAME_ADDRESS;
    if (g_ascii_strncasecmp(name, wish->node, length) == 0 && name[length] == ' ')
        return FIRST_WORD;
    /* A LID that nobody has must not be taken for a part of some name. */
    return !wish->lid && end_name_contains(end, wish->node) ? PART_OF_NAME : UNLIKE;
}

static GPtrArray *likeliest_ends(const struct scene *scene, const struct wish *wish)
{
    GPtrArray *ends = g_ptr_array_new();
    enum likeness best = PART_OF_NAME;

    for (unsigned i = 0; i < scene->served->len; i++) {
        enum likeness likeness = likeness_of(scene->served->pdata[i], wish);

        if (likeness > best)
            g_ptr_array_set_size(ends, 0);
        best = MAX(best, likeness);
        if (likeness == best)
            g_ptr_array_add(ends, scene->served->pdata[i]);
    }
    g_ptr_array_sort(ends, end_compare_pointers);
    return ends;
}

static void G_GNUC_NORETURN fail_for_choice(const GPtrArray *ends, const struct wish *wish)
{
    GString *names = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(ends->len, CANDIDATES_NAMED); i++) {
        const struct end *end = ends->pdata[i];

        g_string_append_printf(names, "%s%s (%s)", i ? ", " : "", end->instance_name,
                               end_name(end));
    }
    fail("\"%s\" could be %u ports; name one of them: %s%s", wish->node, ends->len, names->str,
         ends->len > CANDIDATES_NAMED ? ", ..." : "");
}

static const struct end *find_end(const struct scene *scene, const struct wish *wish)
{
    g_autoptr(GPtrArray) ends = likeliest_ends(scene, wish);
    g_autoptr(GPtrArray) numbered = g_ptr_array_new();

    if (!ends->len)
        fail("no node has the name, GUID or LID \"%s\"; pcp ib links lists them", wish->node);
    for (unsigned i = 0; i < ends->len; i++) {
        const struct end *end = ends->pdata[i];

        if (!wish->number || !end->at.number || end->at.number == wish->number)
            g_ptr_array_add(numbered, ends->pdata[i]);
    }
    if (!numbered->len)
        fail("\"%s\" has no link on port %u; pcp ib links lists those that it has", wish->node,
             (unsigned)wish->number);
    if (numbered->len > 1)
        fail_for_choice(numbered, wish);
    return numbered->pdata[0];
}

static struct wish wish_of(char **operands)
{
    struct wish wish = { .node = operands[0] };

    if (operands[1] && !text_to_number(operands[1], 1, UINT8_MAX, &wish.number))
        fail("\"%s\" is not a port number from 1 to 255", operands[1]);
    if (!text_to_number(wish.node, 1, UINT16_MAX, &wish.lid))
        wish.lid = 0;
    if (wish.lid || !text_to_guid(wish.node, &wish.guid))
        wish.guid = 0;
    return wish;
}

static void add_errors(struct table *table, const struct end *end)
{
    g_autoptr(GString) rising = g_string_new(NULL);
    unsigned unknown = 0;

    for_each_counter (id, COUNTERS_ERRORS) {
        double rate = end_rate(end, id);

        unknown += isnan(rate) != 0;
        if (rate > 0)
            g_string_append_printf(rising, "%s%s %s", rising->len ? ", " : "",
                                   counter_rows[id].name, cell_of_real(CELL_RATE, rate, true).text);
    }
    if (!unknown && !rising->len)
        g_string_append(rising, "none");
    else if (unknown && unknown < (unsigned)__builtin_popcount(COUNTERS_ERRORS))
        g_string_append_printf(rising, "%s%u counter%s unknown", rising->len ? ", " : "", unknown,
                               plural(unknown));
    table_text(table, rising->len ? rising->str : NULL);
    for_each_counter (id, COUNTERS_ERRORS)
        table_real(table, end_rate(end, id));
}

static void add_row(struct table *table, const struct end *end, double time)
{
    table_real(table, time);
    table_end(table, end);
    table_field(table, end, FIELD_STATE);
    table_colour(table, end_is_down(end) ? LEVEL_CRITICAL : LEVEL_OK);
    for_each_counter (id, COUNTERS_TRAFFIC & COUNTERS_NARROW)
        table_real(table, end_rate(end, id));
    add_errors(table, end);
}

static int run(char **operands)
{
    struct wish wish = wish_of(operands);
    const field_set names = FIELDS_ENDS | FIELD(FIELD_GUID);
    struct feed *feed =
        feed_open(FIELDS_BYTES, names | FIELD(FIELD_STATE) | FIELDS_METER |
                                    FIELDS_OF_COUNTERS(COUNTERS_NARROW) | FIELDS_FAR_DATA);
    struct column columns[G_N_ELEMENTS(usual_columns) + COUNTER_COUNT] = { 0 };
    struct frames frames = { .feed = feed };
    struct table *table;

    memcpy(columns, usual_columns, sizeof(usual_columns));
    for_each_counter (id, COUNTERS_ERRORS)
        columns[G_N_ELEMENTS(usual_columns) + id] =
            (struct column){ counter_rows[id].name, NULL, CELL_RATE };
    table = table_new(columns, TABLE_LOG);
    feed_snapshot(feed, names);
    frames.only = find_end(&feed->scene, &wish);
    /* The cable may be moved meanwhile. */
    for (feed_narrow(feed, frames.only); frames_next(&frames); feed_narrow(feed, frames.only)) {
        add_row(table, frames.only, feed->time);
        if (frames.only->last_peer)
            add_row(table, frames.only->last_peer, feed->time);
        if (!table_print(table))
            break;
    }
    table_free(table);
    feed_free(feed);
    return EXIT_SUCCESS;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "NODE [PORT]",
    .summary = "Follow one link's data and error rates, from both ends",
    .detail = "NODE is a name or a part of one, a GUID or a LID.\n"
              "PORT may be left out if the node has only one link.\n",
    .min_operands = 1,
    .max_operands = 2,
    .shared = TAKES_FORMAT | TAKES_SOURCE | TAKES_PACE,
    .failure = EXIT_UNKNOWN,
    .run = run,
};
