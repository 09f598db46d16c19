/* The settings file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "health/rules.h"
#include "host/sysfs.h"

/* Below $PCP_SYSCONF_DIR. */
#define SETTINGS_FILE "infiniband/pmdaib.conf"

/* Whose counters the agent may clear of its own accord. */
enum clear_scope { CLEAR_PORTS, CLEAR_ALL, CLEAR_NONE };

struct settings {
    enum clear_scope clear;
    int timeout_ms;
    uint64_t m_key;
    struct thresholds thresholds;
    struct device_filter devices;
    struct rules rules;
    bool fabric, uses_perfmgr;
    uid_t opensm_user;
    char **fabric_ports; /* as device:port; NULL for every InfiniBand port */
    char *name_map;      /* NULL for the usual place */
    unsigned discovery_seconds;
};

struct settings settings_default(void);
/* Frees what the settings hold. */
void settings_clear(struct settings *settings);
/* Applies a file. Returns its problems, as sentences that name the file; none if it is good. */
GPtrArray *settings_load(struct settings *settings, const char *path);
