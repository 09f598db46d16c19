#include "collect/roster.h"

#include "model/fault.h"

struct roster *roster_new(const struct commons *commons)
{
    struct roster *roster = g_new0(struct roster, 1);

    roster->commons = commons;
    roster->collectors = g_ptr_array_new();
    roster->adapters = g_ptr_array_new();
    roster->local_watches =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)watch_free);
    return roster;
}

void roster_free(struct roster *roster)
{
    for (unsigned i = 0; i < roster->collectors->len; i++)
        collector_stop(roster->collectors->pdata[i]);
    g_ptr_array_unref(roster->collectors);
    g_ptr_array_unref(roster->adapters);
    g_clear_pointer(&roster->listed, g_ptr_array_unref);
    g_hash_table_unref(roster->local_watches);
    g_free(roster);
}

static void publish(const struct roster *roster, enum domain domain, const char *name,
                    void *subject)
{
    if (ledger_set_instance(roster->commons->ledger, domain, name, subject))
        keeper_save_now(roster->commons->keeper);
}

static void mark_shared_guids(const GPtrArray *adapters)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (unsigned i = 0; i < adapters->len; i++) {
        struct adapter *adapter = adapters->pdata[i];
        bool shared = !g_hash_table_add(seen, &adapter->node_guid);

        for (unsigned j = 0; j < adapter->ports->len; j++)
            g_array_index(adapter->ports, struct local_port, j).shares_guid = shared;
    }
}

void roster_set_adapters(struct roster *roster, GPtrArray *adapters)
{
    g_autoptr(GPtrArray) old = roster->adapters;

    mark_shared_guids(adapters);
    g_mutex_lock(&roster->commons->ledger->lock);
    for (unsigned i = 0; i < old->len; i++)
        publish(roster, DOMAIN_ADAPTER, ((const struct adapter *)old->pdata[i])->name, NULL);
    for (unsigned i = 0; i < adapters->len; i++)
        publish(roster, DOMAIN_ADAPTER, ((const struct adapter *)adapters->pdata[i])->name,
                adapters->pdata[i]);
    roster->adapters = adapters;
    g_mutex_unlock(&roster->commons->ledger->lock);
}

void roster_set_list(struct roster *roster, const struct port_list *list)
{
    if (!roster->listed)
        roster->listed = g_ptr_array_new_with_free_func((GDestroyNotify)watch_free);
    g_mutex_lock(&roster->commons->ledger->lock);
    for (unsigned i = 0; i < list->listings->len; i++) {
        struct watch *watch = watch_new(&g_array_index(list->listings, struct listing, i),
                                        roster->commons->settings.timeout_ms);

        g_ptr_array_add(roster->listed, watch);
        publish(roster, DOMAIN_PORT, watch->listing.name, watch);
    }
    g_mutex_unlock(&roster->commons->ledger->lock);
}

static void post_clear(gpointer post)
{
    g_ptr_array_unref(((struct post *)post)->watches);
}

static GArray *list_posts(const GPtrArray *adapters)
{
    GArray *posts = g_array_new(FALSE, FALSE, sizeof(struct post));

    g_array_set_clear_func(posts, post_clear);
    for (unsigned i = 0; i < adapters->len; i++) {
        const struct adapter *adapter = adapters->pdata[i];

        for (unsigned j = 0; j < adapter->ports->len; j++) {
            struct post post = { &g_array_index(adapter->ports, struct local_port, j),
                                 g_ptr_array_new(), false };

            g_array_append_val(posts, post);
        }
    }
    return posts;
}

/* A local port serves itself whatever the list says, since it alone can tell that it is down. */
static struct post *post_for(GArray *posts, const struct listing *listing)
{
    struct post *itself = NULL, *via = NULL;

    for (unsigned i = 0; i < posts->len; i++) {
        struct post *post = &g_array_index(posts, struct post, i);
        bool is_via = post->port->identity.port_number == listing->via_number &&
                      g_ascii_strcasecmp(post->port->device, listing->via_device) == 0;

        if (is_via)
            via = post;
        if (local_port_is_listed_as(post->port, listing) && (is_via || !itself))
            itself = post;
    }
    if (!itself && !(via && via->port->speaks_mads)) {
        fault_report("the port list names %s:%u after \"via\", but this host has no such "
                     "InfiniBand port",
                     listing->via_device, listing->via_number);
        return NULL;
    }
    return itself ? itself : via;
}

static void assign_listed(const struct roster *roster, GArray *posts)
{
    for (unsigned i = 0; i < roster->listed->len; i++) {
        struct watch *watch = roster->listed->pdata[i];
        struct post *post = post_for(posts, &watch->listing);

        if (post)
            g_ptr_array_add(post->watches, watch);
    }
}

static void assign_local(struct roster *roster, GArray *posts)
{
    GHashTableIter known;
    gpointer key;

    g_mutex_lock(&roster->commons->ledger->lock);
    g_hash_table_iter_init(&known, roster->local_watches);
    while (g_hash_table_iter_next(&known, &key, NULL))
        publish(roster, DOMAIN_PORT, key, NULL);
    for (unsigned i = 0; i < posts->len; i++) {
        struct post *post = &g_array_index(posts, struct post, i);
        g_autofree char *name = local_port_name(post->port);
        struct watch *watch = g_hash_table_lookup(roster->local_watches, name);

        if (!watch) {
            watch =
                watch_new(&(struct listing){ .name = name }, roster->commons->settings.timeout_ms);
            g_hash_table_insert(roster->local_watches, watch->listing.name, watch);
        }
        publish(roster, DOMAIN_PORT, name, watch);
        g_ptr_array_add(post->watches, watch);
    }
    g_mutex_unlock(&roster->commons->ledger->lock);
}

/* Removes the post that the collector serves, if there is one. */
static bool claim_post(const struct collector *collector, GArray *posts)
{
    for (unsigned i = 0; i < posts->len; i++)
        if (collector_serves(collector, &g_array_index(posts, struct post, i))) {
            g_array_remove_index(posts, i);
            return true;
        }
    return false;
}

static bool is_named(const struct local_port *port, const char *name)
{
    g_autofree char *own = local_port_name(port);

    return g_ascii_strcasecmp(own, name) == 0;
}

static void assign_fabric(const struct roster *roster, GArray *posts)
{
    char **names = roster->commons->settings.fabric_ports;
    bool any = false;

    for (unsigned i = 0; !names && i < posts->len; i++) {
        struct post *post = &g_array_index(posts, struct post, i);

        any |= post->sweeps_fabric = post->port->speaks_mads && !post->port->shares_guid;
    }
    for (char **name = names; name && *name && **name; name++) {
        bool found = false;

        for (unsigned i = 0; i < posts->len; i++) {
            struct post *post = &g_array_index(posts, struct post, i);

            if (post->port->speaks_mads && is_named(post->port, *name))
                any = found = post->sweeps_fabric = true;
        }
        if (!found)
            fault_report("the settings name %s for the fabric, but this host has no such "
                         "InfiniBand port",
                         *name);
    }
    if (!any)
        fault_report("no fabric is swept: this host has no usable InfiniBand port");
}

static void dismiss_collectors(struct roster *roster, GArray *posts)
{
    g_autoptr(GPtrArray) dismissed = g_ptr_array_new_with_free_func((GDestroyNotify)collector_stop);

    g_mutex_lock(&roster->commons->ledger->lock);
    for (unsigned i = roster->collectors->len; i-- > 0;)
        if (!claim_post(roster->collectors->pdata[i], posts))
            g_ptr_array_add(dismissed, g_ptr_array_remove_index_fast(roster->collectors, i));
    g_mutex_unlock(&roster->commons->ledger->lock);
}

void roster_assign(struct roster *roster)
{
    g_autoptr(GArray) posts = list_posts(roster->adapters);

    if (roster->listed)
        assign_listed(roster, posts);
    else
        assign_local(roster, posts);
    if (roster->commons->settings.fabric)
        assign_fabric(roster, posts);
    dismiss_collectors(roster, posts);
    for (unsigned i = 0; i < posts->len; i++) {
        const struct post *post = &g_array_index(posts, struct post, i);
        struct collector *collector;

        if (!post->watches->len && !post->sweeps_fabric)
            continue;
        collector = collector_start(roster->commons, post);
        g_mutex_lock(&roster->commons->ledger->lock);
        g_ptr_array_add(roster->collectors, collector);
        g_mutex_unlock(&roster->commons->ledger->lock);
    }
}
