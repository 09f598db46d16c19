/* OpenSM's event plugin. It is called on several threads, often under OpenSM's locks: it only
 * copies. */
#include <opensm/osm_config.h>

#include <opensm/osm_opensm.h>
#include <opensm/osm_version.h>
#include <stdlib.h>

#include "plugin/courier.h"

enum {
    TRAP_PORT_CAME = 64,
    TRAP_PORT_LEFT,
    TRAP_LINK_INTEGRITY = 129,
    TRAP_WATCHDOG = 131,
    TRAP_BAD_SWITCH_P_KEY = 259,
};

struct plugin {
    osm_opensm_t *opensm;
    struct outbox *outbox;
    struct courier *courier;
    int64_t sweep_began_at; /* the sweep thread's own */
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
    if (message->number >= TRAP_LINK_INTEGRITY && message->number <= TRAP_WATCHDOG)
        message->port = notice->data_details.ntc_129_131.port_num;
    if (message->number == TRAP_BAD_SWITCH_P_KEY)
        message->port = notice->data_details.ntc_259.port_no;
    message->lid = cl_ntoh16(notice->issuer_lid);
    if (message->lid < cl_ptr_vector_get_size(&subnet->port_lid_tbl))
        name_node(message, cl_ptr_vector_get(&subnet->port_lid_tbl, message->lid));
}

static void add_counters(const struct plugin *plugin, struct message *message,
                         const osm_epi_port_id_t *port, enum counter_id first,
                         const uint64_t *rises, unsigned count)
{
    message->kind = MESSAGE_COUNTERS;
    message->guid = port->node_guid;
    message->port = port->port_num;
#ifdef ENABLE_OSM_PERF_MGR
    message->number = plugin->opensm->subn.opt.perfmgr_sweep_time_s;
#endif
    message->present |= (COUNTER(count) - 1) << first;
    memcpy(&message->counters[first], rises, count * sizeof(*rises));
    if (message->guid)
        outbox_add_counters(plugin->outbox, message);
}

static void add_errors(const struct plugin *plugin, struct message *message,
                       const osm_epi_pe_event_t *event)
{
    const uint64_t rises[ERROR_COUNT] = {
        event->symbol_err_cnt, event->link_err_recover,    event->link_downed,
        event->rcv_err,        event->rcv_rem_phys_err,    event->rcv_switch_relay_err,
        event->xmit_discards,  event->xmit_constraint_err, event->rcv_constraint_err,
        event->link_integrity, event->buffer_overrun,      event->vl15_dropped,
    };

    message->present = COUNTER(CTR_XMIT_WAIT);
    message->counters[CTR_XMIT_WAIT] = event->xmit_wait;
    add_counters(plugin, message, &event->port_id, CTR_SYMBOL_ERRORS, rises, ERROR_COUNT);
}

/* Its unicast and multicast fields may be uninitialised, and nothing says when. */
static void add_data(const struct plugin *plugin, struct message *message,
                     const osm_epi_dc_event_t *event)
{
    const uint64_t rises[] = { event->xmit_data, event->rcv_data, event->xmit_pkts,
                               event->rcv_pkts };

    add_counters(plugin, message, &event->port_id, CTR_XMIT_DATA, rises,
                 sizeof(rises) / sizeof(*rises));
}

static void report(void *data, osm_epi_event_id_t event, void *details)
{
    struct plugin *plugin = data;
    struct message message = { .magic = MESSAGE_MAGIC, .at = monotonic_microseconds() };

    switch (event) {
    case OSM_EVENT_ID_PORT_ERRORS:
        add_errors(plugin, &message, details);
        return;
    case OSM_EVENT_ID_PORT_DATA_COUNTERS:
        add_data(plugin, &message, details);
        return;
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
    case OSM_EVENT_ID_STATE_CHANGE:
        message.kind = MESSAGE_STATE;
        message.number = plugin->opensm->subn.sm_state & 3U;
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
    plugin->courier = plugin->outbox ? courier_start(plugin->outbox) : NULL;
    if (plugin->courier)
        return plugin;
    destroy(plugin);
    return NULL;
}

__attribute__((visibility("default")))
osm_event_plugin_t osm_event_plugin = { OSM_VERSION, create, destroy, report };
