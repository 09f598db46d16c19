#include "sa/place.h"

#include <arpa/inet.h>

#include "mad/wire.h"
#include "model/port.h"
#include "model/text.h"

enum { GUID_DIGITS = 16, MOST_LIDS_NAMED = 8, MOST_PATHS = 127 };

static bool is_hex(const char *text)
{
    return g_ascii_strncasecmp(text, "0x", 2) == 0;
}

enum sa_selector sa_select_address(struct sa_selection *selection, const char *word)
{
    /* A host may well be called "c1" or "db02". */
    bool may_be_guid = is_hex(word) || strchr(word, ':') || strlen(word) == GUID_DIGITS;
    uint8_t gid[SA_GID_SIZE];
    uint64_t number;

    if (strlen(word) < GUID_DIGITS && text_to_integer(word, 1, UINT16_MAX, &number)) {
        sa_select(selection, SELECT_LID, number);
        return SELECT_LID;
    }
    if (may_be_guid && text_to_guid(word, &number) && number) {
        sa_select(selection, SELECT_PORT_GUID, number);
        return SELECT_PORT_GUID;
    }
    if (inet_pton(AF_INET6, word, gid) != 1)
        return SELECT_NOTHING;
    sa_select_bytes(selection, SELECT_GID, gid, sizeof(gid));
    return SELECT_GID;
}

static struct sa_place place_of(const struct sa_row *row)
{
    struct sa_place place = {
        .node_guid = sa_kind_number(&sa_nodes, row, "node_guid"),
        .port_guid = sa_kind_number(&sa_nodes, row, "port_guid"),
        .lid = (uint16_t)sa_kind_number(&sa_nodes, row, "lid"),
        .is_switch = sa_kind_number(&sa_nodes, row, "type") == NODE_SWITCH,
    };
    struct sa_value name;

    sa_field_read(sa_kind_field(&sa_nodes, "description"), row, &name);
    g_strlcpy(place.name, name.text, sizeof(place.name));
    return place;
}

/* Compares the description as it is shown, since that is what people copy. */
static bool is_called(const struct sa_place *place, const char *name)
{
    g_autofree char *shown = text_printable(place->name, SA_NAME_SIZE);

    return g_str_has_prefix(shown, name) && (!shown[strlen(name)] || shown[strlen(name)] == ' ');
}

/* Adds to `places` the selected ports that have that name, or with NULL any name. */
static bool gather(struct sa_client *client, const struct sa_selection *selection, const char *name,
                   GArray *places, GError **error)
{
    g_autoptr(sa_table) nodes = sa_table_fetch(client, &sa_nodes, selection, error);

    for (unsigned i = 0; nodes && i < nodes->rows->len; i++) {
        struct sa_place place = place_of(sa_table_row(nodes, i));

        if (!name || is_called(&place, name))
            g_array_append_val(places, place);
    }
    return nodes != NULL;
}

/* A word's first meaning, and the one that is tried if no port fits that. */
static bool gather_by_word(struct sa_client *client, const char *word, GArray *places,
                           GError **error)
{
    struct sa_selection first = { 0 }, second = { 0 };
    enum sa_selector form = sa_select_address(&first, word);

    if (form == SELECT_GID) {
        const uint8_t *gid = (const uint8_t *)first.values[SELECT_GID].text;

        if (wire_get(gid, 8) != sa_client_origin(client)->link.gid_prefix)
            return true;
        sa_select(&second, SELECT_PORT_GUID, wire_get(gid + 8, 8));
        return gather(client, &second, NULL, places, error);
    }
    if (form == SELECT_PORT_GUID)
        sa_select(&second, SELECT_NODE_GUID, first.values[SELECT_PORT_GUID].number);
    if (form == SELECT_NOTHING) {
        if (!word[0] || strlen(word) > SA_NAME_SIZE)
            return true;
        sa_select_bytes(&first, SELECT_DESCRIPTION, word, strlen(word));
    }
    return gather(client, &first, NULL, places, error) &&
           (places->len || form == SELECT_LID ||
            gather(client, &second, form == SELECT_NOTHING ? word : NULL, places, error));
}

bool sa_place_find(struct sa_client *client, const char *word, struct sa_place *place,
                   GError **error)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct sa_place));
    g_autoptr(GString) lids = g_string_new(NULL);

    if (!gather_by_word(client, word, places, error))
        return false;
    if (!places->len)
        return sa_fault(error, SA_FAULT_NO_MATCH, "no port matches \"%s\"", word);
    *place = g_array_index(places, struct sa_place, 0);
    for (unsigned i = 0; i < MIN(places->len, MOST_LIDS_NAMED); i++)
        g_string_append_printf(lids, i ? ", %u" : "%u",
                               g_array_index(places, struct sa_place, i).lid);
    return places->len == 1 ||
           sa_fault(error, SA_FAULT_UNABLE, "\"%s\" fits %u ports; give one's LID: %s%s", word,
                    places->len, lids->str, places->len > MOST_LIDS_NAMED ? ", ..." : "");
}

bool sa_place_at(struct sa_client *client, uint16_t lid, struct sa_place *place, GError **error)
{
    g_autofree char *word = g_strdup_printf("%u", lid);

    return sa_place_find(client, word, place, error);
}

sa_table *sa_paths_fetch(struct sa_client *client, const char *word,
                         const struct sa_selection *selection, GError **error)
{
    const struct sa_origin *origin = sa_client_origin(client);
    struct sa_selection wanted = *selection;
    enum sa_selector form = word ? sa_select_address(&wanted, word) : SELECT_LID;
    struct sa_place place;

    /* A GID goes as it is: it may be an alias, a group, or in another subnet. */
    if (form != SELECT_LID && form != SELECT_GID) {
        if (!sa_place_find(client, word, &place, error))
            return NULL;
        sa_select_gid(&wanted, SELECT_GID, origin->link.gid_prefix, place.port_guid);
    }
    sa_select_gid(&wanted, SELECT_SOURCE_GID, origin->link.gid_prefix, origin->guid);
    sa_select(&wanted, SELECT_PATH_COUNT, MOST_PATHS);
    return sa_table_fetch(client, &sa_paths, &wanted, error);
}
