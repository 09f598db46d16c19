/* An adapter of this host, and its ports. */
#pragma once

#include <glib.h>

#include "model/watch.h"

struct local_port {
    char *device;
    struct identity identity;
    bool speaks_mads; /* is InfiniBand proper */
    bool shares_guid; /* with an earlier device, as the planes of an adapter do */
};

struct adapter {
    char *name;
    char *model, *firmware, *revision; /* NULL where the driver does not say */
    uint64_t node_guid, system_guid;   /* 0 likewise */
    uint8_t type;                      /* enum node_type */
    GArray *ports;                     /* of struct local_port, by rising number */
};

struct adapter *adapter_new(const char *name);
void adapter_free(struct adapter *adapter);
/* The instance name that a port has when no port list gives it one. Free it. */
char *local_port_name(const struct local_port *port);
/* Whether a listing means this very port, and not one that is reached through it. */
bool local_port_is_listed_as(const struct local_port *port, const struct listing *listing);
bool local_port_equal(const struct local_port *a, const struct local_port *b);
