/* A subnet manager as it answers SMInfo, and what OpenSM's plugin tells of this host's. */
#pragma once

#include "model/port.h"

/* SMInfo's codes. */
enum { MANAGER_INACTIVE, MANAGER_DISCOVERING, MANAGER_STANDBY, MANAGER_MASTER };

struct manager_info {
    uint64_t guid; /* of its port */
    uint32_t activity;
    uint8_t state, priority;
};

/* The one that a local port names, or another in that port's fabric. */
struct manager {
    char *name;
    const struct manager *principal; /* of its subnet; NULL if it is that one */
    struct manager_info info;
    uint16_t lid;
    bool is_expected; /* the local link is up, so there should be one */
    int64_t asked_at, answered_at;
    int64_t silent_since; /* 0 while it answers */
    int64_t missed_at;    /* when the last question that timed out was asked */
    uint64_t activity;    /* a total that does not wrap */
    uint64_t master_guid, failovers;
    unsigned health; /* the level that was last announced */
};

static inline bool manager_was_asked(const struct manager *manager, const struct horizon *horizon)
{
    return manager->is_expected && manager->asked_at >= horizon->since[FACET_LINK];
}

static inline bool manager_answers(const struct manager *manager, const struct horizon *horizon)
{
    return manager_was_asked(manager, horizon) && !manager->silent_since &&
           manager->answered_at >= horizon->since[FACET_LINK];
}

/* For a fetch, also if the question has not timed out yet. */
static inline bool manager_is_silent(const struct manager *manager, const struct horizon *horizon)
{
    return manager_was_asked(manager, horizon) && !manager_answers(manager, horizon);
}

/* Whether questions this many seconds apart, and all between them, have timed out. */
static inline bool manager_is_gone(const struct manager *manager, unsigned seconds)
{
    return !manager->lid || (manager->silent_since && manager->missed_at - manager->silent_since >=
                                                          seconds * G_TIME_SPAN_SECOND);
}

static inline bool manager_is_awaited(const struct manager *manager)
{
    return manager && manager->is_expected && !manager->silent_since &&
           manager->answered_at < manager->asked_at;
}

const char *manager_state_name(unsigned state);

enum { TRAP_KIND_COUNT = 15 };

/* Which instance of sm.traps counts a trap, and the name of each. */
unsigned trap_kind(unsigned number);
const char *trap_kind_name(unsigned kind);

struct plugin_status {
    bool has_connected;
    uint64_t connections, messages, lost, rejected;
    uint64_t traps[TRAP_KIND_COUNT];
    int64_t sweep_took;      /* the last heavy one; 0 if unknown */
    unsigned perfmgr_period; /* seconds; 0 until it has reported */
};
