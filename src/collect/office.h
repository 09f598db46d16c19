/*
 * The sysfs and netlink source: what to read of which device, and what may be served of it.
 * Except where it says otherwise, the caller holds the ledger's lock.
 */
#pragma once

#include "collect/commons.h"

struct office;

/* These three are called without the lock. */
struct office *office_new(const struct commons *commons);
/* False if a read still hangs; the ledger must not be freed then. */
bool office_free(struct office *office);
/*
 * Describes every device, as struct adapter in name order. One that hangs stays as it was. NULL if
 * they cannot be listed.
 */
GPtrArray *office_list_adapters(struct office *office);

/* Reads what a local port's MADs have not given since the horizon. */
void office_ask_port(struct office *office, const struct local_port *port, struct file_needs needs,
                     const struct horizon *horizon);
void office_ask_adapter(struct office *office, const struct adapter *adapter,
                        const struct file_needs *needs);
/* Reads the next few ports that no client has read lately. */
void office_patrol(struct office *office);
/* True while a client has reads to wait for. It calls this every CREW_TICK meanwhile. */
bool office_tend(struct office *office);
/* Fixes what may be served to a client that came at a time. */
void office_settle(struct office *office, int64_t since);
