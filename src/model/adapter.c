#include "model/adapter.h"

struct adapter *adapter_new(const char *name)
{
    struct adapter *adapter = g_new0(struct adapter, 1);

    adapter->name = g_strdup(name);
    adapter->ports = g_array_new(FALSE, FALSE, sizeof(struct local_port));
    return adapter;
}

void adapter_free(struct adapter *adapter)
{
    g_array_unref(adapter->ports);
    g_free(adapter->revision);
    g_free(adapter->firmware);
    g_free(adapter->model);
    g_free(adapter->name);
    g_free(adapter);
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
    return g_str_equal(a->device, b->device) &&
           a->identity.port_number == b->identity.port_number &&
           a->identity.node_guid == b->identity.node_guid &&
           a->identity.port_guid == b->identity.port_guid && a->speaks_mads == b->speaks_mads &&
           a->shares_guid == b->shares_guid;
}
