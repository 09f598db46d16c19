/* The socket and the thread that hear OpenSM's plugin. All is called without the ledger's lock. */
#pragma once

#include "collect/roster.h"

struct listener;

/* NULL, and a line in the log, on failure. It sets the umask, so no other thread may exist yet. */
struct listener *listener_open(const char *path, const struct settings *settings);
/* These two accept NULL. */
void listener_start(struct listener *listener, const struct roster *roster);
void listener_close(struct listener *listener);
