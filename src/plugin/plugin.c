/* OpenSM's event plugin. It runs on several threads, often under OpenSM's locks: it only copies. */
#include <opensm/osm_config.h>

#include <opensm/osm_opensm.h>
#include <opensm/osm_version.h>
#include <stdlib.h>

#include "plugin/courier.h"
#include "plugin/perfmgr.h"

enum {
    TRAP_PORT_CAME = 64,
    TRAP_PORT_LEFT,
    TRAP_GROUP_CAME,
    TRAP_GROUP_LEFT,
    TRAP_LINK_INTEGRITY = 129,
    TRAP_WATCHDOG = 131,
    TRAP_BAD_SWITCH_P_KEY = 259,
};

struct plugin {
    osm_opensm_t *opensm;
    struct outbox *outbox;
    struct courier *courier;
    int64_t sweep_began_at; /* the sweep thread's own */
    uint64_t state;         /* the courier's own */
};

static void name_node(struct message *message, const osm_port_t *port)
{
    if (!port || !port->p_node)
        return;
    message->guid = cl_ntoh64(osm_node_get_node_guid(port->p_node));
    memcpy(message->name, port->p_node->node_desc.description, sizeof(message->name));
    if (!message->port && port->p_physp)
        message->port = osm_physp_get_port_num(port->p_physp);
}

/* OpenSM holds its subnet lock while it reports a notice, as it searches these tables itself. */
static void describe_trap(const osm_subn_t *subnet, ib_mad_notice_attr_t *notice,
                          struct message *message)
{
    const cl_qmap_t *ports = &subnet->port_guid_tbl;
    const cl_map_item_t *item;

    message->number =
        ib_notice_is_generic(notice) ? cl_ntoh16(notice->g_or_v.generic.trap_num) : TRAP_OF_VENDOR;
    if (message->number == TRAP_PORT_CAME || message->number == TRAP_PORT_LEFT) {
        message->guid = cl_ntoh64(notice->data_details.ntc_64_67.gid.unicast.interface_id);
        item = cl_qmap_get(ports, cl_hton64(message->guid));
        name_node(message, item == cl_qmap_end(ports) ? NULL : (const osm_port_t *)item);
        return;
    }
    /* Their issuer is the manager itself, which they are not about. */
    if (message->number == TRAP_GROUP_CAME || message->number == TRAP_GROUP_LEFT)
        return;
    if (message->number >= TRAP_LINK_INTEGRITY && message->number <= TRAP_WATCHDOG)
        message->port = notice->data_details.ntc_129_131.port_num;
    if (message->number == TRAP_BAD_SWITCH_P_KEY)
        message->port = notice->data_details.ntc_259.port_no;
    message->lid = cl_ntoh16(notice->issuer_lid);
    if (message->lid < cl_ptr_vector_get_size(&subnet->port_lid_tbl))
        name_node(message, cl_ptr_vector_get(&subnet->port_lid_tbl, message->lid));
}

/* OpenSM reports few of its changes of state, so the courier looks every second. */
static void watch_state(void *data)
{
    struct plugin *plugin = data;
    struct message message = message_new(MESSAGE_STATE);

    message.number = __atomic_load_n(&plugin->opensm->subn.sm_state, __ATOMIC_RELAXED) & 3U;
    if (message.number != plugin->state)
        outbox_add_notice(plugin->outbox, &message);
    plugin->state = message.number;
}

static void report(void *data, osm_epi_event_id_t event, void *details)
{
    struct plugin *plugin = data;
    struct message message = message_new(MESSAGE_HELLO);

    switch (event) {
#ifdef ENABLE_OSM_PERF_MGR
    case OSM_EVENT_ID_PORT_ERRORS:
        perfmgr_relay_errors(plugin->opensm, details, plugin->outbox);
        return;
    case OSM_EVENT_ID_PORT_DATA_COUNTERS:
        perfmgr_relay_data(plugin->opensm, details, plugin->outbox);
        return;
#endif
    case OSM_EVENT_ID_HEAVY_SWEEP_START:
        plugin->sweep_began_at = message.at;
        return;
    case OSM_EVENT_ID_HEAVY_SWEEP_DONE:
        message.kind = MESSAGE_HEAVY_SWEEP;
        message.number =
            plugin->sweep_began_at ? (uint64_t)(message.at - plugin->sweep_began_at) : 0;
        break;
    case OSM_EVENT_ID_TRAP:
        message.kind = MESSAGE_TRAP;
        describe_trap(&plugin->opensm->subn, details, &message);
        break;
    case OSM_EVENT_ID_SUBNET_UP:
        message.kind = MESSAGE_SUBNET_UP;
        break;
    case OSM_EVENT_ID_UCAST_ROUTING_DONE:
        message.kind = MESSAGE_REROUTE;
        break;
    default:
        return;
    }
    outbox_add_notice(plugin->outbox, &message);
}

static void destroy(void *data)
{
    struct plugin *plugin = data;

    if (plugin->courier)
        courier_stop(plugin->courier);
    if (plugin->outbox)
        outbox_free(plugin->outbox);
    free(plugin);
}

/* With NULL, OpenSM says that the plugin failed, and runs without it. */
static void *create(osm_opensm_t *opensm)
{
    struct plugin *plugin = calloc(1, sizeof(*plugin));

    if (!plugin)
        return NULL;
    plugin->opensm = opensm;
    plugin->outbox = outbox_new();
    plugin->courier = plugin->outbox ? courier_start(plugin->outbox, watch_state, plugin) : NULL;
    if (plugin->courier)
        return plugin;
    destroy(plugin);
    return NULL;
}

__attribute__((visibility("default")))
osm_event_plugin_t osm_event_plugin = { OSM_VERSION, create, destroy, report };
