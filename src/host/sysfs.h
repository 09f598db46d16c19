/* This host's adapters as the kernel shows them. A read may reach firmware, and so may block. */
#pragma once

#include "model/adapter.h"

/* Every adapter, as struct adapter, in name order. Empty on a host without any. */
GPtrArray *sysfs_read_adapters(void);
/* False if the port's state cannot be read. Other files that fail leave their fields 0. */
bool sysfs_read_link(const struct local_port *port, struct link *link);
/* The port's P_Key table, of uint16_t. */
GArray *sysfs_read_pkeys(const struct local_port *port);
