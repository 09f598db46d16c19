#include "cli/change.h"

struct comparison {
    GHashTable *ends;      /* by their address, with the file's kind of GUID */
    GHashTable *explained; /* the ends whose links have been matched */
    GArray *changes;
    bool has_port_guids;
};

static uint64_t guid_of(const struct comparison *comparison, const struct end *end)
{
    /* A port that has fallen silent keeps the GUID that it last gave, if it gave one. */
    return comparison->has_port_guids ? end->values[FIELD_GUID].number : end->at.guid;
}

static const struct end *end_of(const struct comparison *comparison, const struct saved_port *port)
{
    return g_hash_table_lookup(comparison->ends,
                               &(struct address){ port->node->guid, port->number });
}

static bool is_linked(const struct end *end)
{
    return end && end->peer && !end_link_is_down(end);
}

/* A silent peer gives no port GUID, so its number has to do. */
static bool leads_to(const struct comparison *comparison, const struct end *end,
                     const struct saved_port *port)
{
    return is_linked(end) && end->peer->at.number == port->number &&
           (guid_of(comparison, end->peer) == port->node->guid || !guid_of(comparison, end->peer));
}

static void explain(struct comparison *comparison, const struct end *end)
{
    g_hash_table_add(comparison->explained, (gpointer)end);
    g_hash_table_add(comparison->explained, end->peer);
}

static void add(struct comparison *comparison, struct change change)
{
    g_array_append_val(comparison->changes, change);
}

double saved_gbps(const struct saved_link *link)
{
    double gbps = floor(link_lanes(&link->link) * link_lane_gbps(&link->link));

    return gbps > 0 ? gbps : NAN;
}

/* Switches are named first, as in pcp ib links. */
static unsigned first_side(const struct saved_link *link)
{
    return link->ends[0].node->type != NODE_SWITCH && link->ends[1].node->type == NODE_SWITCH;
}

static bool match_same(struct comparison *comparison, const struct saved_link *link)
{
    for (unsigned i = 0; i < 2; i++) {
        unsigned side = i ^ first_side(link);
        const struct end *end = end_of(comparison, &link->ends[side]);

        if (!leads_to(comparison, end, &link->ends[!side]))
            continue;
        explain(comparison, end);
        if (!guid_of(comparison, end->peer))
            add(comparison, (struct change){ CHANGE_UNKNOWN, link, side, NULL });
        else if (end_real(end_that_knows(end, FIELD_GBPS), FIELD_GBPS) < saved_gbps(link))
            add(comparison, (struct change){ CHANGE_SLOWER, link, side, end });
        return true;
    }
    return false;
}

/*
 * A cable has moved if one end has stayed, and the other is now on the same node or, failing that,
 * on another switch. Another adapter in its place is one link missing and one new.
 */
static bool match_moved(struct comparison *comparison, const struct saved_link *link,
                        bool to_same_node)
{
    for (unsigned side = 0; side < 2; side++) {
        const struct end *end = end_of(comparison, &link->ends[side]);
        const struct saved_node *left = link->ends[!side].node;

        if (!is_linked(end) || g_hash_table_contains(comparison->explained, end))
            continue;
        if (to_same_node ? guid_of(comparison, end->peer) == left->guid
                         : left->type == NODE_SWITCH && end_is_switch(end->peer)) {
            explain(comparison, end);
            add(comparison, (struct change){ CHANGE_MOVED, link, side, end });
            return true;
        }
    }
    return false;
}

static bool match_other_port(struct comparison *comparison, const struct saved_link *link)
{
    return match_moved(comparison, link, true);
}

static bool match_other_switch(struct comparison *comparison, const struct saved_link *link)
{
    return match_moved(comparison, link, false);
}

static bool match_nothing(struct comparison *comparison, const struct saved_link *link)
{
    bool is_gone = false, is_served = false;

    for (unsigned side = 0; side < 2; side++) {
        const struct end *end = end_of(comparison, &link->ends[side]);

        is_served |= end != NULL;
        is_gone |= end && (end->peer || end_is_down(end));
    }
    add(comparison, (struct change){ is_gone || !is_served ? CHANGE_MISSING : CHANGE_UNKNOWN, link,
                                     first_side(link), NULL });
    return true;
}

GArray *changes_between(const struct topofile *file, const struct scene *scene)
{
    /* The surer kinds of match come first, for all links. */
    static bool (*const passes[])(struct comparison *, const struct saved_link *) = {
        match_same, match_other_port, match_other_switch, match_nothing
    };
    g_autoptr(GHashTable) ends = address_table_new();
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(struct address));
    g_autofree bool *is_matched = g_new0(bool, file->links->len);
    g_autoptr(GPtrArray) links = scene_links(scene);
    struct comparison comparison = { ends, explained,
                                     g_array_new(FALSE, FALSE, sizeof(struct change)),
                                     file->has_port_guids };

    g_array_set_size(addresses, scene->served->len);
    for (unsigned i = 0; i < scene->served->len; i++) {
        struct address *address = &g_array_index(addresses, struct address, i);
        struct end *end = scene->served->pdata[i];

        *address = (struct address){ guid_of(&comparison, end), end->at.number };
        if (address->guid)
            g_hash_table_insert(ends, address, end);
    }
    for (unsigned pass = 0; pass < G_N_ELEMENTS(passes); pass++)
        for (unsigned i = 0; i < file->links->len; i++)
            is_matched[i] = is_matched[i] || passes[pass](&comparison, file->links->pdata[i]);
    for (unsigned i = 0; i < links->len; i++)
        if (is_linked(links->pdata[i]) && !g_hash_table_contains(explained, links->pdata[i]))
            add(&comparison, (struct change){ .kind = CHANGE_NEW, .now = links->pdata[i] });
    return comparison.changes;
}
