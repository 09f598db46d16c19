#include "model/counter.h"

#include <string.h>

/* clang-format off */
const struct counter_row counter_rows[COUNTER_COUNT] = {
    /*                                                 byte, shift, bits, select bit */
    { "SymbolErrorCounter",           "ERR_SYM",        {  4, 0, 16,  0 }, {  72, 0, 64, 16 },
      "counters/symbol_error" },
    { "LinkErrorRecoveryCounter",     "LINK_RECOVERS",  {  6, 0,  8,  1 }, {  80, 0, 64, 17 },
      "counters/link_error_recovery" },
    { "LinkDownedCounter",            "LINK_DOWNED",    {  7, 0,  8,  2 }, {  88, 0, 64, 18 },
      "counters/link_downed" },
    { "PortRcvErrors",                "ERR_RCV",        {  8, 0, 16,  3 }, {  96, 0, 64, 19 },
      "counters/port_rcv_errors" },
    { "PortRcvRemotePhysicalErrors",  "ERR_PHYSRCV",    { 10, 0, 16,  4 }, { 104, 0, 64, 20 },
      "counters/port_rcv_remote_physical_errors" },
    { "PortRcvSwitchRelayErrors",     "ERR_SWITCH_REL", { 12, 0, 16,  5 }, { 112, 0, 64, 21 },
      "counters/port_rcv_switch_relay_errors" },
    { "PortXmitDiscards",             "XMT_DISCARDS",   { 14, 0, 16,  6 }, { 120, 0, 64, 22 },
      "counters/port_xmit_discards" },
    { "PortXmitConstraintErrors",     "ERR_XMTCONSTR",  { 16, 0,  8,  7 }, { 128, 0, 64, 23 },
      "counters/port_xmit_constraint_errors" },
    { "PortRcvConstraintErrors",      "ERR_RCVCONSTR",  { 17, 0,  8,  8 }, { 136, 0, 64, 24 },
      "counters/port_rcv_constraint_errors" },
    { "LocalLinkIntegrityErrors",     "ERR_LOCALINTEG", { 19, 4,  4,  9 }, { 144, 0, 64, 25 },
      "counters/local_link_integrity_errors" },
    { "ExcessiveBufferOverrunErrors", "ERR_EXCESS_OVR", { 19, 0,  4, 10 }, { 152, 0, 64, 26 },
      "counters/excessive_buffer_overrun_errors" },
    { "VL15Dropped",                  "VL15_DROPPED",   { 22, 0, 16, 11 }, { 160, 0, 64, 27 },
      "counters/VL15_dropped" },
    { "PortXmitData",                 "XMT_BYTES",      { 24, 0, 32, 12 }, {   8, 0, 64,  0 },
      "counters/port_xmit_data" },
    { "PortRcvData",                  "RCV_BYTES",      { 28, 0, 32, 13 }, {  16, 0, 64,  1 },
      "counters/port_rcv_data" },
    { "PortXmitPkts",                 "XMT_PKTS",       { 32, 0, 32, 14 }, {  24, 0, 64,  2 },
      "counters/port_xmit_packets" },
    { "PortRcvPkts",                  "RCV_PKTS",       { 36, 0, 32, 15 }, {  32, 0, 64,  3 },
      "counters/port_rcv_packets" },
    { "PortXmitWait",                 "",               { 40, 0, 32, 16 }, { 168, 0, 64, 28 },
      "counters/port_xmit_wait" },
    { "PortUnicastXmitPkts",          "",               { 0 },             {  40, 0, 64,  4 },
      "counters/unicast_xmit_packets" },
    { "PortUnicastRcvPkts",           "",               { 0 },             {  48, 0, 64,  5 },
      "counters/unicast_rcv_packets" },
    { "PortMulticastXmitPkts",        "",               { 0 },             {  56, 0, 64,  6 },
      "counters/multicast_xmit_packets" },
    { "PortMulticastRcvPkts",         "",               { 0 },             {  64, 0, 64,  7 },
      "counters/multicast_rcv_packets" },
};
/* clang-format on */

unsigned counter_named(const char *name)
{
    for (unsigned id = 0; name[0] && id < COUNTER_COUNT; id++) {
        const struct counter_row *row = &counter_rows[id];

        if (!strcasecmp(name, row->name) || !strcasecmp(name, row->hiwat_name) ||
            !strcasecmp(name, strchr(row->file, '/') + 1))
            return id;
    }
    return COUNTER_COUNT;
}

struct thresholds thresholds_default(void)
{
    struct thresholds thresholds;

    for (unsigned id = 0; id < HIWAT_COUNT; id++)
        thresholds.hiwat[id] = counter_narrow_max(id) / 2 + 1;
    return thresholds;
}

uint32_t thresholds_get(const struct thresholds *thresholds, unsigned id)
{
    return thresholds->hiwat[id == CTR_XMIT_WAIT ? CTR_XMIT_PACKETS : id];
}
