/* Each subtree adds its rows to an array of struct metric. */
#pragma once

#include "metrics/metric.h"

#define NAME_DETAIL                                                                                \
    "From the node name map, else the node's own description, with anything unprintable replaced."

void add_adapter_metrics(GArray *table);
void add_port_metrics(GArray *table);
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
static inline void add_rows(GArray *table, enum domain domain, const struct metric *rows,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct metric row = rows[i];

        row.domain = domain;
        g_array_append_val(table, row);
    }
}
