#include "collect/state.h"

#include <string.h>

#include "health/history.h"
#include "model/text.h"

/* Format 2 only added to it. */
#define HEADER_1 STATE_MAGIC "1\n"

/* Far above any real count, yet too low for a forged number to exhaust memory. */
enum { INSTANCE_NUMBER_MAX = 1 << 22 };

struct cursor {
    const char *at;
    bool failed;
    struct port *port; /* whose totals came last */
};

static bool take_word(struct cursor *cursor, const char *word)
{
    bool found = strncmp(cursor->at, word, strlen(word)) == 0;

    cursor->at += found ? strlen(word) : 0;
    return found;
}

static uint64_t take(struct cursor *cursor, uint64_t max)
{
    uint64_t number = 0;
    char *end;

    if (take_word(cursor, " ") && g_ascii_isxdigit(*cursor->at)) {
        number = g_ascii_strtoull(cursor->at, &end, 16);
        cursor->at = end;
        if (number <= max)
            return number;
    }
    cursor->failed = true;
    return 0;
}

static char *take_name(struct cursor *cursor)
{
    bool has_space = take_word(cursor, " ");
    size_t length = strcspn(cursor->at, " \n");
    char *name = has_space ? g_uri_unescape_segment(cursor->at, cursor->at + length, NULL) : NULL;

    cursor->at += length;
    cursor->failed |= !name;
    return name ? name : g_strdup("");
}

static struct port *take_port(struct cursor *cursor, struct ledger *ledger)
{
    struct node *node = ledger_node(ledger, take(cursor, UINT64_MAX));

    return node_port(node, (uint8_t)take(cursor, UINT8_MAX));
}

static void take_pairs(struct cursor *cursor, counter_set counters, uint64_t *total, uint64_t *last)
{
    for_each_counter (id, counters) {
        total[id] = take(cursor, UINT64_MAX);
        last[id] = take(cursor, UINT64_MAX);
    }
}

static void parse_parked(struct cursor *cursor, struct ledger *ledger)
{
    struct port *port = take_port(cursor, ledger);
    struct parked *parked = port->parked = g_renew(struct parked, port->parked, 1);

    parked->known = (counter_set)take(cursor, COUNTERS_ALL);
    parked->wide = (counter_set)take(cursor, COUNTERS_ALL);
    take_pairs(cursor, parked->known, parked->total, parked->last);
}

static void take_totals(struct cursor *cursor, struct port *port)
{
    struct totals *totals = &port->totals;

    cursor->port = port;
    totals->known = (counter_set)take(cursor, COUNTERS_ALL);
    totals->wide = (counter_set)take(cursor, COUNTERS_ALL);
    totals->saturations = take(cursor, UINT64_MAX);
    take_pairs(cursor, totals->known, totals->total, totals->last);
    memcpy(totals->proven, totals->last + CTR_XMIT_DATA, sizeof(totals->proven));
    if (*cursor->at == ' ') {
        totals->filed = (counter_set)take(cursor, COUNTERS_ALL);
        totals->word_bytes = (uint8_t)take(cursor, UINT8_MAX);
        port->up_on = (int64_t)take(cursor, INT64_MAX);
        totals->relayed = (counter_set)take(cursor, COUNTERS_ALL);
    }
}

static void parse_port(struct cursor *cursor, struct ledger *ledger)
{
    take_totals(cursor, take_port(cursor, ledger));
}

/* A clock that has been set back must not put it in the future. */
static int64_t take_past_time(struct cursor *cursor)
{
    int64_t age = g_get_real_time() - (int64_t)take(cursor, INT64_MAX);

    return g_get_monotonic_time() - MAX(age, 0);
}

static void parse_downs(struct cursor *cursor, struct ledger *ledger)
{
    g_autofree char *name = take_name(cursor);
    enum rule_id rule = rule_named(name);
    struct track *track;

    cursor->failed |= !cursor->port || rule == RULE_COUNT;
    if (cursor->failed)
        return;
    track = history_add_track(cursor->port, rule, CTR_LINK_DOWNED);
    while (*cursor->at == ' ' && track->length < G_N_ELEMENTS(track->rises)) {
        struct rise *rise = &track->rises[track->length++];

        rise->from = take_past_time(cursor);
        rise->to = take_past_time(cursor);
        rise->count = take(cursor, UINT64_MAX);
    }
}

static struct device *take_device(struct cursor *cursor, struct ledger *ledger)
{
    g_autofree char *key = take_name(cursor);

    return ledger_device(ledger, key);
}

static void parse_device(struct cursor *cursor, struct ledger *ledger)
{
    struct node *node = take_device(cursor, ledger)->node;

    take_totals(cursor, node_port(node, (uint8_t)take(cursor, UINT8_MAX)));
}

static void parse_guid(struct cursor *cursor, struct ledger *ledger)
{
    struct node *node = take_device(cursor, ledger)->node;

    node->guid = take(cursor, UINT64_MAX);
}

static void parse_tally(struct cursor *cursor, struct ledger *ledger)
{
    struct device *device = take_device(cursor, ledger);
    struct tally tally = { .port = (unsigned)take(cursor, WHOLE_ADAPTER) };
    g_autofree char *file = NULL;

    tally.total = take(cursor, UINT64_MAX);
    tally.last = take(cursor, UINT64_MAX);
    file = take_name(cursor);
    tally.file = g_intern_string(file);
    *device_tally(device, tally.port, tally.file) = tally;
}

static void parse_hw_name(struct cursor *cursor, struct ledger *ledger)
{
    struct hw_names *names = &ledger->hw_names[take(cursor, HW_SCOPE_COUNT - 1)];
    unsigned number = (unsigned)take(cursor, HW_NUMBERS - 1);
    g_autofree char *leaf = take_name(cursor);
    g_autofree char *file = take_name(cursor);

    cursor->failed |= !hw_names_restore(names, file, leaf, number);
}

static void parse_far_end(struct cursor *cursor, struct ledger *ledger)
{
    struct port *port = take_port(cursor, ledger);
    struct far_end *far = g_renew(struct far_end, port->far_end, 1);

    port->far_end = far;
    far->node_guid = take(cursor, UINT64_MAX);
    far->number = (uint8_t)take(cursor, UINT8_MAX);
    for (unsigned i = 0; i < G_N_ELEMENTS(far->total); i++) {
        far->total[i] = take(cursor, UINT64_MAX);
        far->last[i] = take(cursor, UINT64_MAX);
    }
}

static void parse_cable(struct cursor *cursor, struct ledger *ledger)
{
    struct port *port = take_port(cursor, ledger);

    port->linked_on = (int64_t)take(cursor, INT64_MAX);
    if (!take_word(cursor, " 0 0"))
        port->last_peer = take_port(cursor, ledger);
}

static void parse_node(struct cursor *cursor, struct ledger *ledger)
{
    struct node *node = ledger_node(ledger, take(cursor, UINT64_MAX));
    g_autofree char *name = NULL;

    node->type = (uint8_t)take(cursor, UINT8_MAX);
    name = take_name(cursor);
    g_free(node->name);
    node->name = text_printable(name, strlen(name));
}

static void parse_instance(struct cursor *cursor, struct ledger *ledger)
{
    enum domain domain = (enum domain)take(cursor, DOMAIN_COUNT - 1);
    int number = (int)take(cursor, INSTANCE_NUMBER_MAX);
    g_autofree char *name = take_name(cursor);

    if (!name[0] || domain_is_fixed(domain) ||
        !ledger_restore_instance(ledger, domain, name, number))
        cursor->failed = true;
}

static bool parse_lines(struct ledger *ledger, const char *text, const char *end)
{
    static const struct {
        const char *word;
        void (*parse)(struct cursor *cursor, struct ledger *ledger);
    } lines[] = {
        { "port", parse_port },     { "cable", parse_cable }, { "instance", parse_instance },
        { "node", parse_node },     { "far", parse_far_end }, { "device", parse_device },
        { "tally", parse_tally },   { "hw", parse_hw_name },  { "guid", parse_guid },
        { "parked", parse_parked }, { "downs", parse_downs },
    };
    struct cursor cursor = { .at = text };

    while (cursor.at < end && !cursor.failed) {
        unsigned kind = 0;

        while (kind < G_N_ELEMENTS(lines) && !take_word(&cursor, lines[kind].word))
            kind++;
        if (kind < G_N_ELEMENTS(lines))
            lines[kind].parse(&cursor, ledger);
        if (!take_word(&cursor, "\n"))
            cursor.failed = true;
    }
    return !cursor.failed;
}

const char *state_parse(struct ledger *ledger, const char *text, size_t size)
{
    const char *end = g_strrstr(text, "\n" STATE_SEAL);
    g_autofree char *seal = NULL;
    struct ledger *trial;
    bool valid;

    if (!g_str_has_prefix(text, STATE_MAGIC) || strlen(text) != size)
        return "it is not a state file";
    if (!g_str_has_prefix(text, STATE_HEADER) && !g_str_has_prefix(text, HEADER_1))
        return "its format version is not one that this release knows";
    seal = end ? state_seal_of(text, (size_t)(++end - text)) : NULL;
    if (!seal || strcmp(seal, end) != 0)
        return "it is cut short, or its checksum is wrong";
    trial = ledger_new(&ledger->thresholds);
    valid = parse_lines(trial, text + strlen(STATE_HEADER), end);
    ledger_free(trial);
    if (!valid)
        return "it has a malformed line";
    parse_lines(ledger, text + strlen(STATE_HEADER), end);
    return NULL;
}
