#include "collect/state.h"

#include "health/history.h"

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

static void put_pairs(GString *text, counter_set counters, const uint64_t *total,
                      const uint64_t *last)
{
    for_each_counter (id, counters) {
        put(text, total[id]);
        put(text, last[id]);
    }
}

/* Their window is a day, so a restart must not empty it. */
static void format_downs(GString *text, const struct track *track)
{
    int64_t to_unix = g_get_real_time() - g_get_monotonic_time();

    g_string_append(text, "downs");
    put_word(text, rules_default().of[track->rule].name);
    for (unsigned i = 0; i < track->length; i++) {
        put(text, (uint64_t)MAX(track->rises[i].from + to_unix, 0));
        put(text, (uint64_t)MAX(track->rises[i].to + to_unix, 0));
        put(text, track->rises[i].count);
    }
    g_string_append_c(text, '\n');
}

/* Ends a line too, and adds those that belong to it. */
static void put_totals(GString *text, const struct port *port)
{
    const struct totals *totals = &port->totals;

    put(text, port->number);
    put(text, totals->known);
    put(text, totals->wide);
    put(text, totals->saturations);
    put_pairs(text, totals->known, totals->total, totals->last);
    if (totals->filed || totals->relayed || totals->word_bytes ||
        (port->up_on && !port->linked_on)) {
        put(text, totals->filed);
        put(text, totals->word_bytes);
        put(text, (uint64_t)port->up_on);
        put(text, totals->relayed);
    }
    g_string_append_c(text, '\n');
    for (unsigned i = 0; port->tracks && i < port->tracks->len; i++) {
        const struct track *track = port->tracks->pdata[i];

        if (track->counter == CTR_LINK_DOWNED && track->length)
            format_downs(text, track);
    }
}

static void format_port(GString *text, const struct port *port)
{
    const struct far_end *far = port->far_end;

    if (port->totals.known) {
        g_string_append(text, "port");
        put(text, port->node->guid);
        put_totals(text, port);
    }
    if (port->parked && port->totals.filed) {
        g_string_append(text, "parked");
        put(text, port->node->guid);
        put(text, port->number);
        put(text, port->parked->known);
        put(text, port->parked->wide);
        put_pairs(text, port->parked->known, port->parked->total, port->parked->last);
        g_string_append_c(text, '\n');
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

    if (device->node->guid) {
        g_string_append(text, "guid");
        put_word(text, device->key);
        put(text, device->node->guid);
        g_string_append_c(text, '\n');
    }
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
    GString *text = g_string_new(STATE_HEADER);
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

char *state_seal_of(const char *text, size_t size)
{
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)size);

    return g_strconcat(STATE_SEAL, sum, "\n", NULL);
}

void state_seal(GString *text)
{
    g_autofree char *seal = state_seal_of(text->str, text->len);

    g_string_append(text, seal);
}
