/* port.* and fabric.port.*, apart from the counters: address, link, load and neighbour. */
#include "metrics/rows.h"
#include "model/text.h"

/* The port, if the facets that the metric needs of it are fresh. */
static const struct port *port_of(const struct metric *metric, const void *subject,
                                  const struct view *view)
{
    const struct port *port = subject_port(metric->domain, subject);

    return port && port_is_fresh(port, metric->needs & NEED_OWN, view_horizon(view, metric)) ? port
                                                                                             : NULL;
}

static const struct link *link_of(const struct metric *metric, const void *subject,
                                  const struct view *view)
{
    const struct port *port = port_of(metric, subject, view);

    return port ? &port->link : NULL;
}

static const struct port *peer_of(const struct metric *metric, const void *subject,
                                  const struct view *view)
{
    const struct port *port = port_of(metric, subject, view);

    if (!port)
        return NULL;
    return metric->domain == DOMAIN_FABRIC ? port->peer : port_current_peer(port, &view->ports);
}

static bool read_guid(const struct metric *metric, const void *subject, struct view *view,
                      pmAtomValue *value)
{
    const struct port *port = port_of(metric, subject, view);

    return port && metric_give_guid(metric, port->guid, view, value);
}

static bool read_gid_prefix(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link->gid_prefix, value);
}

static bool read_lid(const struct metric *metric, const void *subject, struct view *view,
                     pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link->lid, value);
}

static bool read_state(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);
    const struct link *link =
        port ? subject_link(metric->domain, port, view_horizon(view, metric)) : NULL;

    return link && metric_give_text(link_state_name(link), value);
}

static bool read_physical_state(const struct metric *metric, const void *subject, struct view *view,
                                pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_text(link_physical_state_name(link), value);
}

static bool read_rate(const struct metric *metric, const void *subject, struct view *view,
                      pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link_gbps(link), value);
}

static bool read_speed(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    if (!link || link_lane_gbps(link) <= 0)
        return false;
    g_string_printf(view->text, "%.1f Gbps", link_lane_gbps(link));
    return metric_give_text(view->text->str, value);
}

static bool read_width(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link_lanes(link), value);
}

static bool read_capabilities(const struct metric *metric, const void *subject, struct view *view,
                              pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    if (!link || !link->capabilities)
        return false;
    link_capability_names(link, view->text);
    return metric_give_text(view->text->str, value);
}

static bool read_capability_mask(const struct metric *metric, const void *subject,
                                 struct view *view, pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link->capabilities, value);
}

static bool read_sm_lid(const struct metric *metric, const void *subject, struct view *view,
                        pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link->sm_lid, value);
}

static bool read_lmc(const struct metric *metric, const void *subject, struct view *view,
                     pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && link->lid && metric_give_number(metric, link->lmc, value);
}

static bool read_max_mtu(const struct metric *metric, const void *subject, struct view *view,
                         pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && metric_give_nonzero(metric, link_mtu_bytes(link->mtu_cap), value);
}

static bool read_active_mtu(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    const struct link *link = link_of(metric, subject, view);

    return link && link->state > STATE_INITIALIZING &&
           metric_give_nonzero(metric, link_mtu_bytes(MIN(link->mtu_cap, link->neighbour_mtu)),
                               value);
}

/* The port, if it has just given all the counters that it has. */
static const struct port *counted_port_of(const struct metric *metric, const void *subject,
                                          const struct view *view)
{
    const struct port *port = subject_port(metric->domain, subject);

    if (port && port->totals.filed)
        return port_fresh_counters(port, view_horizon(view, metric)) ? port : NULL;
    return port_of(metric, subject, view);
}

static bool read_saturated(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *port = counted_port_of(metric, subject, view);
    counter_set stuck =
        port ? port->totals.saturated & port_fresh_counters(port, view_horizon(view, metric)) : 0;

    return port && metric_give_number(metric, (unsigned)__builtin_popcount(stuck), value);
}

static bool read_saturations(const struct metric *metric, const void *subject, struct view *view,
                             pmAtomValue *value)
{
    const struct port *port = counted_port_of(metric, subject, view);

    return port && metric_give_number(metric, port->totals.saturations, value);
}

static bool read_utilization(const struct metric *metric, const void *subject, struct view *view,
                             pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);

    value->d = port && port_has_counters(port, COUNTERS_BYTES, view_horizon(view, metric))
                   ? port->load.share
                   : -1;
    return value->d >= 0;
}

/* With none, the last time that any was read. */
static int64_t oldest_file_served(const struct port *port, const struct horizon *horizon)
{
    int64_t oldest = MAX(port->totals.read_at[PART_DATA], port->totals.read_at[PART_ERRORS]);

    for_each_counter (id, port_fresh_counters(port, horizon) & port->totals.filed)
        oldest = MIN(oldest, port->files->read_at[id]);
    return oldest;
}

static bool read_sample_age(const struct metric *metric, const void *subject, struct view *view,
                            pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);
    int64_t read_at =
        port ? MIN(port->totals.read_at[PART_DATA], port->totals.read_at[PART_ERRORS]) : 0;

    if (port && port->totals.filed)
        read_at = oldest_file_served(port, view_horizon(view, metric));
    value->d = (double)(view->now - read_at) / G_TIME_SPAN_SECOND;
    return read_at != 0;
}

static bool read_peer_name(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *peer = peer_of(metric, subject, view);

    return peer && metric_give_text(ledger_node_name(view->ledger, peer->node), value);
}

static bool read_peer_guid(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *peer = peer_of(metric, subject, view);

    return peer && metric_give_guid(metric, peer->node->guid, view, value);
}

static bool read_peer_port(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *peer = peer_of(metric, subject, view);

    return peer && metric_give_number(metric, peer->number, value);
}

static bool read_best_rate(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *port = subject_port(metric->domain, subject);
    const struct port *peer =
        port ? subject_linked_peer(metric->domain, port, view_horizon(view, metric)) : NULL;
    struct link best = peer ? link_best(&port->link, &peer->link) : (struct link){ 0 };

    return metric_give_nonzero(metric, link_gbps(&best), value);
}

static bool read_via(const struct metric *metric, const void *subject, struct view *view,
                     pmAtomValue *value)
{
    return metric_give_text(ledger_via(view->ledger, subject), value);
}

static bool read_last_peer(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    const struct port *far = ((const struct port *)subject)->last_peer;

    if (!far || subject_linked_peer(DOMAIN_FABRIC, subject, &view->fabric))
        return false;
    g_string_printf(view->text, PORT_FORMAT, far->node->guid, far->number);
    return metric_give_text(view->text->str, value);
}

static bool read_node_name(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    return metric_give_text(ledger_node_name(view->ledger, ((const struct port *)subject)->node),
                            value);
}

static bool read_node_type(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value)
{
    return metric_give_text(node_type_name(((const struct port *)subject)->node->type), value);
}

#define LINK .needs = FACET(FACET_LINK), .files = FILES_LINK
#define ADDRESS .needs = FACET(FACET_LINK), .files = FILES_ADDRESS
#define MTU .needs = FACET(FACET_LINK)
#define PEER_SOURCE                                                                                \
    "NodeInfo across the cable, or for a listed port the subnet manager's LinkRecord"

/* clang-format off */
static const struct metric rows[] = {
    { "port.guid", CLUSTER_IDENTITY, 7, TYPE_GUID, PM_SEM_DISCRETE, UNIT_GUID,
      LINK, .read = read_guid, .source = "PortGUID in NodeInfo",
      .summary = "GUID of the port",
      .detail = "Identifies the port whatever its LID. All ports of a switch share one." },
    { "port.gid_prefix", CLUSTER_IDENTITY, 8, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_GUID,
      ADDRESS, .read = read_gid_prefix, .source = "GIDPrefix in PortInfo",
      .summary = "Subnet prefix of the port",
      .detail = "The upper half of the port's GIDs, which names its subnet." },
    { "port.lid", CLUSTER_IDENTITY, 9, PM_TYPE_32, PM_SEM_DISCRETE, UNIT_NUMBER,
      ADDRESS, .read = read_lid, .source = "LID in PortInfo",
      .summary = "Base LID of the port",
      .detail = "The port's address in its subnet; for a switch port, the switch's. It has no "
                "value until a subnet manager has given one." },
    { "port.state", CLUSTER_IDENTITY, 10, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      LINK, .read = read_state, .source = "PortState in PortInfo",
      .summary = "Logical state of the port",
      .detail = "Down, Initializing, Armed, Active or Unknown. Only an Active port carries data. "
                "One that stays in Initializing has a link but no subnet manager." },
    { "port.phystate", CLUSTER_IDENTITY, 11, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      LINK, .read = read_physical_state, .source = "PortPhysicalState in PortInfo",
      .summary = "Physical state of the port",
      .detail = "Sleep, Polling, Disabled, Port Configuration Training, Link Up, Error Recovery "
                "or PHY Test. A port with no cable is Polling." },
    { "port.rate", CLUSTER_IDENTITY, 12, PM_TYPE_32, PM_SEM_DISCRETE, UNIT_GBPS,
      LINK, .read = read_rate, .source = "the active width and speed in PortInfo",
      .summary = "Nominal rate of the link in Gb/s",
      .detail = "Lanes times lane speed: on four lanes 56 for FDR, 100 for EDR, 200 for HDR, 400 "
                "for NDR and 800 for XDR. It has no value while the link is down." },
    { "port.capabilities", CLUSTER_IDENTITY, 13, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      ADDRESS, .read = read_capabilities, .source = "CapabilityMask in PortInfo",
      .summary = "Optional features of the port",
      .detail = "Names with commas between them. SM means that a subnet manager runs there." },
    { "port.linkspeed", CLUSTER_IDENTITY, 14, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      LINK, .read = read_speed, .source = "LinkSpeedActive and its extensions in PortInfo",
      .summary = "Nominal speed of one lane",
      .detail = "Such as \"25.0 Gbps\" for EDR. It has no value while the link is down." },
    { "port.linkwidth", CLUSTER_IDENTITY, 15, PM_TYPE_32, PM_SEM_DISCRETE, UNIT_NUMBER,
      LINK, .read = read_width, .source = "LinkWidthActive in PortInfo",
      .summary = "Lanes that the link uses",
      .detail = "1, 2, 4, 8 or 12. Fewer than the cable has points to a damaged cable. It has no "
                "value while the link is down." },
    { "port.sm_lid", CLUSTER_IDENTITY, 26, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_NUMBER,
      ADDRESS, .read = read_sm_lid, .source = "MasterSMLID in PortInfo",
      .summary = "LID of the subnet manager that configured the port",
      .detail = "It stays when that manager dies, and has no value until there has been one." },
    { "port.lmc", CLUSTER_IDENTITY, 27, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_NUMBER,
      ADDRESS, .read = read_lmc, .source = "LMC in PortInfo",
      .summary = "LID mask control of the port",
      .detail = "The port answers to 2 to the power of this many LIDs, from its base LID on." },
    { "port.max_mtu", CLUSTER_IDENTITY, 28, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_SIZE,
      MTU, .read = read_max_mtu, .source = "MTUCap in PortInfo",
      .summary = "Largest payload that the port can carry",
      .detail = "256 to 4096. sysfs does not give it, so only a port that answers MADs has one." },
    { "port.active_mtu", CLUSTER_IDENTITY, 29, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_SIZE,
      MTU, .read = read_active_mtu, .source = "NeighborMTU in PortInfo",
      .summary = "Largest payload that the link carries",
      .detail = "What the subnet manager has set for the two ends. sysfs does not give it, so only "
                "a port that answers MADs has one." },
    { "port.capmask", CLUSTER_IDENTITY, 32, PM_TYPE_U64, PM_SEM_DISCRETE, UNIT_NUMBER,
      ADDRESS, .read = read_capability_mask, .source = "CapabilityMask in PortInfo",
      .summary = "Optional features of the port, as bits",
      .detail = "infiniband.port.capabilities has their names." },

    { "port.saturated", CLUSTER_PORT, 0, PM_TYPE_U32, PM_SEM_INSTANT, UNIT_NUMBER,
      .needs = FACETS_COUNTERS, .files = COUNTERS_NARROW, .read = read_saturated,
      .source = "the fields of PortCounters",
      .summary = "How many of the port's counters are stuck at their maximum",
      .detail = "A narrow counter stops when it is full. While this is above 0, some total of the "
                "port is a lower bound, and its standing still does not mean a quiet link." },
    { "port.saturations", CLUSTER_PORT, 1, PM_TYPE_U64, PM_SEM_COUNTER, UNIT_EVENTS,
      .needs = FACETS_COUNTERS, .files = COUNTERS_NARROW, .read = read_saturations,
      .source = "the fields of PortCounters",
      .summary = "Times that a counter of the port was found to have filled up",
      .detail = "Where the agent may clear a full counter it does so at once, and a client "
                "seldom catches it stuck. A rise here shows that counts may be missing." },
    { "port.utilization", CLUSTER_PORT, 2, PM_TYPE_DOUBLE, PM_SEM_INSTANT, UNIT_SHARE,
      .needs = FACET(FACET_DATA), .files = COUNTERS_BYTES | FILES_LINK, .read = read_utilization,
      .source = "PortXmitData and PortRcvData, over the link's data rate",
      .summary = "Share of the link's capacity in use, in the busier direction",
      .detail = "Averaged since the agent's previous reading, which is between a quarter of a "
                "second and ten seconds back. It has no value before the second reading, while "
                "the link is down, or while a data counter is saturated." },
    { "port.sample_age", CLUSTER_PORT, 3, PM_TYPE_DOUBLE, PM_SEM_INSTANT, UNIT_SECONDS,
      .needs = FACETS_COUNTERS, .files = COUNTER(CTR_RCV_PACKETS), .read = read_sample_age,
      .source = "the time of the last reading",
      .summary = "Seconds since the port's counters were read",
      .detail = "Near 0 as a rule. It grows while the port is silent, and when there are too many "
                "ports to read within one fetch." },
    { "port.max_rate", CLUSTER_PORT, 100, PM_TYPE_32, PM_SEM_DISCRETE, UNIT_GBPS,
      .needs = FACET(FACET_LINK) | NEED_PEER | NEED_PEER_LINK, .read = read_best_rate,
      .source = "the supported widths and speeds in PortInfo",
      .summary = "Best nominal rate in Gb/s that both ends of the link support",
      .detail = "A link whose rate is lower is held back by its cable or by its configuration." },
    { "port.peer.name", CLUSTER_PORT, 4, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      .needs = NEED_PEER, .read = read_peer_name, .source = "NodeDescription",
      .summary = "Name of the node at the far end of the cable",
      .detail = NAME_DETAIL },
    { "port.peer.guid", CLUSTER_PORT, 5, TYPE_GUID, PM_SEM_DISCRETE, UNIT_GUID,
      .needs = NEED_PEER, .read = read_peer_guid, .source = PEER_SOURCE,
      .summary = "Node GUID at the far end of the cable",
      .detail = "For a switch, this is in hex the name of its instance in infiniband.switch." },
    { "port.peer.port", CLUSTER_PORT, 6, PM_TYPE_U32, PM_SEM_DISCRETE, UNIT_NUMBER,
      .needs = NEED_PEER, .read = read_peer_port, .source = PEER_SOURCE,
      .summary = "Port number at the far end of the cable",
      .detail = "With infiniband.port.peer.name, this says where the cable is plugged in." },
};

static const struct metric fabric_rows[] = {
    { "fabric.port.node.name", CLUSTER_FABRIC_PORT, 101, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      .read = read_node_name, .source = "NodeDescription",
      .summary = "Name of the node that the port belongs to",
      .detail = NAME_DETAIL },
    { "fabric.port.node.type", CLUSTER_FABRIC_PORT, 102, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      .read = read_node_type, .source = "NodeType in NodeInfo",
      .summary = "Kind of node that the port belongs to",
      .detail = "CA (a channel adapter), Switch or Router." },
    { "fabric.port.via", CLUSTER_FABRIC_PORT, 103, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      .read = read_via, .source = "the last discovery",
      .summary = "Local port through which the port is swept",
      .detail = "Such as mlx5_0:1. It tells the subnets apart, and has no value for a port that "
                "the last discovery did not reach." },
    { "fabric.port.last_peer", CLUSTER_FABRIC_PORT, 104, PM_TYPE_STRING, PM_SEM_DISCRETE, UNIT_TEXT,
      LINK, .read = read_last_peer, .source = "the last discovery that saw the cable",
      .summary = "Port that the cable last led to, while the port is down or silent",
      .detail = "As the name of its instance. It has no value while infiniband.fabric.port.peer "
                "has one." },
};
/* clang-format on */

static void add_fabric_twin(GArray *table, struct metric row)
{
    g_autofree char *name = g_strconcat("fabric.", row.name, NULL);

    row.name = g_intern_string(name);
    row.cluster = row.cluster == CLUSTER_IDENTITY ? CLUSTER_FABRIC_IDENTITY : CLUSTER_FABRIC_PORT;
    /* Discovery knows the peer, and it holds for as long as the link is up. */
    if (row.needs & NEED_PEER)
        row.needs = FACET(FACET_LINK);
    add_rows(table, DOMAIN_FABRIC, &row, 1);
}

void add_port_metrics(GArray *table)
{
    add_rows(table, DOMAIN_PORT, rows, G_N_ELEMENTS(rows));
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        add_fabric_twin(table, rows[i]);
    add_rows(table, DOMAIN_FABRIC, fabric_rows, G_N_ELEMENTS(fabric_rows));
}
