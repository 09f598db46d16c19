#include "collect/state.h"

#include <string.h>

#include "model/text.h"

#define MAGIC "pmdaib-state "
#define HEADER MAGIC "2\n"
/* Format 2 only added to it. */
#define HEADER_1 MAGIC "1\n"
#define SEAL "sha256 "

/* Far above any real count, yet too low for a forged number to exhaust memory. */
enum { INSTANCE_NUMBER_MAX = 1 << 22 };

static void put(GString *text, uint64_t number)
{
    char digits[sizeof(" ffffffffffffffff")], *end = digits + sizeof(digits), *at = end;

    /* By hand, since a large fabric has millions of these and the ledger is locked meanwhile. */
    do
        *--at = "0123456789abcdef"[number % 16];
    while (number /= 16);
    *--at = ' ';
    g_string_append_len(text, at, end - at);
}

static void put_word(GString *text, const char *word)
{
    g_string_append_c(text, ' ');
    g_string_append_uri_escaped(text, word, ":/", FALSE);
}

/* Ends a line. */
static void put_name(GString *text, const char *name)
{
    put_word(text, name);
    g_string_append_c(text, '\n');
}

/* Ends a line too. */
static void put_totals(GString *text, const struct port *port)
{
    const struct totals *totals = &port->totals;

    put(text, port->number);
    put(text, totals->known);
    put(text, totals->wide);
    put(text, totals->saturations);
    for_each_counter (id, totals->known) {
        put(text, totals->total[id]);
        put(text, totals->last[id]);
    }
    if (totals->filed || totals->word_bytes || (port->up_on && !port->linked_on)) {
        put(text, totals->filed);
        put(text, totals->word_bytes);
        put(text, (uint64_t)port->up_on);
    }
    g_string_append_c(text, '\n');
}

static void format_port(GString *text, const struct port *port)
{
    const struct far_end *far = port->far_end;

    if (port->totals.known) {
        g_string_append(text, "port");
        put(text, port->node->guid);
        put_totals(text, port);
    }
    if (port->linked_on) {
        g_string_append(text, "cable");
        put(text, port->node->guid);
        put(text, port->number);
        put(text, (uint64_t)port->linked_on);
        put(text, port->last_peer ? port->last_peer->node->guid : 0);
        put(text, port->last_peer ? port->last_peer->number : 0);
        g_string_append_c(text, '\n');
    }
    if (far) {
        g_string_append(text, "far");
        put(text, port->node->guid);
        put(text, port->number);
        put(text, far->node_guid);
        put(text, far->number);
        for (unsigned i = 0; i < G_N_ELEMENTS(far->total); i++) {
            put(text, far->total[i]);
            put(text, far->last[i]);
        }
        g_string_append_c(text, '\n');
    }
}

/* Labels are recorded once, often before the first discovery has ended. */
static void format_node(GString *text, const struct node *node)
{
    if (node->name && node_has_fabric_port(node)) {
        g_string_append(text, "node");
        put(text, node->guid);
        put(text, node->type);
        put_name(text, node->name);
    }
    for (unsigned number = 0; number < node->ports->len; number++)
        if (node->ports->pdata[number])
            format_port(text, node->ports->pdata[number]);
}

static void format_instances(GString *text, const struct ledger *ledger, enum domain domain)
{
    for (unsigned number = 0; number < ledger_instance_limit(ledger, domain); number++) {
        const struct instance *instance = ledger->instances[domain].by_number->pdata[number];

        if (instance) {
            g_string_append(text, "instance");
            put(text, domain);
            put(text, number);
            put_name(text, instance->name);
        }
    }
}

static void format_device(GString *text, const struct device *device)
{
    GHashTableIter tallies;
    gpointer key;

    for (unsigned number = 0; number < device->node->ports->len; number++) {
        const struct port *port = node_find_port(device->node, number);

        if (port && port->totals.known) {
            g_string_append(text, "device");
            put_word(text, device->key);
            put_totals(text, port);
        }
    }
    g_hash_table_iter_init(&tallies, device->tallies);
    while (g_hash_table_iter_next(&tallies, &key, NULL)) {
        const struct tally *tally = key;

        if (!tally->total || tally_is_gauge(tally->file))
            continue;
        g_string_append(text, "tally");
        put_word(text, device->key);
        put(text, tally->port);
        put(text, tally->total);
        put(text, tally->last);
        put_name(text, tally->file);
    }
}

static void format_hw_names(GString *text, const struct ledger *ledger, enum hw_scope scope)
{
    GHashTableIter names;
    gpointer value;

    g_hash_table_iter_init(&names, ledger->hw_names[scope].by_file);
    while (g_hash_table_iter_next(&names, NULL, &value)) {
        const struct hw_name *name = value;

        g_string_append(text, "hw");
        put(text, scope);
        put(text, name->number);
        put_word(text, name->leaf);
        put_name(text, name->file);
    }
}

GString *state_format(const struct ledger *ledger)
{
    GString *text = g_string_new(HEADER);
    GHashTableIter nodes, devices;
    gpointer value;

    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++)
        if (!domain_is_fixed(domain))
            format_instances(text, ledger, domain);
    g_hash_table_iter_init(&nodes, ledger->nodes);
    while (g_hash_table_iter_next(&nodes, NULL, &value))
        format_node(text, value);
    g_hash_table_iter_init(&devices, ledger->devices);
    while (g_hash_table_iter_next(&devices, NULL, &value))
        format_device(text, value);
    for (unsigned scope = 0; scope < HW_SCOPE_COUNT; scope++)
        format_hw_names(text, ledger, scope);
    return text;
}

static char *seal_of(const char *text, size_t size)
{
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)size);

    return g_strconcat(SEAL, sum, "\n", NULL);
}

void state_seal(GString *text)
{
    g_autofree char *seal = seal_of(text->str, text->len);

    g_string_append(text, seal);
}

struct cursor {
    const char *at;
    bool failed;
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

static void take_totals(struct cursor *cursor, struct port *port)
{
    struct totals *totals = &port->totals;

    totals->known = (counter_set)take(cursor, COUNTERS_ALL);
    totals->wide = (counter_set)take(cursor, COUNTERS_ALL);
    totals->saturations = take(cursor, UINT64_MAX);
    for_each_counter (id, totals->known) {
        totals->total[id] = take(cursor, UINT64_MAX);
        totals->last[id] = take(cursor, UINT64_MAX);
    }
    memcpy(totals->proven, totals->last + CTR_XMIT_DATA, sizeof(totals->proven));
    if (*cursor->at == ' ') {
        totals->filed = (counter_set)take(cursor, COUNTERS_ALL);
        totals->word_bytes = (uint8_t)take(cursor, UINT8_MAX);
        port->up_on = (int64_t)take(cursor, INT64_MAX);
    }
}

static void parse_port(struct cursor *cursor, struct ledger *ledger)
{
    take_totals(cursor, take_port(cursor, ledger));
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
        { "port", parse_port },   { "cable", parse_cable }, { "instance", parse_instance },
        { "node", parse_node },   { "far", parse_far_end }, { "device", parse_device },
        { "tally", parse_tally }, { "hw", parse_hw_name },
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
    const char *end = g_strrstr(text, "\n" SEAL);
    g_autofree char *seal = NULL;
    struct ledger *trial;
    bool valid;

    if (!g_str_has_prefix(text, MAGIC) || strlen(text) != size)
        return "it is not a state file";
    if (!g_str_has_prefix(text, HEADER) && !g_str_has_prefix(text, HEADER_1))
        return "its format version is not one that this release knows";
    seal = end ? seal_of(text, (size_t)(++end - text)) : NULL;
    if (!seal || strcmp(seal, end) != 0)
        return "it is cut short, or its checksum is wrong";
    trial = ledger_new(&ledger->thresholds);
    valid = parse_lines(trial, text + strlen(HEADER), end);
    ledger_free(trial);
    if (!valid)
        return "it has a malformed line";
    parse_lines(ledger, text + strlen(HEADER), end);
    return NULL;
}
