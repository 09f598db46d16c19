/*
 * Everything that the agent knows, behind one lock. Collectors write here and fetches read here.
 * Nobody holds the lock while waiting for a device or a disk. Nodes, ports, devices and watches
 * stay at their address until ledger_free().
 */
#pragma once

#include <glib.h>

#include "model/device.h"
#include "model/hwname.h"
#include "model/journal.h"
#include "model/manager.h"
#include "model/watch.h"

/* The value is the serial number of the instance domain. */
enum domain {
    DOMAIN_ADAPTER, /* subjects are struct adapter */
    DOMAIN_PORT,    /* struct watch */
    DOMAIN_HIWAT,   /* the threshold, a uint32_t */
    DOMAIN_SWITCH,  /* struct node */
    DOMAIN_FABRIC,  /* struct port */
    DOMAIN_MANAGER, /* struct manager */
    DOMAIN_TRAP,    /* the count, a uint64_t */
    DOMAIN_EVENT,   /* likewise */
    DOMAIN_COUNT,
    DOMAIN_NONE = DOMAIN_COUNT
};

/* Whether its instances are the same in every run, and so are not saved. */
static inline bool domain_is_fixed(enum domain domain)
{
    return domain == DOMAIN_HIWAT || domain == DOMAIN_TRAP || domain == DOMAIN_EVENT;
}

/* The port behind a subject of the port or the fabric domain; NULL if it has not been found. */
static inline struct port *subject_port(enum domain domain, const void *subject)
{
    return domain == DOMAIN_FABRIC ? (struct port *)subject : ((const struct watch *)subject)->port;
}

/* Its port's link if that is fresh, or is known from the far end to be down; else NULL. */
const struct link *subject_link(enum domain domain, const void *subject,
                                const struct horizon *horizon);
/* The port's peer if the links of both are known; else NULL. */
const struct port *subject_linked_peer(enum domain domain, const struct port *port,
                                       const struct horizon *horizon);

struct instance {
    char *name;
    int number;
    void *subject; /* NULL while the instance is absent */
};

struct instance_table {
    GPtrArray *by_number; /* NULL where a number is unused */
    GHashTable *by_name;
};

struct activity {
    uint64_t sweeps, mads, timeouts, retries, clears, discoveries;
};

/* How the sweeping of the subnet behind one local port is going. Times are 0 while unknown. */
struct subnet_status {
    const void *sweeper; /* as its ports have it */
    const char *via;     /* the local port's name */
    bool active;         /* false while the port is down, or another sweeps for it */
    bool complete;
    int64_t sweep_took, discovery_took;
};

struct ledger {
    GMutex lock;
    GCond progress; /* broadcast when work that a fetch or a store may wait for is done */
    GHashTable *nodes;
    GHashTable *devices; /* by key */
    struct hw_names hw_names[HW_SCOPE_COUNT];
    struct instance_table instances[DOMAIN_COUNT];
    struct thresholds thresholds;
    struct activity activity;
    GPtrArray *subnets;   /* of struct subnet_status */
    GHashTable *managers; /* by name */
    GHashTable *suspects; /* the nodes of the fabric whose traps call for a look at their links */
    struct plugin_status plugin;
    struct journal journal;
    int64_t awaited_since; /* by the fetch that waits for readings now; else 0 */
    int64_t awaited_until; /* by the last one */
    bool discovering;
    uint64_t save_finished, save_done; /* the keeper's tickets */
    unsigned clears_asked;             /* rises when ports are marked as awaiting one */
    GHashTable *aliases;               /* the node name map; NULL if there is none */
};

struct ledger *ledger_new(const struct thresholds *thresholds);
void ledger_free(struct ledger *ledger);

/* The caller of everything below holds the lock. */

/* The node with this GUID, made if need be. */
struct node *ledger_node(struct ledger *ledger, uint64_t guid);
/* The manager with this instance name, made if need be. */
struct manager *ledger_manager(struct ledger *ledger, const char *name);
/* The record of a local device, made if need be. */
struct device *ledger_device(struct ledger *ledger, const char *key);

/* The worst of the last discoveries of the subnets that are swept. */
enum discovery { DISCOVERY_NONE, DISCOVERY_PARTIAL, DISCOVERY_COMPLETE };
enum discovery ledger_discovery(const struct ledger *ledger);
/* Whether the first discovery of some subnet is still to end. */
bool ledger_awaits_discovery(const struct ledger *ledger);

/* The local port through which a fabric port is swept; or NULL. */
const char *ledger_via(const struct ledger *ledger, const struct port *port);

enum save_state { SAVE_PENDING, SAVE_DONE, SAVE_FAILED };
/* Of the save that the keeper gave this ticket for. 0 needs none. */
enum save_state ledger_save_state(const struct ledger *ledger, uint64_t ticket);

/* As port_clear_result(), but a clear is done only when its zeroes would survive a kill. */
const char *ledger_clear_result(const struct ledger *ledger, const struct port *port, int64_t now);
unsigned ledger_count_pending_clears(const struct ledger *ledger);

const char *ledger_alias_or(const struct ledger *ledger, uint64_t node_guid, const char *own_name);
/* The node's name in the node name map, else its own; NULL if it has neither. */
const char *ledger_node_name(const struct ledger *ledger, const struct node *node);

/* The same for a port's node, whose own name sysfs gives if it is this host's. */
const char *ledger_port_node_name(const struct ledger *ledger, const struct port *port);

/* Reserves the number that a name had before a restart. False if either is taken. */
bool ledger_restore_instance(struct ledger *ledger, enum domain domain, const char *name,
                             int number);
/* Serves a subject under a name, or with NULL hides it. True if the name got a new number. */
bool ledger_set_instance(struct ledger *ledger, enum domain domain, const char *name,
                         void *subject);
/* Serves a node in the switch domain, if it belongs there. True if it got a new number. */
bool ledger_publish_switch(struct ledger *ledger, struct node *node);
void ledger_drop_switch(struct ledger *ledger, struct node *node);
/* Forgets a name and its number, if it has one. */
void ledger_drop_instance(struct ledger *ledger, enum domain domain, const char *name);
/* Instance numbers run from 0 to below this. */
static inline unsigned ledger_instance_limit(const struct ledger *ledger, enum domain domain)
{
    return ledger->instances[domain].by_number->len;
}
void ledger_need_of_all_watches(const struct ledger *ledger, need_set needs);
/* NULL if no such instance is present. */
void *ledger_subject(const struct ledger *ledger, enum domain domain, unsigned number);
