#include "collect/enrol.h"

#include "host/sysfs.h"

static struct local_port *port_at(const struct adapter *adapter, unsigned index)
{
    return &g_array_index(adapter->ports, struct local_port, index);
}

static void add_guid(GHashTable *guids, const uint64_t *guid)
{
    if (*guid)
        g_hash_table_add(guids, (gpointer)guid);
}

/* A multi-plane adapter is two devices with one GUID. The main one cannot host a manager. */
static GHashTable *guids_with_planes(const GPtrArray *adapters)
{
    GHashTable *guids = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (unsigned i = 0; i < adapters->len; i++) {
        const struct adapter *adapter = adapters->pdata[i];

        for (unsigned j = 0; j < adapter->ports->len; j++)
            if (port_at(adapter, j)->has_planes) {
                add_guid(guids, &port_at(adapter, j)->identity.port_guid);
                add_guid(guids, &adapter->node_guid);
            }
    }
    return guids;
}

static bool is_plane_device(const struct adapter *adapter, GHashTable *planed)
{
    bool shares_guid = g_hash_table_contains(planed, &adapter->node_guid);

    for (unsigned i = 0; i < adapter->ports->len; i++) {
        const struct local_port *port = port_at(adapter, i);

        if (port->has_planes || !port->is_infiniband)
            return false;
        shares_guid |= g_hash_table_contains(planed, &port->identity.port_guid);
    }
    return shares_guid;
}

/* Only a GUID that is the adapter's alone can stand for its totals. `taken` has those so far. */
static void enrol(struct ledger *ledger, struct adapter *adapter, bool is_plane, GHashTable *taken)
{
    bool may_speak = adapter->type && adapter->node_guid && !is_plane && !sysfs_is_capture();
    bool owns_guid = !g_hash_table_contains(taken, &adapter->node_guid);

    adapter->record->adapter = adapter;
    for (unsigned i = 0; i < adapter->ports->len; i++) {
        struct local_port *port = port_at(adapter, i);
        struct node *node = adapter->record->node;

        port->is_plane = is_plane;
        port->speaks_mads = may_speak && port->is_infiniband;
        if (port->speaks_mads && owns_guid) {
            node = ledger_node(ledger, adapter->node_guid);
            add_guid(taken, &adapter->node_guid);
        }
        port->record = node_port(node, port->identity.port_number);
        port->record->guid = port->identity.port_guid;
        if (!port->record->files)
            port->record->files = g_new0(struct port_files, 1);
        port->record->files->device = adapter->record;
    }
    device_set_guid(adapter->record, adapter->node_guid);
}

void enrol_adapters(struct ledger *ledger, const GPtrArray *adapters)
{
    g_autoptr(GHashTable) planed = guids_with_planes(adapters);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (unsigned i = 0; i < adapters->len; i++)
        enrol(ledger, adapters->pdata[i], is_plane_device(adapters->pdata[i], planed), taken);
}
