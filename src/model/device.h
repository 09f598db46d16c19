/* The lasting record of a local device: what has been read from its files, under its name. */
#pragma once

#include "model/adapter.h"

/* What a fetch needs from files. The low bits are a counter_set. */
typedef uint32_t file_set;

#define FILES_LINK (1U << COUNTER_COUNT) /* state and rate */
#define FILES_ADDRESS (FILES_LINK << 1)  /* the rest of struct link */
#define FILES_RESOURCES (FILES_LINK << 2)

struct file_needs {
    file_set files;
    GPtrArray *tallies; /* their files, as interned strings; NULL if there are none */
};

#define HW_DIRECTORY "hw_counters/"

/* In place of a port's number. */
enum { WHOLE_ADAPTER = 256 };

enum resource { RES_PD, RES_CQ, RES_QP, RES_CM_ID, RES_MR, RES_CTX, RES_SRQ, RESOURCE_COUNT };

struct resources {
    unsigned known; /* a bit for each */
    uint64_t counts[RESOURCE_COUNT];
};

/* A counter that is only a file, such as hw_counters/out_of_buffer or cm_tx_msgs/req. */
struct tally {
    const char *file; /* interned */
    unsigned port;
    uint64_t total, last;
    int64_t read_at; /* 0 if it has not been read in this run, or the last attempt failed */
    int64_t fell_at;
};

struct device {
    char *key;
    struct adapter *adapter; /* NULL while the device is absent */
    struct node *node;       /* holds those of its ports that no GUID identifies */
    GHashTable *tallies;
    struct resources resources;
    int64_t resources_at;
    int64_t served_since; /* what was read from its files before then has no value */
};

struct device *device_new(const char *key);
void device_free(struct device *device);
/* If another card has taken the name, its counts so far are left out of the totals. */
void device_set_guid(struct device *device, uint64_t guid);
/* NULL if the file has never been read. */
struct tally *device_find_tally(const struct device *device, unsigned port, const char *file);
struct tally *device_tally(struct device *device, unsigned port, const char *file);
/* Adds a reading. True if the saved total is void from now on. */
bool tally_add(struct tally *tally, uint64_t raw, int64_t now);
/* Whether a file holds a level, which may fall, and not a count. */
bool tally_is_gauge(const char *file);

/* The port as sysfs describes it; NULL if it is absent, or not a port of this host. */
const struct local_port *port_as_local(const struct port *port);
/* Whether it is such a port, and no MAD is ever sent for it. */
bool port_has_only_files(const struct port *port);
