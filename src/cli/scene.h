/* Every end that the metrics have shown, and which are cabled to which. */
#pragma once

#include "cli/end.h"

struct scene {
    bool is_fabric;
    GPtrArray *served; /* the ends that are instances now */
    struct end whole;  /* holds the fields that have no instances */
    /* An end lives as long as the scene, so pointers to it stay good. */
    GPtrArray *all;
    GHashTable *by_instance, *by_address, *by_name;
};

void scene_init(struct scene *scene);
void scene_clear(struct scene *scene);

/* Replaces the instance domain. */
void scene_set_instances(struct scene *scene, int count, const int *numbers, char *const *names);
/* NULL if there is no such instance. */
struct end *scene_instance(const struct scene *scene, int number);
/* Makes some fields unknown at every end. */
void scene_forget(struct scene *scene, field_set fields);
/* Sets each end's peer from its fields. */
void scene_join(struct scene *scene);
/* Sets has_namesake. */
void scene_find_namesakes(struct scene *scene);
/* Gives the peers of monitored ports the counters that were read on their behalf. */
void scene_share_far_data(struct scene *scene);
/* The ends that lead their links. Free the array. */
GPtrArray *scene_links(const struct scene *scene);
