/* Samples from a live agent or an archive, poured into a scene. What goes wrong is fatal. */
#pragma once

#include "cli/context.h"
#include "cli/scene.h"

struct feed {
    struct context context;
    struct scene scene;
    field_set keys;    /* without one of which the command cannot work */
    field_set offered; /* of those wanted */
    field_set fresh;   /* brought by the last sample */
    double time;       /* of the last sample */
    bool follows_gap;  /* something before the last sample is missing */
    int fault;         /* PCP's error, if an archive has one in place of a key's values */

    /* The feed's own. */
    struct tap *tap;
    bool has_begun, is_narrow;
    double due_at, described_at; /* by the monotonic clock */
};

/* Takes the fabric if that has one of the keys, else the monitored ports. */
struct feed *feed_open(field_set keys, field_set wanted);
/* Takes the monitored ports; NULL if there are none with a key. Feeds may share a context. */
struct feed *feed_open_monitored(struct context context, field_set keys, field_set wanted);
void feed_free(struct feed *feed);
/* Fails unless all these fields are offered, and says what they were needed for. */
void feed_require(const struct feed *feed, field_set fields, const char *purpose);

/* Reads some fields as they are now, or as they were at the end of an archive's window. */
void feed_snapshot(struct feed *feed, field_set fields);
/* Waits for the next sample, or reads the window's next record. False when there are no more. */
bool feed_next(struct feed *feed);
/* From now on, asks a live agent for this end and its peer only. */
void feed_narrow(struct feed *feed, const struct end *end);
/* For a caption: "" for a live agent, else " at" and the time. Free it. */
char *feed_when(const struct feed *feed);
