/* pcp ib links: both ends, the state, the width and the speed of each link. */
#include <stdlib.h>

#include "cli/command.h"
#include "cli/dot.h"
#include "cli/feed.h"
#include "cli/output.h"
#include "model/text.h"

static char *name, *guid_text, *lid_text;
static gboolean only_down, only_degraded, wants_dot;
static uint64_t guid, lid;

static const GOptionEntry options[] = {
    { "name", 0, 0, G_OPTION_ARG_FILENAME, &name, "Only nodes with this in their name", "TEXT" },
    { "guid", 0, 0, G_OPTION_ARG_FILENAME, &guid_text, "Only this node or port", "GUID" },
    { "lid", 0, 0, G_OPTION_ARG_FILENAME, &lid_text, "Only this LID", "LID" },
    { "down", 0, 0, G_OPTION_ARG_NONE, &only_down, "Only links that are down", NULL },
    { "degraded", 0, 0, G_OPTION_ARG_NONE, &only_degraded,
      "Only links that are narrower or slower than they should be", NULL },
    { "dot", 0, 0, G_OPTION_ARG_NONE, &wants_dot, "Draw them for Graphviz, coloured by health",
      NULL },
    { 0 },
};

static const struct column columns[] = {
    END_COLUMNS("node", "", "NODE", "LID"),
    END_COLUMNS("peer", "peer_", "PEER", "LID"),
    { "state", "STATE", CELL_TEXT },
    { "physical_state", "PHYSICAL", CELL_TEXT },
    { "lanes", "WIDTH", CELL_LANES },
    { "lane_gbps", "SPEED", CELL_GBPS },
    { "gbps", "RATE", CELL_GBPS },
    { "max_gbps", "BEST", CELL_GBPS },
    { 0 },
};

static void read_filters(void)
{
    if (guid_text && (!text_to_guid(guid_text, &guid) || !guid))
        fail("--guid %s: not a GUID, such as 0x0002c90300100000", guid_text);
    if (lid_text && !text_to_integer(lid_text, 1, UINT16_MAX, &lid))
        fail("--lid %s: not a LID from 1 to 65535", lid_text);
    if (!table_is_for_people() && wants_dot)
        fail("--dot does not go with --csv or --json");
}

static bool is_named(const struct end *end)
{
    return end && (!name || end_name_contains(end, name)) && (!guid || end_has_guid(end, guid)) &&
           (!lid || end_number(end, FIELD_LID) == lid);
}

/* Of each chosen link, the end that was asked for. */
static GPtrArray *choose(const GPtrArray *links)
{
    GPtrArray *chosen = g_ptr_array_new();

    for (unsigned i = 0; i < links->len; i++) {
        struct end *end = links->pdata[i];

        if ((only_down || only_degraded) && !(only_down && end_link_is_down(end)) &&
            !(only_degraded && end_link_is_degraded(end)))
            continue;
        if (is_named(end) || is_named(end->peer))
            g_ptr_array_add(chosen, is_named(end) ? end : end->peer);
    }
    g_ptr_array_sort(chosen, end_compare_pointers);
    return chosen;
}

static bool is_active(const struct end *end)
{
    return g_strcmp0(end_text(end, FIELD_STATE), "Active") == 0;
}

static void add_row(struct table *table, const struct end *end)
{
    /* A link carries data only if both ends do. */
    const struct end *laggard = is_active(end) && end_has(end->peer, FIELD_STATE)
                                    ? end->peer
                                    : end_that_knows(end, FIELD_STATE);

    table_end(table, end);
    table_end(table, end->peer);
    table_field(table, laggard, FIELD_STATE);
    table_colour(table, is_active(laggard)     ? LEVEL_OK
                        : end_is_down(laggard) ? LEVEL_CRITICAL
                                               : LEVEL_WARNING);
    for (enum field field = FIELD_PHYSICAL_STATE; field <= FIELD_BEST_GBPS; field++) {
        table_field(table, end_that_knows(end, field), field);
        if (field == FIELD_GBPS && only_degraded && end_link_is_degraded(end))
            table_colour(table, LEVEL_WARNING);
    }
}

static void list(const struct feed *feed, const GPtrArray *chosen, unsigned total)
{
    struct table *table = table_new(columns, TABLE_ONCE);
    g_autofree char *when = feed_when(feed);

    for (unsigned i = 0; i < chosen->len; i++)
        add_row(table, chosen->pdata[i]);
    if (!chosen->len || feed->context.is_archive)
        table_caption(table, "%u of %u link%s%s", chosen->len, total, plural(total), when);
    table_print(table);
    table_free(table);
}

static int run(char **operands)
{
    /* Health costs a sweep, which the table can do without. */
    field_set fields =
        FIELDS_DESCRIPTIVE |
        (wants_dot || only_degraded ? FIELD(FIELD_LEVEL) | FIELD(FIELD_FINDINGS) : 0);
    g_autoptr(GPtrArray) links = NULL;
    g_autoptr(GPtrArray) chosen = NULL;
    struct feed *feed;

    read_filters();
    feed = feed_open(FIELD(FIELD_STATE) | FIELD(FIELD_GBPS), fields);
    /* A filter that cannot be applied must not look like one that found nothing. */
    feed_require(feed, lid ? FIELD(FIELD_LID) : 0, "--lid");
    feed_require(feed, only_down ? FIELD(FIELD_STATE) : 0, "--down");
    feed_require(feed, only_degraded ? FIELD(FIELD_GBPS) | FIELD(FIELD_BEST_GBPS) : 0,
                 "--degraded");
    /* An archive may have the level alone, which does not say what is degraded. */
    if (only_degraded && !(feed->offered & FIELD(FIELD_FINDINGS)))
        fields &= ~FIELD(FIELD_LEVEL);
    feed_snapshot(feed, fields);
    links = scene_links(&feed->scene);
    chosen = choose(links);
    if (wants_dot)
        dot_print(feed, chosen);
    else
        list(feed, chosen, links->len);
    feed_free(feed);
    return EXIT_SUCCESS;
}

const struct command links_command = {
    .name = "links",
    .summary = "List both ends, the state, the width and the speed of each link",
    .detail = "--down and --degraded together show either kind. Other filters must all match.\n"
              "To draw the fabric: pcp ib links --dot | dot -Tsvg >fabric.svg\n",
    .shared = TAKES_FORMAT | TAKES_SOURCE,
    .options = options,
    .failure = EXIT_UNKNOWN,
    .run = run,
};
