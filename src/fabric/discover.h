/* Discovery through libibnetdisc, which blocks, leaks and cannot be cancelled: hence a child. */
#pragma once

#include "fabric/topology.h"
#include "host/stream.h"
#include "model/adapter.h"

/* main() passes a command line with this first argument on to discover_main(). */
#define DISCOVER_ARGUMENT "--discover"

int discover_main(int argc, char **argv);
/* Runs the child and waits for it. Returns what it found, to be freed; or NULL. */
struct topology *discover(const struct local_port *port, uint64_t m_key, unsigned seconds,
                          const int *cancelled, GError **error);
