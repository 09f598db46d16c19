/* pcp ib top: the busiest or most congested links. */
#include <stdlib.h>

#include "cli/command.h"
#include "cli/meter.h"
#include "cli/output.h"
#include "model/link.h"

/* The caption, the headings, and the line that the cursor rests on. */
enum { OTHER_LINES = 3, USUAL_COUNT = 20 };

enum order { BY_TRAFFIC, BY_LOAD, BY_WAIT, ORDER_COUNT };

struct flow {
    const struct end *end;
    double sent, received;
    double measures[ORDER_COUNT];
};

static const char *const order_names[ORDER_COUNT] = { "traffic", "load", "wait" };
static char *order_name;
static int count = -1;

static const GOptionEntry options[] = {
    { "sort", 0, 0, G_OPTION_ARG_FILENAME, &order_name,
      "By traffic, load, or wait for congestion [traffic]", "WHAT" },
    { "count", 'n', 0, G_OPTION_ARG_INT, &count, "Show this many; 0 for all [a screen, or 20]",
      "N" },
    { 0 },
};

/* The numbers come first, since a narrow terminal cuts lines short. */
static const struct column columns[] = {
    { "time", NULL, CELL_TIME },
    { "out_bytes_per_second", "OUT", CELL_BYTE_RATE },
    { "in_bytes_per_second", "IN", CELL_BYTE_RATE },
    { "load", "LOAD", CELL_SHARE },
    { "out_wait_per_second", "WAIT OUT", CELL_RATE },
    { "in_wait_per_second", "WAIT IN", CELL_RATE },
    END_COLUMNS("node", "", "NODE", NULL),
    END_COLUMNS("peer", "peer_", "PEER", NULL),
    { "gbps", "RATE", CELL_GBPS },
    { 0 },
};

static enum order chosen_order(void)
{
    for (enum order order = 0; order < ORDER_COUNT; order++)
        if (!order_name || g_str_equal(order_name, order_names[order]))
            return order;
    fail("--sort %s: choose traffic, load or wait", order_name);
}

/* Bytes a second. NAN if the lane's speed does not tell, as for QDR and FDR10. */
static double capacity_of(const struct end *end)
{
    struct link link = { .physical_state = PHYSICAL_LINK_UP,
                         .lanes = (uint8_t)end_number(end, FIELD_LANES) };
    double capacity = 0;
    unsigned matches = 0;

    for (link.speed = SPEED_SDR; link.lanes && link.speed < SPEED_COUNT; link.speed++)
        if (link_lane_gbps(&link) == end_real(end, FIELD_LANE_GBPS)) {
            capacity = link_bytes_per_second(&link);
            matches++;
        }
    return matches == 1 ? capacity : NAN;
}

static double either(double first, double second)
{
    return isnan(first) ? second : first;
}

static struct flow flow_of(const struct end *end)
{
    struct flow flow = {
        .end = end,
        .sent = either(end_rate(end, CTR_XMIT_DATA), end_rate(end->peer, CTR_RCV_DATA)),
        .received = either(end_rate(end, CTR_RCV_DATA), end_rate(end->peer, CTR_XMIT_DATA)),
    };
    double busier = fmax(flow.sent, flow.received), load = busier / capacity_of(end);

    flow.measures[BY_TRAFFIC] = either(flow.sent + flow.received, busier);
    flow.measures[BY_LOAD] = isnan(busier) ? NAN
                             : isnan(load) ? end_real(end, FIELD_UTILIZATION)
                                           : fmin(load, 1);
    flow.measures[BY_WAIT] = fmax(end_rate(end, CTR_XMIT_WAIT), end_rate(end->peer, CTR_XMIT_WAIT));
    return flow;
}

static int compare_flows(gconstpointer a, gconstpointer b, gpointer order)
{
    const struct flow *one = a, *other = b;
    double first = either(one->measures[GPOINTER_TO_INT(order)], -1);
    double second = either(other->measures[GPOINTER_TO_INT(order)], -1);

    return first == second ? end_compare(one->end, other->end) : first > second ? -1 : 1;
}

static void add_row(struct table *table, const struct flow *flow, double time)
{
    table_real(table, time);
    table_real(table, flow->sent);
    table_real(table, flow->received);
    table_real(table, flow->measures[BY_LOAD]);
    table_real(table, end_rate(flow->end, CTR_XMIT_WAIT));
    table_real(table, end_rate(flow->end->peer, CTR_XMIT_WAIT));
    table_end(table, flow->end);
    table_end(table, flow->end->peer);
    table_field(table, end_that_knows(flow->end, FIELD_GBPS), FIELD_GBPS);
}

static unsigned rows_wanted(const struct feed *feed)
{
    if (count >= 0)
        return count ? (unsigned)count : G_MAXUINT;
    if (feed->context.is_archive || !table_is_for_people() || !output_is_terminal())
        return USUAL_COUNT;
    return MAX(output_lines(), OTHER_LINES + 1) - OTHER_LINES;
}

static bool show(struct table *table, const struct feed *feed, enum order order)
{
    g_autoptr(GPtrArray) links = scene_links(&feed->scene);
    g_autoptr(GArray) flows = g_array_sized_new(FALSE, FALSE, sizeof(struct flow), links->len);
    unsigned shown = MIN(rows_wanted(feed), links->len);

    for (unsigned i = 0; i < links->len; i++) {
        struct flow flow = flow_of(links->pdata[i]);

        g_array_append_val(flows, flow);
    }
    g_array_sort_with_data(flows, compare_flows, GINT_TO_POINTER(order));
    for (unsigned i = 0; i < shown; i++)
        add_row(table, &g_array_index(flows, struct flow, i), feed->time);
    table_caption(table, "%s  %u of %u link%s, by %s",
                  cell_of_real(CELL_TIME, feed->time, true).text, shown, links->len,
                  plural(links->len), order_names[order]);
    return table_print(table);
}

static int run(char **operands)
{
    enum order order = chosen_order();
    struct feed *feed =
        feed_open(FIELDS_BYTES, FIELDS_ENDS | FIELDS_METER | FIELD(FIELD_COUNTER + CTR_XMIT_WAIT) |
                                    FIELD(FIELD_LANES) | FIELD(FIELD_LANE_GBPS) |
                                    FIELD(FIELD_GBPS) | FIELD(FIELD_UTILIZATION));
    /* A replay does not pause, so its frames must not overwrite each other. */
    struct table *table =
        table_new(columns, feed->context.is_archive ? TABLE_FRAMES : TABLE_SCREEN);
    struct frames frames = { .feed = feed };

    feed_require(feed, order == BY_WAIT ? FIELD(FIELD_COUNTER + CTR_XMIT_WAIT) : 0, "--sort wait");
    while (frames_next(&frames) && show(table, feed, order))
        continue;
    table_free(table);
    feed_free(feed);
    return EXIT_SUCCESS;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the busiest or most congested links, again and again",
    .detail = "OUT is from the node to its peer. WAIT is ticks spent waiting to send.\n",
    .shared = TAKES_FORMAT | TAKES_SOURCE | TAKES_PACE,
    .options = options,
    .failure = EXIT_UNKNOWN,
    .run = run,
};
