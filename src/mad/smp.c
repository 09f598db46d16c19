#include "mad/smp.h"

#include <infiniband/mad.h>

#include "mad/wire.h"

/* PortInfo's masks. */
enum { HAS_EXTENDED_SPEEDS = 0x4000, HAS_MASK2 = 0x8000, HAS2_XDR = 0x800 | 0x1000 };

enum { PERMISSIVE_LID = 0xffff, VENDOR_MELLANOX = 0x2c9 };

/* libibmad has no field for the second byte of a path, nor, before version 49, for XDR. */
enum { FIRST_HOP = 129, SPEED_EXT2_BYTE = 56, SPEED_EXT2_SHIFT = 5 };

void smp_ask(struct mad_request *request, const struct smp_route *route,
             enum smp_attribute attribute, uint8_t port)
{
    uint8_t *packet = request->packet;

    request->to = (struct mad_address){ .lid = route->lid ? route->lid : PERMISSIVE_LID };
    wire_begin(packet, route->lid ? UMAD_CLASS_SUBN_LID_ROUTED : UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1,
               UMAD_METHOD_GET, attribute);
    wire_put(packet + WIRE_MODIFIER, 4, port);
    mad_set_field64(packet, 0, IB_MAD_MKEY_F, route->m_key);
    if (route->lid)
        return;
    mad_set_field(packet, 0, IB_DRSMP_DRSLID_F, PERMISSIVE_LID);
    mad_set_field(packet, 0, IB_DRSMP_DRDLID_F, PERMISSIVE_LID);
    mad_set_field(packet, 0, IB_DRSMP_HOPCNT_F, route->exit_port ? 1 : 0);
    packet[FIRST_HOP] = route->exit_port;
}

const uint8_t *smp_data(const struct mad_reply *reply)
{
    return reply->packet + WIRE_DATA;
}

static uint32_t field(const uint8_t *data, enum MAD_FIELDS name)
{
    return mad_get_field((void *)data, 0, name);
}

static uint64_t field64(const uint8_t *data, enum MAD_FIELDS name)
{
    return mad_get_field64((void *)data, 0, name);
}

struct identity smp_read_identity(const uint8_t *node_info)
{
    return (struct identity){
        .node_guid = field64(node_info, IB_NODE_GUID_F),
        .port_guid = field64(node_info, IB_NODE_PORT_GUID_F),
        .vendor = field(node_info, IB_NODE_VENDORID_F),
        .type = (uint8_t)field(node_info, IB_NODE_TYPE_F),
        .port_count = (uint8_t)field(node_info, IB_NODE_NPORTS_F),
        .port_number = (uint8_t)field(node_info, IB_NODE_LOCAL_PORT_F),
    };
}

static uint8_t read_lanes(const uint8_t *port_info)
{
    static const uint8_t lanes[] = { [1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2 };
    uint32_t code = field(port_info, IB_PORT_LINK_WIDTH_ACTIVE_F);

    return code < G_N_ELEMENTS(lanes) ? lanes[code] : 0;
}

static uint8_t read_speed(const uint8_t *port_info, const struct link *masks)
{
    static const uint8_t basic[16] = { [1] = SPEED_SDR, [2] = SPEED_DDR, [4] = SPEED_QDR };
    static const uint8_t extended[16] = {
        [1] = SPEED_FDR, [2] = SPEED_EDR, [4] = SPEED_HDR, [8] = SPEED_NDR
    };
    unsigned code2 = (port_info[SPEED_EXT2_BYTE] >> SPEED_EXT2_SHIFT) & 3U;
    uint32_t code = field(port_info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);

    if (code2 && (masks->capabilities2 & HAS2_XDR) == HAS2_XDR)
        return code2 == 1 ? SPEED_XDR : SPEED_UNKNOWN;
    if (code && (masks->capabilities & HAS_EXTENDED_SPEEDS))
        return extended[code];
    return basic[field(port_info, IB_PORT_LINK_SPEED_ACTIVE_F)];
}

struct link smp_read_link(const uint8_t *port_info, const struct link *base)
{
    struct link link = { 0 };

    if (base) {
        link = *base;
    } else {
        link.gid_prefix = field64(port_info, IB_PORT_GID_PREFIX_F);
        link.capabilities = field(port_info, IB_PORT_CAPMASK_F);
        if (link.capabilities & HAS_MASK2)
            link.capabilities2 = (uint16_t)field(port_info, IB_PORT_CAPMASK2_F);
        link.lid = lid_if_unicast(field(port_info, IB_PORT_LID_F));
        link.sm_lid = lid_if_unicast(field(port_info, IB_PORT_SMLID_F));
        link.sm_sl = (uint8_t)field(port_info, IB_PORT_SMSL_F);
    }
    link.state = (uint8_t)field(port_info, IB_PORT_STATE_F);
    link.physical_state = (uint8_t)field(port_info, IB_PORT_PHYS_STATE_F);
    link.lanes = read_lanes(port_info);
    link.speed = read_speed(port_info, &link);
    return link;
}

bool smp_may_be_fdr10(const struct link *link, uint32_t vendor)
{
    return vendor == VENDOR_MELLANOX && link_is_up(link) && link->speed == SPEED_QDR;
}

bool smp_read_is_fdr10(const uint8_t *vendor_port_info)
{
    return field(vendor_port_info, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1;
}
