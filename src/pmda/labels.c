#include "pmda/labels.h"

#include "model/text.h"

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

/* The kernel takes almost any bytes for a device's name. */
static void add_device(GString *json, const char *name)
{
    g_autofree char *text = text_printable(name, G_MAXINT);

    add_text(json, "device", text);
}

static void add_cable(GString *json, const struct ledger *ledger, const char *node_name,
                      const struct port *port, const struct port *peer)
{
    add_text(json, "node_name", node_name);
    g_string_append_printf(json, ",\"port\":%u", port->number);
    if (!peer)
        return;
    add_text(json, "peer_name", ledger_node_name(ledger, peer->node));
    g_string_append_printf(json, ",\"peer_port\":%u", peer->number);
}

static void add_fabric_port(GString *json, const struct ledger *ledger, const struct port *port)
{
    add_cable(json, ledger, ledger_node_name(ledger, port->node), port, port->last_peer);
}

static void add_monitored_port(GString *json, const struct ledger *ledger,
                               const struct watch *watch)
{
    const struct port *port = watch->port;
    const struct local_port *local = port_as_local(port);

    if (!port)
        return;
    if (local)
        add_device(json, local->device);
    add_text(json, "link_layer", !local || local->is_infiniband ? "InfiniBand" : local->link_layer);
    add_cable(json, ledger, ledger_port_node_name(ledger, port), port,
              port->last_peer ? port->last_peer : watch->last_peer);
}

/* The name map knows an adapter by the node of its ports. */
static void add_adapter(GString *json, const struct ledger *ledger, const struct adapter *adapter)
{
    const struct port *port =
        adapter->ports->len ? g_array_index(adapter->ports, struct local_port, 0).record : NULL;

    add_device(json, adapter->name);
    add_text(json, "node_name", port ? ledger_port_node_name(ledger, port) : adapter->description);
}

int labels_add(const struct ledger *ledger, enum domain domain, unsigned number, pmLabelSet **set)
{
    const void *subject = ledger_subject(ledger, domain, number);
    g_autoptr(GString) json = g_string_new(NULL);

    if (!subject)
        return 0;
    if (domain == DOMAIN_ADAPTER)
        add_adapter(json, ledger, subject);
    else if (domain == DOMAIN_PORT)
        add_monitored_port(json, ledger, subject);
    else if (domain == DOMAIN_SWITCH)
        add_text(json, "node_name", ledger_node_name(ledger, subject));
    else if (domain == DOMAIN_FABRIC)
        add_fabric_port(json, ledger, subject);
    return json->len ? pmdaAddLabels(set, "{%s}", json->str + 1) : 0;
}
