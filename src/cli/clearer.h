/* What pcp ib clear needs of a fabric, through the agent or by itself. What goes wrong is fatal. */
#pragma once

#include "cli/scene.h"

#define FIELDS_TO_CHOOSE_BY                                                                        \
    (FIELD(FIELD_NAME) | FIELD(FIELD_GUID) | FIELD(FIELD_STATE) | FIELD(FIELD_VIA))

struct clearer {
    struct scene *scene; /* the fabric's ports, with FIELDS_TO_CHOOSE_BY */
    bool is_complete;    /* discovery reached every node */
    bool is_agent;
    /* Takes the nodes' GUIDs, as uint64_t, and returns at once. */
    void (*start)(struct clearer *clearer, const GArray *nodes);
    unsigned (*count_pending)(struct clearer *clearer);
    /* Gives the scene FIELD_CLEAR_RESULT. */
    void (*collect)(struct clearer *clearer);
    void (*close)(struct clearer *clearer);
};

/* `via` is a glob of local ports, or NULL for all. */

/* NULL if no agent sweeps a fabric through such a port. */
struct clearer *clearer_through_agent(const char *via);
/* With 0, the timeout is that of the settings. */
struct clearer *clearer_by_itself(const char *via, int timeout_ms);

/* Resets what an agent monitors of the ports that were cleared without it. False if that fails. */
bool agent_follow_clear(const struct scene *cleared);

bool end_is_reached_via(const struct end *end, const char *via);
