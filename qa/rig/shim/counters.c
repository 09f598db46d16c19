#include "counters.h"

#include <infiniband/mad.h>
#include <stdbool.h>
#include <string.h>

enum { ERRORS = 12, XMIT_WAIT = 16, UNSUPPORTED_ATTRIBUTE = 0xc, ALL_PORTS = 0xff };

/* libibmad's fields, so that the rig does not share a mistake in the agent's own offsets. */
#define FIELDS(name, bits)                                                                         \
    {                                                                                              \
        IB_PC_##name##_F, IB_PC_EXT_##name##_F, bits                                               \
    }

static const struct {
    enum MAD_FIELDS narrow, wide;
    unsigned bits;
} fields[RIG_COUNTERS] = {
    FIELDS(ERR_SYM, 16),       FIELDS(LINK_RECOVERS, 8),  FIELDS(LINK_DOWNED, 8),
    FIELDS(ERR_RCV, 16),       FIELDS(ERR_PHYSRCV, 16),   FIELDS(ERR_SWITCH_REL, 16),
    FIELDS(XMT_DISCARDS, 16),  FIELDS(ERR_XMTCONSTR, 8),  FIELDS(ERR_RCVCONSTR, 8),
    FIELDS(ERR_LOCALINTEG, 4), FIELDS(ERR_EXCESS_OVR, 4), FIELDS(VL15_DROPPED, 16),
    FIELDS(XMT_BYTES, 32),     FIELDS(RCV_BYTES, 32),     FIELDS(XMT_PKTS, 32),
    FIELDS(RCV_PKTS, 32),      FIELDS(XMT_WAIT, 32),
};

static void amend_class_port_info(uint32_t traits, uint8_t *data)
{
    uint32_t mask = mad_get_field(data, 0, IB_CPI_CAPMASK_F);

    if (traits & RIG_NARROW_ONLY)
        mask &= ~0x600U;
    if (traits & RIG_NO_ALL_PORTS)
        mask &= ~0x100U;
    if (traits & RIG_NO_WAIT)
        mask &= ~0x1000U;
    mad_set_field(data, 0, IB_CPI_CAPMASK_F, mask);
    mad_set_field(data, 0, IB_CPI_CAPMASK2_F, (traits & RIG_WIDE_ERRORS) ? 0x2 : 0);
}

static bool is_selected(uint8_t *asked, bool wide, unsigned id)
{
    uint32_t select = mad_get_field(asked, 0, IB_PC_COUNTER_SELECT_F);
    uint32_t select2 =
        mad_get_field(asked, 0, wide ? IB_PC_EXT_COUNTER_SELECT2_F : IB_PC_COUNTER_SELECT2_F);

    if (id == XMIT_WAIT)
        return select2 & (wide ? 1U << ERRORS : 1);
    if (!wide)
        return select & (1U << id);
    return id < ERRORS ? select2 & (1U << id) : select & (1U << (id - ERRORS));
}

static void add_counts(struct rig_port *port, uint8_t *asked, bool clears, bool wide, uint8_t *data,
                       int64_t now_ns)
{
    double seconds = now_ns > port->since_ns ? (double)(now_ns - port->since_ns) / 1e9 : 0;

    for (unsigned id = 0; id < RIG_COUNTERS; id++) {
        uint64_t count = port->banked[id] + (uint64_t)(port->per_second[id] * seconds);
        uint64_t max = (1ULL << fields[id].bits) - 1;

        if (clears && is_selected(asked, wide, id))
            port->cleared[wide][id] = count;
        if (count <= port->cleared[wide][id])
            continue;
        count -= port->cleared[wide][id];
        if (wide) {
            mad_set_field64(data, 0, fields[id].wide,
                            count + mad_get_field64(data, 0, fields[id].wide));
        } else {
            count += mad_get_field(data, 0, fields[id].narrow);
            mad_set_field(data, 0, fields[id].narrow, (uint32_t)(count < max ? count : max));
        }
    }
}

bool counters_ignore_set(const struct rig_node *node, const uint8_t *request)
{
    return (node->traits & RIG_IGNORES_SET) ||
           ((node->traits & RIG_IGNORES_WIDE_SET) &&
            mad_get_field((void *)request, 0, IB_MAD_ATTRID_F) == IB_GSI_PORT_COUNTERS_EXT);
}

void counters_amend(struct rig_control *control, const struct rig_node *node,
                    const uint8_t *request, uint8_t *reply, int64_t now_ns)
{
    uint8_t *asked = (uint8_t *)request + IB_PC_DATA_OFFS, *data = reply + IB_PC_DATA_OFFS;
    uint32_t attribute, port;
    bool wide, clears;

    if (!node->traits && !node->first_port)
        return;
    attribute = mad_get_field(reply, 0, IB_MAD_ATTRID_F);
    port = mad_get_field(asked, 0, IB_PC_PORT_SELECT_F);
    wide = attribute == IB_GSI_PORT_COUNTERS_EXT;
    clears = request[3] == IB_MAD_METHOD_SET && !counters_ignore_set(node, request);
    if (attribute == CLASS_PORT_INFO)
        amend_class_port_info(node->traits, data);
    else if (wide &&
             (node->traits & (port ? RIG_NARROW_ONLY : RIG_NARROW_ONLY | RIG_NARROW_PORT_0)))
        mad_set_field(reply, 0, IB_MAD_STATUS_F, UNSUPPORTED_ATTRIBUTE);
    else if ((wide || attribute == IB_GSI_PORT_COUNTERS) && node->first_port &&
             !mad_get_field(reply, 0, IB_MAD_STATUS_F))
        for (uint32_t number = 0; number <= node->port_count; number++)
            if (number == port || port == ALL_PORTS)
                add_counts(&control->ports[node->first_port + number], asked, clears, wide, data,
                           now_ns);
}
