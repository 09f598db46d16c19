/* Reads one device's files for the ledger, as a chore of the crew. The caller holds the lock. */
#pragma once

#include "collect/commons.h"
#include "collect/crew.h"

struct clerk {
    struct chore chore;
    const struct commons *commons;
    char *name;
    struct device *device;
    GArray *requests, *taken; /* for the next run, and of one that has not ended */
    int64_t read_at;          /* when the last run that read for requests began; 0 if none has */
    bool wants_description;
    struct adapter *description; /* the latest; NULL until there is one */
};

struct clerk *clerk_new(const struct commons *commons, const char *name);
void clerk_free(struct clerk *clerk);
/* Takes effect when the chore next runs. `port` is a number, or WHOLE_ADAPTER. */
void clerk_ask(struct clerk *clerk, unsigned port, const struct file_needs *needs);
