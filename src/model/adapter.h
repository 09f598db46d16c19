/* An adapter of this host and its ports, as sysfs described them at one moment. */
#pragma once

#include <glib.h>

#include "model/watch.h"

enum { FILES_PER_COUNTER = 2 };

/* Where a port's driver keeps its counters. */
struct counter_files {
    const char *names[COUNTER_COUNT][FILES_PER_COUNTER]; /* to be added up; NULL where none is */
    counter_set wide;
    counter_set of_adapter; /* are below the adapter's directory, not the port's */
    uint8_t word_bytes;
};

struct local_port {
    char *device;
    struct identity identity;
    char *link_layer, *netdev; /* NULL if unknown */
    struct counter_files counter_files;
    bool is_infiniband;
    bool has_planes;     /* or for some other reason cannot host a subnet manager */
    bool is_plane;       /* of another device's port, which counts for it */
    bool speaks_mads;    /* may be asked for its counters by MADs */
    struct port *record; /* NULL until it is served */
};

struct adapter {
    unsigned references; /* guarded by the ledger's lock, once it is shared */
    char *name, *directory;
    /* NULL where the driver does not say. */
    char *model, *firmware, *revision, *board, *vendor, *description;
    uint64_t node_guid, system_guid; /* 0 likewise */
    uint8_t type;                    /* enum node_type */
    GArray *ports;                   /* of struct local_port, by rising number */
    struct device *record;           /* NULL until it is served */
};

struct adapter *adapter_new(const char *name, const char *directory);
struct adapter *adapter_ref(struct adapter *adapter);
void adapter_unref(struct adapter *adapter);
/* NULL if there is no such port, or no adapter. */
const struct local_port *adapter_port(const struct adapter *adapter, unsigned number);

/* The instance name that a port has when no port list gives it one. Free it. */
char *local_port_name(const struct local_port *port);
/* Whether a listing means this very port, and not one that is reached through it. */
bool local_port_is_listed_as(const struct local_port *port, const struct listing *listing);
/* Whether MADs for the one would be right for the other. */
bool local_port_equal(const struct local_port *a, const struct local_port *b);
