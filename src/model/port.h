/* The one record of a node and of a port, be it local, listed or a neighbour. */
#pragma once

#include <glib.h>
#include <stdatomic.h>

#include "model/link.h"
#include "model/totals.h"

enum node_type { NODE_ADAPTER = 1, NODE_SWITCH, NODE_ROUTER, NODE_IWARP };

/* What a node says of itself and of the port that it was reached through. */
struct identity {
    uint64_t node_guid, port_guid;
    uint32_t vendor;
    uint8_t type, port_number;
    uint8_t port_count; /* 0 if unknown, as sysfs leaves it for a switch */
};

/* The things about a port that are read, and go stale, separately. */
enum facet {
    FACET_DATA = PART_DATA,
    FACET_ERRORS = PART_ERRORS, /* with PortXmitWait, which comes in the same MAD */
    FACET_LINK,
    FACET_PEER,
    FACET_NAME,     /* the node's description and LID */
    FACET_IDENTITY, /* asks for a proof of who is at the LID, and for what the node offers */
    FACET_COUNT
};

typedef unsigned facet_set;

#define FACET(facet) (1U << (facet))
#define FACETS_ALL (FACET(FACET_COUNT) - 1)
#define FACETS_COUNTERS (FACET(FACET_DATA) | FACET(FACET_ERRORS))

struct node {
    uint64_t guid;
    uint8_t type, port_count;
    uint16_t lid;        /* of a switch */
    bool is_device;      /* is known by a local device's name, not by its GUID */
    bool published;      /* as an instance of the switch domain */
    bool in_fabric;      /* a discovery has found it */
    bool is_present;     /* in the last one, or as a device of this host */
    bool skipped;        /* the current fetch leaves this switch out */
    atomic_bool is_slow; /* in giving the counters that it was last asked for */
    int64_t claimed_at;  /* when a collector last undertook to read the whole switch */
    char *name;          /* printable; NULL until known */
    GPtrArray *ports;    /* by number; NULL where unknown */
};

/* The data counters of the far end of a cable, carried over when the cable moves. */
struct far_end {
    uint64_t node_guid;
    uint8_t number;
    uint64_t total[CTR_XMIT_WAIT - CTR_XMIT_DATA], last[CTR_XMIT_WAIT - CTR_XMIT_DATA];
};

/* What only a port of this host has. */
struct port_files {
    struct device *device;
    int64_t read_at[COUNTER_COUNT]; /* from its file; 0 once a later attempt has failed */
    bool was_patrolled;
};

/* A reset that a client is waiting for. */
struct reset {
    counter_set counters;
    unsigned domain; /* the instance domain that it was stored through */
    int64_t deadline;
    bool taken;      /* by a collector */
    int result;      /* -EINPROGRESS, then 0 or -errno */
    uint64_t ticket; /* of the save that a node's clear waits for; else 0 */
};

struct port {
    struct node *node;
    struct port *peer;        /* NULL while unknown */
    struct port *last_peer;   /* as discovery last saw it */
    const void *sweeper;      /* the site whose fabric it belongs to, or NULL */
    int64_t linked_on;        /* Unix time when discovery last saw a link; 0 if not a fabric port */
    int64_t up_on;            /* Unix time when its link was last read as up; else 0 */
    int64_t state_changed_at; /* 0 if its link has had one state since it was first read */
    int64_t unconfigured_at;  /* when its link was first read as up but not Active; else 0 */
    GPtrArray *tracks;        /* for its health; NULL until a counter rises */
    struct reset *clear;      /* the last one of its whole node; NULL if there has been none */
    struct reset *reset;      /* NULL unless one is being stored */
    const char *last_reset;   /* the group's name, or NULL */
    uint64_t guid;
    counter_set has_history; /* read in this run */
    /* What has been announced. The width and the speed are those of when it was last up. */
    uint16_t last_lid;
    uint8_t last_lanes, last_speed, health;
    uint8_t number;
    uint8_t punctuality; /* late readings to go until it counts as always late */
    bool has_bounced; /* or is down: LinkDowned has risen, and the link has not been read since */
    bool refuses_counters;
    bool being_cleared; /* only the collector that clears it may add readings meanwhile */
    /* When last read, counters by MADs alone; 0 once a later attempt has failed. */
    int64_t fresh_at[FACET_COUNT];
    struct port_files *files; /* NULL unless it is a port of this host */
    struct parked *parked;    /* NULL until its counters have changed their source */
    struct link link;
    struct totals totals;
    struct far_end *far_end; /* NULL until a client asks */
    struct {
        int64_t at;
        uint64_t sent, received;
        double share; /* negative while unknown */
    } load;
};

/* How old a reading may be and still be served. */
struct horizon {
    int64_t since[FACET_COUNT];
    int64_t timely_since; /* for the totals of ports that are usually in time; else 0 */
    bool takes_any_file;  /* else only as its device allows */
};

/* The same time for every facet. */
struct horizon horizon_at(int64_t since);

facet_set facets_of_counters(counter_set counters);
counter_set counters_of_facets(facet_set facets);

/* As hca.type gives it; NULL for 0. */
const char *node_type_name(unsigned type);
struct node *node_new(uint64_t guid);
void node_free(struct node *node);
/* The port with this number, made if need be. */
struct port *node_port(struct node *node, uint8_t number);
/* NULL if the port has no record. */
const struct port *node_find_port(const struct node *node, unsigned number);

bool node_has_fabric_port(const struct node *node);

bool port_is_fresh(const struct port *port, facet_set facets, const struct horizon *horizon);
/* Whether these totals are known and fresh. */
bool port_has_counters(const struct port *port, counter_set counters,
                       const struct horizon *horizon);
/*
 * And fit for a client's rates. An earlier reading would make a port that is late for once look
 * idle. One that is always late has nothing else to give.
 */
bool port_has_timely_counters(const struct port *port, counter_set counters,
                              const struct horizon *horizon);
/* The totals that are known and fresh, from either source. */
counter_set port_fresh_counters(const struct port *port, const struct horizon *horizon);
/* The peer, if the port has just shown that its cable is still in place; else NULL. */
const struct port *port_current_peer(const struct port *port, const struct horizon *horizon);

/* Whether the port's last peer has been seen, since a time, to be down or cabled to another. */
bool port_far_end_is_down(const struct port *port, int64_t since);

struct totals_change port_add_reading(struct port *port, const struct reading *reading,
                                      bool proven);
void port_set_link(struct port *port, const struct link *link, int64_t now);
/* Makes facets unknown, apart from what someone has read of them since a time. */
void port_lapse(struct port *port, facet_set facets, int64_t since);
void port_reset(struct port *port, counter_set counters, counter_set zeroed);

/* How the last clear of the port's node went for it: "pending", "cleared" or why not; or NULL. */
const char *port_clear_result(const struct port *port, int64_t now);

#define CLEAR_PENDING "pending"
#define CLEAR_DONE "cleared"
#define CLEAR_NO_LINK "has no link"

/* Brings far_end up to the peer's totals. True if the saved far_end is void from now on. */
bool port_follow_peer(struct port *port);
/* The sum of some of far_end's counters, in the metrics' unit. */
uint64_t port_far_end_sum(const struct port *port, counter_set counters);
/* Whether far_end stands for this peer. */
bool port_follows(const struct port *port, const struct port *peer);

struct switch_sum {
    uint64_t total;
    unsigned saturated; /* counters of any kind that are stuck */
};

/* Adds up a switch's ports. False if one is unknown, since part of a sum is a wrong number. */
bool node_sum(const struct node *node, counter_set counters, const struct horizon *horizon,
              struct switch_sum *sum);
