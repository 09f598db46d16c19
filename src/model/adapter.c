#include "model/adapter.h"

static void local_port_clear(gpointer data)
{
    struct local_port *port = data;

    g_free(port->link_layer);
    g_free(port->netdev);
}

struct adapter *adapter_new(const char *name, const char *directory)
{
    struct adapter *adapter = g_new0(struct adapter, 1);

    adapter->name = g_strdup(name);
    adapter->directory = g_strdup(directory);
    adapter->ports = g_array_new(FALSE, FALSE, sizeof(struct local_port));
    g_array_set_clear_func(adapter->ports, local_port_clear);
    return adapter_ref(adapter);
}

struct adapter *adapter_ref(struct adapter *adapter)
{
    adapter->references++;
    return adapter;
}

void adapter_unref(struct adapter *adapter)
{
    if (--adapter->references)
        return;
    g_array_unref(adapter->ports);
    g_free(adapter->description);
    g_free(adapter->vendor);
    g_free(adapter->board);
    g_free(adapter->revision);
    g_free(adapter->firmware);
    g_free(adapter->model);
    g_free(adapter->directory);
    g_free(adapter->name);
    g_free(adapter);
}

const struct local_port *adapter_port(const struct adapter *adapter, unsigned number)
{
    for (unsigned i = 0; adapter && i < adapter->ports->len; i++)
        if (g_array_index(adapter->ports, struct local_port, i).identity.port_number == number)
            return &g_array_index(adapter->ports, struct local_port, i);
    return NULL;
}

char *local_port_name(const struct local_port *port)
{
    return g_strdup_printf("%s:%u", port->device, port->identity.port_number);
}

bool local_port_is_listed_as(const struct local_port *port, const struct listing *listing)
{
    const struct identity *own = &port->identity;

    return !listing->guid || (listing->number == own->port_number &&
                              (listing->guid == own->port_guid || listing->guid == own->node_guid));
}

bool local_port_equal(const struct local_port *a, const struct local_port *b)
{
    return g_str_equal(a->device, b->device) && a->record == b->record &&
           a->identity.node_guid == b->identity.node_guid &&
           a->identity.port_guid == b->identity.port_guid;
}
