/* The node name map, in rdma-core's format: lines of a node GUID and a quoted name. */
#pragma once

#include <glib.h>

#define NAME_MAP_DEFAULT "/etc/rdma/ib-node-name-map"

/* Printable names by pointer to GUID. Adds a sentence to `problems` for each line left out. */
GHashTable *name_map_load(const char *path, GPtrArray *problems);
