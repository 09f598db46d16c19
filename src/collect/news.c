#include "collect/news.h"

#include "health/history.h"
#include "health/judge.h"

/* One lost cable can silence a whole fabric, and must not be pushed out of the journal by it. */
enum { SILENCES_TOLD = 8 };

static struct whom whom_of(const struct ledger *ledger, const struct port *port)
{
    const struct local_port *local = port_as_local(port);

    /* Every adapter of a host may have the host's name, or none. */
    return (struct whom){ local && !port->linked_on ? local->device
                                                    : ledger_node_name(ledger, port->node),
                          port->node->guid, port->number };
}

static void note_lid(struct ledger *ledger, struct port *port, uint16_t lid, int64_t now)
{
    /* A switch has one LID, and so one event. */
    struct port *owner = port->node->type == NODE_SWITCH ? node_port(port->node, 0) : port;

    if (owner->last_lid && lid != owner->last_lid)
        journal_add(&ledger->journal, EVENT_LID, now, whom_of(ledger, owner),
                    "the LID has changed from %u to %u", owner->last_lid, lid);
    owner->last_lid = lid;
}

static void note_rate(struct ledger *ledger, struct port *port, const struct link *link,
                      int64_t now)
{
    struct link before = { .lanes = port->last_lanes, .speed = port->last_speed };

    if (before.lanes && (link->lanes != before.lanes || link->speed != before.speed))
        journal_add(&ledger->journal, EVENT_LINK_RATE, now, whom_of(ledger, port),
                    "the link has changed from %ux%s to %ux%s", before.lanes,
                    link_speed_name(&before), link->lanes, link_speed_name(link));
    port->last_lanes = link->lanes;
    port->last_speed = link->speed;
}

void news_set_link(struct ledger *ledger, struct port *port, const struct link *link, int64_t now)
{
    bool is_up = link_is_up(link);

    if (port->number && port->link.state && is_up != link_is_up(&port->link))
        journal_add(&ledger->journal, is_up ? EVENT_LINK_UP : EVENT_LINK_DOWN, now,
                    whom_of(ledger, port), "the link is %s", is_up ? "up" : "down");
    else if (port->has_bounced)
        journal_add(&ledger->journal, EVENT_LINK_DOWN, now, whom_of(ledger, port),
                    "the link has gone down and come back");
    port->has_bounced = false;
    if (port->number && is_up && link->lanes && link->speed)
        note_rate(ledger, port, link, now);
    if (link->lid)
        note_lid(ledger, port, link->lid, now);
    port_set_link(port, link, now);
}

struct totals_change news_add_reading(const struct commons *commons, struct port *port,
                                      const struct reading *reading, enum origin origin)
{
    struct ledger *ledger = commons->ledger;
    counter_set had_history = port->has_history;
    bool has_stayed_up =
        link_is_up(&port->link) && port->state_changed_at <= port->totals.read_at[PART_ERRORS];
    struct totals_change change =
        history_add_reading(&commons->settings.rules, port, reading, origin != ORIGIN_UNPROVEN);
    counter_set cleared = origin == ORIGIN_OWN_CLEAR ? 0 : change.fell & had_history;

    port->has_bounced |= has_stayed_up && (change.rose & had_history & COUNTER(CTR_LINK_DOWNED));
    if (cleared)
        journal_add(&ledger->journal, EVENT_CLEARED, reading->asked_at, whom_of(ledger, port),
                    "someone else has cleared %s%s, or the device was reset",
                    counter_rows[__builtin_ctz(cleared)].name,
                    cleared & (cleared - 1) ? " and more" : "");
    return change;
}

void news_set_presence(struct ledger *ledger, struct node *node, bool is_present, bool is_news)
{
    if (is_news && is_present != node->is_present)
        journal_add(&ledger->journal, is_present ? EVENT_NODE_CAME : EVENT_NODE_LEFT,
                    g_get_monotonic_time(),
                    (struct whom){ ledger_node_name(ledger, node), node->guid, 0 },
                    "the node has %s", is_present ? "come" : "left");
    node->is_present = is_present;
}

static void announce(struct ledger *ledger, struct whom whom, const struct judgement *judgement)
{
    g_autoptr(GString) reason = g_string_new(NULL);

    judgement_reason(judgement, reason);
    journal_add(&ledger->journal, EVENT_HEALTH, g_get_monotonic_time(), whom, "health is %s: %s",
                level_name(judgement->level), reason->str);
}

static void sum_up(struct ledger *ledger, unsigned count, const char *level)
{
    if (count > SILENCES_TOLD)
        journal_add(&ledger->journal, EVENT_HEALTH, g_get_monotonic_time(), (struct whom){ 0 },
                    "the health of %u more ports is %s", count - SILENCES_TOLD, level);
}

static void review_domain(struct ledger *ledger, const struct evidence *evidence,
                          enum domain domain)
{
    unsigned silenced = 0, returned = 0;
    struct judgement judgement;

    for (unsigned number = 0; number < ledger_instance_limit(ledger, domain); number++) {
        const void *subject = ledger_subject(ledger, domain, number);
        struct port *port = subject ? subject_port(domain, subject) : NULL;
        unsigned place = 0;

        /* One that is in both domains is still one port. */
        if (!port || (domain == DOMAIN_PORT && port->sweeper))
            continue;
        judge_port(evidence, domain, subject, &judgement);
        /* One that has not had its first reading has not fallen silent. */
        if (judgement.level == LEVEL_UNKNOWN && !(port->has_history & COUNTERS_ERRORS))
            continue;
        if (judgement.level == port->health)
            continue;
        if (judgement.level == LEVEL_UNKNOWN)
            place = ++silenced;
        else if (judgement.level == LEVEL_OK && port->health == LEVEL_UNKNOWN)
            place = ++returned;
        if (place <= SILENCES_TOLD)
            announce(ledger, whom_of(ledger, port), &judgement);
        port->health = (uint8_t)judgement.level;
    }
    sum_up(ledger, silenced, "unknown");
    sum_up(ledger, returned, "ok again");
}

void news_review_health(const struct commons *commons)
{
    struct ledger *ledger = commons->ledger;
    struct horizon ever = horizon_at(1);
    struct evidence evidence = { ledger, &commons->settings.rules, &ever,
                                 &ever,  g_get_monotonic_time(),   commons->settings.fabric };
    struct judgement judgement;

    ever.takes_any_file = true;
    commons_allow_for_perfmgr(commons, &ever);
    review_domain(ledger, &evidence, DOMAIN_PORT);
    review_domain(ledger, &evidence, DOMAIN_FABRIC);
    for (unsigned number = 0; number < ledger_instance_limit(ledger, DOMAIN_MANAGER); number++) {
        struct manager *manager = ledger_subject(ledger, DOMAIN_MANAGER, number);

        /* An answer from before a failover would pass for that of a second master. */
        if (!manager || !(manager->answered_at || manager->silent_since) ||
            manager_is_awaited(manager) || manager_is_awaited(manager->principal))
            continue;
        judge_manager(&evidence, manager, &judgement);
        if (judgement.level != manager->health)
            announce(ledger, (struct whom){ .name = manager->name }, &judgement);
        manager->health = judgement.level;
    }
}
