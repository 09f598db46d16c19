#include "metrics/rows.h"

const struct port *fresh_port(const struct metric *metric, const void *subject,
                              const struct view *view)
{
    const struct port *port = subject_port(metric->domain, subject);

    return port && port_is_fresh(port, metric->needs & NEED_OWN, view_horizon(view, metric)) ? port
                                                                                             : NULL;
}

void add_rows(GArray *table, enum domain domain, const struct metric *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct metric row = rows[i];

        row.domain = domain;
        g_array_append_val(table, row);
    }
}

static void add_fabric_twin(GArray *table, struct metric row)
{
    g_autofree char *name = g_strconcat("fabric.", row.name, NULL);

    row.name = g_intern_string(name);
    row.cluster = row.cluster == CLUSTER_IDENTITY ? CLUSTER_FABRIC_IDENTITY : CLUSTER_FABRIC_PORT;
    /* Discovery knows the peer, and it holds for as long as the link is up. */
    if (row.needs & NEED_PEER)
        row.needs = FACET(FACET_LINK);
    add_rows(table, DOMAIN_FABRIC, &row, 1);
}

void add_twin_rows(GArray *table, const struct metric *rows, size_t count)
{
    add_rows(table, DOMAIN_PORT, rows, count);
    for (size_t i = 0; i < count; i++)
        add_fabric_twin(table, rows[i]);
}
