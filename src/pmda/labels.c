#include "pmda/labels.h"

/* Names are printable UTF-8 already, which leaves JSON just two characters to escape. */
static void add_text(GString *json, const char *key, const char *text)
{
    if (!text)
        return;
    g_string_append_printf(json, ",\"%s\":\"", key);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(json, '\\');
        g_string_append_c(json, *text);
    }
    g_string_append_c(json, '"');
}

static void add_port(GString *json, const struct ledger *ledger, const struct port *port)
{
    add_text(json, "node_name", ledger_node_name(ledger, port->node));
    g_string_append_printf(json, ",\"port\":%u", port->number);
    if (!port->last_peer)
        return;
    add_text(json, "peer_name", ledger_node_name(ledger, port->last_peer->node));
    g_string_append_printf(json, ",\"peer_port\":%u", port->last_peer->number);
}

int labels_add(const struct ledger *ledger, enum domain domain, unsigned number, pmLabelSet **set)
{
    const void *subject = ledger_subject(ledger, domain, number);
    g_autoptr(GString) json = g_string_new(NULL);

    if (subject && domain == DOMAIN_FABRIC)
        add_port(json, ledger, subject);
    else if (subject && domain == DOMAIN_SWITCH)
        add_text(json, "node_name", ledger_node_name(ledger, subject));
    return json->len ? pmdaAddLabels(set, "{%s}", json->str + 1) : 0;
}
