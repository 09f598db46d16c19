#include "model/ledger.h"

#include "model/text.h"

static void instance_free(gpointer data)
{
    struct instance *instance = data;

    g_free(instance->name);
    g_free(instance);
}

static void add_fixed_instances(struct ledger *ledger)
{
    for (unsigned id = 0; id < HIWAT_COUNT; id++)
        ledger_set_instance(ledger, DOMAIN_HIWAT, counter_rows[id].hiwat_name,
                            &ledger->thresholds.hiwat[id]);
    for (unsigned kind = 0; kind < TRAP_KIND_COUNT; kind++)
        ledger_set_instance(ledger, DOMAIN_TRAP, trap_kind_name(kind), &ledger->plugin.traps[kind]);
    for (unsigned kind = 0; kind < EVENT_KIND_COUNT; kind++)
        ledger_set_instance(ledger, DOMAIN_EVENT, event_kind_name(kind),
                            &ledger->journal.counts[kind]);
}

struct ledger *ledger_new(const struct thresholds *thresholds)
{
    struct ledger *ledger = g_new0(struct ledger, 1);

    g_mutex_init(&ledger->lock);
    g_cond_init(&ledger->progress);
    ledger->nodes =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)node_free);
    ledger->devices =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)device_free);
    for (unsigned scope = 0; scope < HW_SCOPE_COUNT; scope++)
        hw_names_init(&ledger->hw_names[scope]);
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++) {
        ledger->instances[domain].by_number = g_ptr_array_new();
        ledger->instances[domain].by_name =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, instance_free);
    }
    ledger->subnets = g_ptr_array_new();
    ledger->managers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ledger->suspects = g_hash_table_new(NULL, NULL);
    journal_init(&ledger->journal);
    ledger->thresholds = *thresholds;
    add_fixed_instances(ledger);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    for (unsigned domain = 0; domain < DOMAIN_COUNT; domain++) {
        g_ptr_array_unref(ledger->instances[domain].by_number);
        g_hash_table_unref(ledger->instances[domain].by_name);
    }
    g_clear_pointer(&ledger->aliases, g_hash_table_unref);
    journal_clear(&ledger->journal);
    g_hash_table_unref(ledger->suspects);
    g_hash_table_unref(ledger->managers);
    g_ptr_array_unref(ledger->subnets);
    for (unsigned scope = 0; scope < HW_SCOPE_COUNT; scope++)
        hw_names_clear(&ledger->hw_names[scope]);
    g_hash_table_unref(ledger->devices);
    g_hash_table_unref(ledger->nodes);
    g_cond_clear(&ledger->progress);
    g_mutex_clear(&ledger->lock);
    g_free(ledger);
}

struct node *ledger_node(struct ledger *ledger, uint64_t guid)
{
    struct node *node = g_hash_table_lookup(ledger->nodes, &guid);

    if (!node) {
        node = node_new(guid);
        g_hash_table_insert(ledger->nodes, &node->guid, node);
    }
    return node;
}

struct manager *ledger_manager(struct ledger *ledger, const char *name)
{
    struct manager *manager = g_hash_table_lookup(ledger->managers, name);

    if (!manager) {
        manager = g_new0(struct manager, 1);
        manager->name = g_strdup(name);
        g_hash_table_insert(ledger->managers, manager->name, manager);
    }
    return manager;
}

struct device *ledger_device(struct ledger *ledger, const char *key)
{
    struct device *device = g_hash_table_lookup(ledger->devices, key);

    if (!device) {
        device = device_new(key);
        g_hash_table_insert(ledger->devices, device->key, device);
    }
    return device;
}

static bool far_end_is_down(enum domain domain, const void *subject, const struct horizon *horizon)
{
    const struct port *far;

    if (domain == DOMAIN_FABRIC)
        return port_far_end_is_down(subject, horizon->since[FACET_LINK]);
    far = ((const struct watch *)subject)->last_peer;
    return far && port_is_fresh(far, FACET(FACET_LINK), horizon) && !link_is_up(&far->link);
}

const struct link *subject_link(enum domain domain, const void *subject,
                                const struct horizon *horizon)
{
    static const struct link down = { .state = STATE_DOWN };
    const struct port *port = subject_port(domain, subject);

    if (!port)
        return NULL;
    if (port_is_fresh(port, FACET(FACET_LINK), horizon))
        return &port->link;
    /* An adapter whose cable is pulled cannot say so itself. */
    return far_end_is_down(domain, subject, horizon) ? &down : NULL;
}

const struct port *subject_linked_peer(enum domain domain, const struct port *port,
                                       const struct horizon *horizon)
{
    const struct port *peer;

    if (!port_is_fresh(port, FACET(FACET_LINK), horizon))
        return NULL;
    if (domain == DOMAIN_FABRIC)
        return port->peer;
    peer = port_current_peer(port, horizon);
    return peer && port_is_fresh(peer, FACET(FACET_LINK), horizon) ? peer : NULL;
}

enum discovery ledger_discovery(const struct ledger *ledger)
{
    bool known = false, complete = true;

    for (unsigned i = 0; i < ledger->subnets->len; i++) {
        const struct subnet_status *subnet = ledger->subnets->pdata[i];

        known |= subnet->active && subnet->discovery_took;
        complete &= !subnet->active || subnet->complete;
    }
    if (!known)
        return DISCOVERY_NONE;
    return complete ? DISCOVERY_COMPLETE : DISCOVERY_PARTIAL;
}

bool ledger_awaits_discovery(const struct ledger *ledger)
{
    for (unsigned i = 0; i < ledger->subnets->len; i++) {
        const struct subnet_status *subnet = ledger->subnets->pdata[i];

        if (subnet->active && !subnet->discovery_took)
            return true;
    }
    return !ledger->activity.discoveries;
}

const char *ledger_via(const struct ledger *ledger, const struct port *port)
{
    for (unsigned i = 0; i < ledger->subnets->len; i++) {
        const struct subnet_status *subnet = ledger->subnets->pdata[i];

        if (subnet->sweeper == port->sweeper)
            return subnet->via;
    }
    return NULL;
}

enum save_state ledger_save_state(const struct ledger *ledger, uint64_t ticket)
{
    if (ticket <= ledger->save_done)
        return SAVE_DONE;
    return ticket <= ledger->save_finished ? SAVE_FAILED : SAVE_PENDING;
}

const char *ledger_clear_result(const struct ledger *ledger, const struct port *port, int64_t now)
{
    enum save_state save = ledger_save_state(ledger, port->clear ? port->clear->ticket : 0);

    if (save == SAVE_DONE)
        return port_clear_result(port, now);
    return save == SAVE_PENDING && now < port->clear->deadline
               ? CLEAR_PENDING
               : "is cleared, but the agent cannot save its totals";
}

unsigned ledger_count_pending_clears(const struct ledger *ledger)
{
    int64_t now = g_get_monotonic_time();
    unsigned count = 0;

    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_FABRIC); number++) {
        const struct port *port = ledger_subject(ledger, DOMAIN_FABRIC, number);

        count += port && g_strcmp0(ledger_clear_result(ledger, port, now), CLEAR_PENDING) == 0;
    }
    return count;
}

const char *ledger_alias_or(const struct ledger *ledger, uint64_t node_guid, const char *own_name)
{
    const char *alias = ledger->aliases ? g_hash_table_lookup(ledger->aliases, &node_guid) : NULL;

    return alias ? alias : own_name;
}

const char *ledger_node_name(const struct ledger *ledger, const struct node *node)
{
    return ledger_alias_or(ledger, node->guid, node->name);
}

const char *ledger_port_node_name(const struct ledger *ledger, const struct port *port)
{
    const char *local = port_as_local(port) ? port->files->device->adapter->description : NULL;

    return ledger_alias_or(ledger, port->node->guid,
                           local || port->node->is_device ? local : port->node->name);
}

static struct instance *add_instance(struct instance_table *table, const char *name, int number)
{
    struct instance *instance = g_new0(struct instance, 1);

    instance->name = g_strdup(name);
    instance->number = number;
    if ((unsigned)number >= table->by_number->len)
        g_ptr_array_set_size(table->by_number, number + 1);
    table->by_number->pdata[number] = instance;
    g_hash_table_insert(table->by_name, instance->name, instance);
    return instance;
}

bool ledger_restore_instance(struct ledger *ledger, enum domain domain, const char *name,
                             int number)
{
    struct instance_table *table = &ledger->instances[domain];

    if (g_hash_table_contains(table->by_name, name) ||
        ((unsigned)number < table->by_number->len && table->by_number->pdata[number]))
        return false;
    add_instance(table, name, number);
    return true;
}

bool ledger_set_instance(struct ledger *ledger, enum domain domain, const char *name, void *subject)
{
    struct instance_table *table = &ledger->instances[domain];
    struct instance *instance = g_hash_table_lookup(table->by_name, name);
    bool is_new = !instance;

    if (is_new)
        instance = add_instance(table, name, (int)table->by_number->len);
    instance->subject = subject;
    return is_new;
}

void ledger_drop_instance(struct ledger *ledger, enum domain domain, const char *name)
{
    struct instance_table *table = &ledger->instances[domain];
    const struct instance *instance = g_hash_table_lookup(table->by_name, name);

    if (!instance)
        return;
    table->by_number->pdata[instance->number] = NULL;
    g_hash_table_remove(table->by_name, name);
}

bool ledger_publish_switch(struct ledger *ledger, struct node *node)
{
    g_autofree char *name = NULL;

    if (node->type != NODE_SWITCH || node->is_device || node->published)
        return false;
    name = g_strdup_printf(GUID_FORMAT, node->guid);
    node->published = true;
    return ledger_set_instance(ledger, DOMAIN_SWITCH, name, node);
}

void ledger_drop_switch(struct ledger *ledger, struct node *node)
{
    g_autofree char *name = g_strdup_printf(GUID_FORMAT, node->guid);

    node->published = false;
    ledger_drop_instance(ledger, DOMAIN_SWITCH, name);
}

void *ledger_subject(const struct ledger *ledger, enum domain domain, unsigned number)
{
    const GPtrArray *instances = ledger->instances[domain].by_number;
    const struct instance *instance = number < instances->len ? instances->pdata[number] : NULL;

    return instance ? instance->subject : NULL;
}

void ledger_need_of_all_watches(const struct ledger *ledger, need_set needs)
{
    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_PORT); number++) {
        struct watch *watch = ledger_subject(ledger, DOMAIN_PORT, number);

        if (watch)
            watch->needs |= needs;
    }
}
