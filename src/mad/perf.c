#include "mad/perf.h"

#include "mad/wire.h"

/* ClassPortInfo's masks. */
enum {
    HAS_ALL_PORTS = 0x100,
    HAS_CASTS = 0x200,
    HAS_WIDE_DATA = HAS_CASTS | 0x400,
    HAS_XMIT_WAIT = 0x1000,
    HAS2_WIDE_ERRORS = 0x2,
};

enum { PORT_SELECT = 1, COUNTER_SELECT = 2 };

static const struct {
    uint16_t id;
    uint8_t select2_byte, select2_size;
} attributes[PERF_ATTRIBUTE_COUNT] = {
    [PERF_NARROW] = { 0x12, 18, 1 },
    [PERF_WIDE] = { 0x1d, 4, 4 },
};

static void begin(struct mad_request *request, uint16_t lid, uint8_t method, uint16_t attribute)
{
    request->to = (struct mad_address){ .lid = lid, .qp = 1 };
    wire_begin(request->packet, UMAD_CLASS_PERF_MGMT, 1, method, attribute);
}

void perf_ask_offer(struct mad_request *request, uint16_t lid)
{
    begin(request, lid, UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO);
}

struct perf_offer perf_read_offer(const uint8_t *packet)
{
    uint64_t mask = packet ? wire_get(packet + WIRE_DATA + 2, 2) : 0;
    uint64_t mask2 = packet ? wire_get(packet + WIRE_DATA + 4, 4) >> 5 : 0;
    counter_set all = COUNTERS_NARROW & ~((mask & HAS_XMIT_WAIT) ? 0 : COUNTER(CTR_XMIT_WAIT));
    counter_set wide = ((mask & HAS_WIDE_DATA) ? COUNTERS_DATA : 0) |
                       ((mask & HAS_CASTS) ? COUNTERS_CASTS : 0) |
                       ((mask2 & HAS2_WIDE_ERRORS) ? all & ~COUNTERS_DATA : 0);

    return (struct perf_offer){ .from = { [PERF_NARROW] = all & ~wide, [PERF_WIDE] = wide },
                                .has_all_ports = mask & HAS_ALL_PORTS };
}

void perf_ask_counters(struct mad_request *request, uint16_t lid, uint8_t port,
                       enum perf_attribute attribute)
{
    begin(request, lid, UMAD_METHOD_GET, attributes[attribute].id);
    request->packet[WIRE_DATA + PORT_SELECT] = port;
}

/* One fixed-size load serves every width: no narrow counter lies in an attribute's last bytes. */
static uint64_t read_narrow(const uint8_t *data, const struct counter_field *field)
{
    unsigned stored_bits = MAX(field->bits, 8U);

    return (wire_get(data + field->byte, 4) >> (32 - stored_bits + field->shift)) &
           (UINT32_MAX >> (32 - field->bits));
}

void perf_read_counters(const struct mad_reply *reply, const struct perf_offer *offer,
                        enum perf_attribute attribute, struct reading *reading)
{
    const uint8_t *data = reply->packet + WIRE_DATA;
    counter_set counters = offer->from[attribute];

    for_each_counter (id, counters)
        reading->raw[id] = attribute == PERF_WIDE ? wire_get(data + counter_rows[id].wide.byte, 8)
                                                  : read_narrow(data, &counter_rows[id].narrow);
    reading->present |= counters;
    if (attribute == PERF_WIDE)
        reading->wide |= counters;
    for (unsigned part = 0; part < PART_COUNT; part++)
        if (counters & part_counters(part))
            reading->answered_at[part] = reply->at;
}

void perf_ask_clear(struct mad_request *request, uint16_t lid, uint8_t port,
                    enum perf_attribute attribute, counter_set counters)
{
    uint8_t *data = request->packet + WIRE_DATA;
    uint32_t select = 0;

    for_each_counter (id, counters) {
        const struct counter_row *row = &counter_rows[id];

        select |= 1U << (attribute == PERF_WIDE ? row->wide : row->narrow).select_bit;
    }
    begin(request, lid, UMAD_METHOD_SET, attributes[attribute].id);
    data[PORT_SELECT] = port;
    wire_put(data + COUNTER_SELECT, 2, select & 0xffff);
    wire_put(data + attributes[attribute].select2_byte, attributes[attribute].select2_size,
             select >> 16);
}

bool perf_is_unsupported(const struct mad_reply *reply)
{
    unsigned code = reply->status & UMAD_STATUS_INVALID_FIELD_MASK;

    return reply->outcome == MAD_REFUSED &&
           (code == UMAD_STATUS_METHOD_NOT_SUPPORTED || code == UMAD_STATUS_ATTR_NOT_SUPPORTED);
}
