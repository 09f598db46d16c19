/* Each subtree adds its rows to an array of struct metric. */
#pragma once

#include "metrics/metric.h"

#define NAME_DETAIL                                                                                \
    "From the node name map, else the node's own description, with anything unprintable replaced."

void add_adapter_metrics(GArray *table);
void add_link_metrics(GArray *table);
void add_quality_metrics(GArray *table);
void add_peer_metrics(GArray *table);
void add_counter_metrics(GArray *table);
void add_local_port_metrics(GArray *table);
void add_tally_metrics(GArray *table);
void add_switch_metrics(GArray *table);
void add_control_metrics(GArray *table);
void add_health_metrics(GArray *table);
void add_manager_metrics(GArray *table);
void add_event_metrics(GArray *table);
void add_sweep_metrics(GArray *table);

/* Copies rows, giving each the same instance domain. */
void add_rows(GArray *table, enum domain domain, const struct metric *rows, size_t count);
/* Copies rows of port.*, and gives each its twin in fabric.port.*. */
void add_twin_rows(GArray *table, const struct metric *rows, size_t count);

/* For readers: the subject's port, if the facets that the metric needs of it are fresh. */
const struct port *fresh_port(const struct metric *metric, const void *subject,
                              const struct view *view);
