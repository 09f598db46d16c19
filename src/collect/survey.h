/* The thread that starts everything, and then follows the host's adapters and files. */
#pragma once

#include <sys/stat.h>

#include "collect/listener.h"
#include "collect/office.h"

struct survey_options {
    struct settings settings;
    const char *port_list;     /* NULL to serve the local ports */
    const char *state_file;    /* NULL to save nothing */
    const char *plugin_socket; /* NULL for none */
    /* Called from another thread once the ports are open and root's rights are no longer needed.
     * May be NULL. */
    void (*ports_opened)(void *data);
    void *data;
};

struct survey {
    struct commons commons; /* has no keeper until the state file has been loaded */
    struct roster *roster;
    struct office *office;
    struct listener *listener; /* may be NULL */
    bool ready;                /* broadcast on the ledger's progress */
    /* The thread's own. */
    struct survey_options options;
    GThread *thread;
    GCond wake;
    bool stopping;
    struct backoff listing;
    struct stat name_map; /* when it was loaded */
};

/* Both are called without the ledger's lock. The first returns at once. */
struct survey *survey_start(const struct survey_options *options);
/* Saves the totals. If a thread hangs in a driver, it then ends the process. */
void survey_stop(struct survey *survey);
