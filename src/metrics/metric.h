/* One row per metric: its name, descriptor, help and reader. */
#pragma once

#include <pcp/pmapi.h>

#include "health/judge.h"

enum { AGENT_DOMAIN = 91 };

#define METRIC_PREFIX "infiniband."

/* Clusters up to 4 are the stock agent's. */
enum cluster {
    CLUSTER_IDENTITY,
    CLUSTER_PORT_COUNTERS,
    CLUSTER_CONTROL,
    CLUSTER_FAR_END,
    CLUSTER_TALLIES,
    CLUSTER_PORT = 10,
    CLUSTER_SWITCH,
    CLUSTER_SWITCH_COUNTERS,
    CLUSTER_SWEEP,
    CLUSTER_FABRIC_IDENTITY,
    CLUSTER_FABRIC_COUNTERS,
    CLUSTER_FABRIC_PORT,
    CLUSTER_HEALTH,
    CLUSTER_MANAGER,
    CLUSTER_EVENTS,
    CLUSTER_HW = 1024, /* and on, HW_NUMBERS items for each scope */
};

enum unit {
    UNIT_TEXT,
    UNIT_NUMBER,
    UNIT_GUID,
    UNIT_BYTES,
    UNIT_PACKETS,
    UNIT_EVENTS,
    UNIT_TICKS,
    UNIT_SECONDS,
    UNIT_MILLISECONDS,
    UNIT_GBPS,
    UNIT_SHARE,
    UNIT_SIZE,
    UNIT_OBJECTS,
};

/* What a fetch looks at while it holds the ledger's lock. */
struct view {
    const struct ledger *ledger;
    struct horizon ports, fabric;
    int64_t now;
    const struct rules *rules;
    bool wants_fabric, uses_perfmgr;
    bool has_census[DOMAIN_COUNT];
    struct census censuses[DOMAIN_COUNT];
    pmValueBlock *records; /* the client's new events; or NULL */
    GString *text;         /* room for the string being returned */
};

struct metric;

/* Gives the value for an instance's subject, or false if it is not known. */
typedef bool metric_reader(const struct metric *metric, const void *subject, struct view *view,
                           pmAtomValue *value);

enum store_kind { STORE_NONE, STORE_TIMEOUT, STORE_HIWAT, STORE_RESET, STORE_CLEAR };

struct metric {
    const char *name; /* below "infiniband." */
    enum cluster cluster;
    unsigned item;
    int type, semantics;
    enum unit unit;
    enum domain domain;
    need_set needs;       /* what must be read afresh for it */
    file_set files;       /* the same, of a local port or adapter that MADs do not serve */
    unsigned sums_up;     /* a bit for each other domain whose instances all have those needs */
    counter_set counters; /* the sum of which it is */
    enum store_kind store;
    const char *tally; /* the file that it is, interned; or NULL */
    size_t offset;     /* of the field that its reader copies */
    metric_reader *read;
    const char *summary, *detail;
    const char *source; /* NULL if `counters` says it */
};

/* PCP serves GUIDs as text from 7.0.3 on, and an archive cannot mix the two types. */
#if PM_VERSION_CURRENT >= PM_VERSION(7, 0, 3)
#define TYPE_GUID PM_TYPE_STRING
#else
#define TYPE_GUID PM_TYPE_U64
#endif

pmDesc metric_descriptor(const struct metric *metric, int agent_domain);
/* Free these two. */
char *metric_one_line_help(const struct metric *metric);
char *metric_long_help(const struct metric *metric);

static inline const struct horizon *view_horizon(const struct view *view,
                                                 const struct metric *metric)
{
    return metric->domain == DOMAIN_FABRIC ? &view->fabric : &view->ports;
}

static inline const struct horizon *view_switch_horizon(const struct view *view,
                                                        const struct node *node)
{
    return node->in_fabric ? &view->fabric : &view->ports;
}

/* For readers. Each fills a value of the metric's type, and says whether it is known. */
bool metric_give_number(const struct metric *metric, uint64_t number, pmAtomValue *value);
/* NULL is unknown. */
bool metric_give_text(const char *text, pmAtomValue *value);
/* 0 is unknown. */
bool metric_give_nonzero(const struct metric *metric, uint64_t number, pmAtomValue *value);
bool metric_give_guid(const struct metric *metric, uint64_t guid, struct view *view,
                      pmAtomValue *value);
