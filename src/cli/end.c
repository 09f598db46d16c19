#include "cli/end.h"

#include <string.h>

#include "model/port.h"

static guint hash_address(gconstpointer key)
{
    const struct address *address = key;

    /* GUIDs often differ in a few low bits only, as port numbers do. */
    return (guint)((address->guid * 0x9e3779b97f4a7c15) >> 32) + address->number;
}

static gboolean same_address(gconstpointer a, gconstpointer b)
{
    const struct address *one = a, *other = b;

    return one->guid == other->guid && one->number == other->number;
}

GHashTable *address_table_new(void)
{
    return g_hash_table_new(hash_address, same_address);
}

void end_set_text(struct end *end, enum field field, const char *text)
{
    if (g_strcmp0(end->values[field].text, text) != 0) {
        g_free(end->values[field].text);
        end->values[field].text = g_strdup(text);
    }
    end->known |= FIELD(field);
}

void end_clear(struct end *end)
{
    for (enum field field = 0; field < FIELD_COUNTER; field++)
        if (field_type(field) == HOLDS_TEXT)
            g_free(end->values[field].text);
    g_free(end->instance_name);
    g_free(end->label);
    g_free(end->meter);
}

const char *end_name(const struct end *end)
{
    /* A name that has lost its value is still better than a GUID. */
    const char *name = end->at.guid ? end->values[FIELD_NAME].text : NULL;

    return name && name[0] ? name : end->label;
}

char *end_unique_name(const struct end *end)
{
    return end->has_namesake ? g_strdup_printf("%s (%s)", end_name(end), end->label)
                             : g_strdup(end_name(end));
}

bool end_is_switch(const struct end *end)
{
    return g_strcmp0(end->values[FIELD_TYPE].text, node_type_name(NODE_SWITCH)) == 0;
}

bool end_is_down(const struct end *end)
{
    static const struct link down = { .state = STATE_DOWN };

    return g_strcmp0(end_text(end, FIELD_STATE), link_state_name(&down)) == 0;
}

bool end_name_contains(const struct end *end, const char *text)
{
    const char *description = end_text(end, FIELD_NAME);

    return strcasestr(end->at.guid ? end_name(end) : end->instance_name, text) ||
           (description && strcasestr(description, text));
}

bool end_has_guid(const struct end *end, uint64_t guid)
{
    return guid && (end->at.guid == guid || end_number(end, FIELD_GUID) == guid);
}

int end_compare(const struct end *one, const struct end *other)
{
    int order = one->at.guid && one->at.guid == other->at.guid
                    ? 0
                    : strverscmp(end_name(one), end_name(other));

    if (!order && one->at.guid != other->at.guid)
        return one->at.guid < other->at.guid ? -1 : 1;
    return order ? order : one->at.number - other->at.number;
}

int end_compare_pointers(gconstpointer one, gconstpointer other)
{
    return end_compare(*(const struct end *const *)one, *(const struct end *const *)other);
}

bool end_leads(const struct end *end)
{
    const struct end *peer = end->peer;

    if (!peer || !peer->is_served || peer->peer != end)
        return true;
    if (end_is_switch(end) != end_is_switch(peer))
        return end_is_switch(end);
    return end_compare(end, peer) <= 0;
}

const struct end *end_that_knows(const struct end *end, enum field field)
{
    return end_has(end, field) ? end : end->peer;
}

bool end_link_is_down(const struct end *end)
{
    return end_is_down(end) || end_is_down(end->peer);
}

static bool is_found_degraded(const struct end *end)
{
    return end_has(end, FIELD_FINDINGS) && strstr(end_text(end, FIELD_FINDINGS), "\"degraded\"");
}

bool end_link_is_degraded(const struct end *end)
{
    if (end_has(end, FIELD_LEVEL))
        return is_found_degraded(end) || is_found_degraded(end->peer);
    return end_real(end_that_knows(end, FIELD_GBPS), FIELD_GBPS) <
           end_real(end_that_knows(end, FIELD_BEST_GBPS), FIELD_BEST_GBPS);
}

static enum level end_level(const struct end *end)
{
    return end_has(end, FIELD_LEVEL) ? level_of(end_number(end, FIELD_LEVEL)) : LEVEL_UNKNOWN;
}

enum level end_link_level(const struct end *end)
{
    return level_worse(end_level(end),
                       end->peer && end->peer->is_served ? end_level(end->peer) : LEVEL_OK);
}

void table_end(struct table *table, const struct end *end)
{
    g_autofree char *unique = end && table_is_for_people() ? end_unique_name(end) : NULL;

    table_text(table, unique || !end ? unique : end_name(end));
    table_number_unless_zero(table, end ? end->at.number : 0);
    table_number_unless_zero(table,
                             end && end->at.guid ? end->at.guid : end_number(end, FIELD_GUID));
    table_field(table, end, FIELD_LID);
}

void table_field(struct table *table, const struct end *end, enum field field)
{
    if (!end_has(end, field))
        table_blank(table);
    else if (field_type(field) == HOLDS_TEXT)
        table_text(table, end_text(end, field));
    else if (field_type(field) == HOLDS_REAL)
        table_real(table, end_real(end, field));
    else
        table_number(table, end_number(end, field));
}
