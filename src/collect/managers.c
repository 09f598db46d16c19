#include "collect/managers.h"

#include "model/text.h"

enum { IS_MANAGER = 0x2 };

struct inquiry {
    struct mad_request request;
    struct managers *managers;
    struct manager *manager;
    uint16_t lid;
    bool is_due, is_pending;
};

struct managers {
    struct site *site;
    GPtrArray *inquiries; /* the first is of the principal */
};

static struct inquiry *inquiry_for(struct managers *managers, const char *name)
{
    struct manager *manager = ledger_manager(managers->site->commons->ledger, name);
    struct inquiry *inquiry;

    for (unsigned i = 0; i < managers->inquiries->len; i++)
        if (((struct inquiry *)managers->inquiries->pdata[i])->manager == manager)
            return managers->inquiries->pdata[i];
    inquiry = g_new(struct inquiry, 1);
    *inquiry = (struct inquiry){ .managers = managers, .manager = manager };
    g_ptr_array_add(managers->inquiries, inquiry);
    return inquiry;
}

static void publish(const struct site *site, struct manager *manager, bool is_present)
{
    if (ledger_set_instance(site->commons->ledger, DOMAIN_MANAGER, manager->name,
                            is_present ? manager : NULL))
        keeper_save_now(site->commons->keeper);
    manager->is_expected &= is_present;
}

struct managers *managers_new(struct site *site)
{
    struct managers *managers = g_new(struct managers, 1);

    *managers = (struct managers){ site, g_ptr_array_new_with_free_func(g_free) };
    publish(site, inquiry_for(managers, site->name)->manager, true);
    return managers;
}

static void withdraw(const struct managers *managers, unsigned first)
{
    for (unsigned i = first; i < managers->inquiries->len; i++)
        publish(managers->site, ((struct inquiry *)managers->inquiries->pdata[i])->manager, false);
}

void managers_withdraw(const struct managers *managers)
{
    withdraw(managers, 0);
}

void managers_free(struct managers *managers)
{
    g_ptr_array_unref(managers->inquiries);
    g_free(managers);
}

static void plan_inquiry(struct inquiry *inquiry, uint16_t lid, int64_t since)
{
    struct manager *manager = inquiry->manager;

    manager->is_expected = true;
    manager->lid = lid;
    if (manager->asked_at >= since)
        return;
    manager->asked_at = g_get_monotonic_time();
    if (!lid && !manager->silent_since)
        manager->silent_since = manager->asked_at;
    if (!lid || inquiry->is_pending)
        return;
    inquiry->is_due = true;
    inquiry->lid = lid;
    /* A busy manager is slower than a probe may be. Only the others can be many. */
    inquiry->request.probe = manager->principal && manager->silent_since;
}

static void plan_others(struct managers *managers, const struct manager *principal, int64_t since)
{
    const struct site *site = managers->site;

    for (unsigned i = 0; i < site->members->len; i++) {
        const struct endpoint *endpoint = site->members->pdata[i];
        const struct port *port = node_find_port(
            endpoint->node,
            endpoint->identity.type == NODE_SWITCH ? 0 : endpoint->identity.port_number);
        char name[sizeof("0x0123456789abcdef")];
        struct inquiry *inquiry;

        if (!port || port->sweeper != site || !(port->link.capabilities & IS_MANAGER) ||
            !endpoint->lid || endpoint->lid == site->link.sm_lid)
            continue;
        g_snprintf(name, sizeof(name), GUID_FORMAT, endpoint->identity.port_guid);
        inquiry = inquiry_for(managers, name);
        inquiry->manager->principal = principal;
        publish(site, inquiry->manager, true);
        plan_inquiry(inquiry, endpoint->lid, since);
    }
}

void managers_plan(struct managers *managers, int64_t since)
{
    struct inquiry *principal = managers->inquiries->pdata[0];
    const struct site *site = managers->site;

    withdraw(managers, 1);
    principal->manager->is_expected = false;
    if (!link_is_up(&site->link) || !site_may_send_smp(site)) {
        principal->manager->silent_since = 0;
        return;
    }
    plan_inquiry(principal, site->link.sm_lid, since);
    plan_others(managers, principal->manager, since);
}

bool managers_are_in_doubt(const struct managers *managers)
{
    const struct manager *principal = ((struct inquiry *)managers->inquiries->pdata[0])->manager;

    return principal->silent_since &&
           !manager_is_gone(principal,
                            managers->site->commons->settings.rules.of[RULE_NO_MANAGER].window);
}

static void enter_answer(struct ledger *ledger, struct manager *manager, struct manager_info info,
                         int64_t now)
{
    struct whom whom = { .name = manager->name };
    bool is_same = manager->answered_at && info.guid == manager->info.guid;
    bool took_over = !manager->principal && info.state == MANAGER_MASTER && manager->master_guid &&
                     info.guid != manager->master_guid;

    if (took_over)
        journal_add(&ledger->journal, EVENT_MANAGER, now, whom,
                    "the subnet manager at " GUID_FORMAT " has taken over from " GUID_FORMAT,
                    info.guid, manager->master_guid);
    else if (manager->answered_at && (manager->silent_since || info.state != manager->info.state))
        journal_add(&ledger->journal, EVENT_MANAGER, now, whom, "the subnet manager is now %s",
                    manager_state_name(info.state));
    manager->failovers += took_over;
    if (info.state == MANAGER_MASTER)
        manager->master_guid = info.guid;
    /* A fall is a restart more often than a wrap. Another manager's past is not this one's. */
    if (!manager->answered_at || is_same)
        manager->activity +=
            info.activity - (info.activity >= manager->info.activity ? manager->info.activity : 0);
    manager->info = info;
    manager->answered_at = now;
    manager->silent_since = 0;
}

static void on_info(struct mad_request *request, const struct mad_reply *reply)
{
    struct inquiry *inquiry = request->owner;
    struct site *site = inquiry->managers->site;
    struct ledger *ledger = site->commons->ledger;
    struct manager *manager = inquiry->manager;

    site_lock(site);
    inquiry->is_pending = false;
    if (reply->outcome != MAD_ANSWERED)
        manager->missed_at = reply->asked_at;
    if (reply->outcome == MAD_ANSWERED) {
        enter_answer(ledger, manager, smp_read_manager(smp_data(reply)), reply->at);
    } else if (!manager->silent_since) {
        manager->silent_since = reply->asked_at;
        journal_add(&ledger->journal, EVENT_MANAGER, reply->at,
                    (struct whom){ .name = manager->name },
                    "the subnet manager at LID %u does not answer", request->to.lid);
    }
    site_unlock(site);
}

void managers_start(struct managers *managers)
{
    const struct site *site = managers->site;

    for (unsigned i = 0; site->engine && i < managers->inquiries->len; i++) {
        struct inquiry *inquiry = managers->inquiries->pdata[i];

        if (!inquiry->is_due)
            continue;
        inquiry->is_due = false;
        inquiry->is_pending = true;
        smp_ask(&inquiry->request,
                &(struct smp_route){ .lid = inquiry->lid, .m_key = site->commons->settings.m_key },
                SMP_MANAGER_INFO, 0);
        inquiry->request.timeout_ms = site->commons->settings.timeout_ms;
        inquiry->request.done = on_info;
        inquiry->request.owner = inquiry;
        mad_engine_submit(site->engine, &inquiry->request);
    }
}
