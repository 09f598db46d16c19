#include "sa/kind.h"

#include <glib.h>

const struct sa_kind *const sa_kinds[] = {
    &sa_class,       &sa_nodes,    &sa_ports,   &sa_switches,      &sa_links, &sa_paths,
    &sa_managers,    &sa_services, &sa_members, &sa_subscriptions, &sa_pkeys, &sa_lane_maps,
    &sa_arbitration, &sa_guids,    &sa_unicast, &sa_multicast,     NULL,
};

const struct sa_field *sa_kind_field(const struct sa_kind *kind, const char *key)
{
    const struct sa_field *field = kind->fields;

    while (!g_str_equal(field->key, key))
        field++;
    return field;
}

uint64_t sa_kind_number(const struct sa_kind *kind, const struct sa_row *row, const char *key)
{
    return sa_field_number(sa_kind_field(kind, key), row);
}

bool sa_kind_allows(const struct sa_kind *kind, enum sa_selector selector)
{
    for (const struct sa_field *field = kind->fields; field->key; field++)
        if (field->selector == selector)
            return true;
    return false;
}
