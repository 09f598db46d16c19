/* The PMAPI calls behind a feed: looking metrics up, fetching them and decoding their values. */
#pragma once

#include "cli/scene.h"

struct tap;

/* What one fetch or one record of an archive brought. */
struct sample {
    double time;
    field_set fields;
    field_set failed; /* those that had an error for their values */
    int fault;        /* that error */
    bool is_gap;      /* an archive's mark, or a restart of the agent */
};

struct tap *tap_new(struct scene *scene, bool is_archive);
void tap_free(struct tap *tap);

/* Looks up the fields' metrics, for the scene's kind of port. Returns 0 or PCP's error. */
int tap_look_up(struct tap *tap, field_set wanted, field_set *offered);
/* How many instances a field has now, or has ever had in an archive; or PCP's error. */
int tap_count_instances(struct tap *tap, enum field field);
/* Gives the scene the instances of this moment. Returns their number, or PCP's error. */
int tap_list_instances(struct tap *tap);
/* Leaves all other instances out of a live agent's fetches. */
void tap_choose(struct tap *tap, int *instances, int count);

/* Fetches from a live agent into the scene. Returns 0 or PCP's error, as do the next two. */
int tap_fetch(struct tap *tap, field_set fields, struct sample *sample);
int tap_seek(struct tap *tap, double time, bool backwards);
/* Reads an archive's next record, unless it is later than `until`. PM_ERR_EOL if there is none. */
int tap_read(struct tap *tap, field_set fields, double until, struct sample *sample);
