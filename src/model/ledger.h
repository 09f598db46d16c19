/*
 * Everything that the agent knows, behind one lock. Collectors write here and fetches read here.
 * Nobody holds the lock while waiting for a device or a disk. Nodes, ports, watches and instance
 * names stay at their address until ledger_free().
 */
#pragma once

#include <glib.h>

#include "model/port.h"

/* The value is the serial number of the instance domain. */
enum domain {
    DOMAIN_ADAPTER, /* subjects are struct adapter */
    DOMAIN_PORT,    /* struct watch */
    DOMAIN_HIWAT,   /* the threshold, a uint32_t */
    DOMAIN_SWITCH,  /* struct node */
    DOMAIN_COUNT,
    DOMAIN_NONE = DOMAIN_COUNT
};

struct instance {
    char *name;
    int number;
    void *subject; /* NULL while the instance is absent */
};

struct instance_table {
    GPtrArray *by_number; /* NULL where a number is unused */
    GHashTable *by_name;
    unsigned generation; /* rises when an instance comes or goes */
};

struct activity {
    uint64_t sweeps, mads, timeouts, retries, clears;
};

struct ledger {
    GMutex lock;
    GCond progress; /* broadcast when work that a fetch or a store may wait for is done */
    GHashTable *nodes;
    GPtrArray *transient_nodes;
    struct instance_table instances[DOMAIN_COUNT];
    struct thresholds thresholds;
    struct activity activity;
};

struct ledger *ledger_new(const struct thresholds *thresholds);
void ledger_free(struct ledger *ledger);

/* The caller of everything below holds the lock. */

/* The node with this GUID, made if need be. */
struct node *ledger_node(struct ledger *ledger, uint64_t guid);
/* A new node that shares its record with no other, whatever its GUID. */
struct node *ledger_transient_node(struct ledger *ledger, uint64_t guid);

/* Reserves the number that a name had before a restart. False if either is taken. */
bool ledger_restore_instance(struct ledger *ledger, enum domain domain, const char *name,
                             int number);
/* Serves a subject under a name, or with NULL hides it. True if the name got a new number. */
bool ledger_set_instance(struct ledger *ledger, enum domain domain, const char *name,
                         void *subject);
/* Instance numbers run from 0 to below this. */
static inline unsigned ledger_instance_limit(const struct ledger *ledger, enum domain domain)
{
    return ledger->instances[domain].by_number->len;
}
/* NULL if no such instance is present. */
void *ledger_subject(const struct ledger *ledger, enum domain domain, unsigned number);
