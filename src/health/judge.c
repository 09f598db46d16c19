#include "health/judge.h"

#include <fnmatch.h>

#include "health/history.h"
#include "model/text.h"

#define ADVICE_RESET(metric)                                                                       \
    "pmstore traffic in the port's infiniband.control." metric ", or suppress it in the settings"

/* One port's case. */
struct hearing {
    const struct evidence *evidence;
    enum domain domain;
    const struct horizon *horizon;
    const struct port *port;
    struct judgement *judgement;
};

static struct finding finding_of(const struct evidence *evidence, enum rule_id rule)
{
    return (struct finding){ .rule = &evidence->rules->of[rule],
                             .advice = evidence->rules->of[rule].advice,
                             .counter = NO_COUNTER };
}

static void find(const struct hearing *hearing, enum rule_id rule)
{
    struct finding finding = finding_of(hearing->evidence, rule);

    judgement_add(hearing->judgement, &finding);
}

static void judge_tracks(const struct hearing *hearing)
{
    const GPtrArray *tracks = hearing->port->tracks;

    for (unsigned i = 0; tracks && i < tracks->len; i++) {
        const struct track *track = tracks->pdata[i];
        struct finding finding = finding_of(hearing->evidence, track->rule);
        unsigned window = finding.rule->window, unit = window % 3600 ? 1 : 3600;

        if (!track_is_finding(hearing->evidence->rules, track, hearing->evidence->now))
            continue;
        finding.counter = track->counter;
        /* Links go down too seldom to have a rate. */
        finding.rate = track->counter == CTR_LINK_DOWNED ? 0 : track->rate;
        if (finding.rule->kind == KIND_COUNT)
            g_snprintf(finding.detail, sizeof(finding.detail), "%.0f in %u %c",
                       MAX(track->count, 1), window / unit, unit == 1 ? 's' : 'h');
        judgement_add(hearing->judgement, &finding);
    }
}

/* A driver that has no error counters is not silent for lack of them. */
static counter_set expected_counters(const struct port *port)
{
    const struct local_port *local = port_as_local(port);
    counter_set expected = 0;

    if (!local || local->speaks_mads)
        return COUNTERS_ERRORS;
    for_each_counter (id, local->is_plane ? 0 : COUNTERS_ERRORS)
        expected |= local->counter_files.names[id][0] ? COUNTER(id) : 0;
    return expected;
}

static void find_saturated(const struct hearing *hearing, unsigned counter)
{
    struct finding finding = finding_of(hearing->evidence, RULE_SATURATED);

    finding.counter = counter;
    /* pcp ib clear leaves these alone. */
    if (COUNTER(counter) & COUNTERS_TRAFFIC)
        finding.advice =
            hearing->domain == DOMAIN_FABRIC ? ADVICE_RESET("fabric_reset") : ADVICE_RESET("reset");
    judgement_add(hearing->judgement, &finding);
}

static void judge_counters(const struct hearing *hearing)
{
    const struct port *port = hearing->port;
    counter_set heeded = ~hearing->evidence->rules->suppressed;

    if (!port_has_counters(port, expected_counters(port) & heeded, hearing->horizon) ||
        !port_is_fresh(port, FACET(FACET_LINK), hearing->horizon))
        find(hearing, RULE_SILENT);
    for_each_counter (id, port->totals.saturated & heeded)
        find_saturated(hearing, id);
}

static bool has_faster_neighbour(const struct port *port, unsigned best)
{
    for (unsigned number = 1; number < port->node->ports->len; number++) {
        const struct port *other = node_find_port(port->node, number);

        if (other && link_is_up(&other->link) && other->link.speed > port->link.speed &&
            other->link.speed <= best)
            return true;
    }
    return false;
}

/*
 * What the ends support and their settings forbid may be a choice: four lanes of twelve, or one
 * speed for a whole fabric. Fewer than four lanes are not, nor is a link slower than the next one.
 */
static struct link expected_link(const struct port *port, const struct port *peer)
{
    const unsigned usual_lanes = 1U << 1 | 1U << 2 | 1U << 4;
    unsigned best = link_best(&port->link, &peer->link).speed;
    struct link allowed = port->link;

    allowed.supported_lanes &= usual_lanes | (port->link.enabled_lanes & peer->link.enabled_lanes);
    if (port->link.speed >= best ||
        !(has_faster_neighbour(port, best) || has_faster_neighbour(peer, best)))
        allowed.supported_speeds &= port->link.enabled_speeds & peer->link.enabled_speeds;
    return link_best(&allowed, &peer->link);
}

static void judge_live_link(const struct hearing *hearing, const struct port *peer)
{
    const struct port *port = hearing->port;
    const struct link *link = &port->link;
    struct finding degraded = finding_of(hearing->evidence, RULE_DEGRADED);
    int64_t patience = hearing->evidence->rules->of[RULE_UNCONFIGURED].window * G_TIME_SPAN_SECOND;
    struct link best;

    if (port->unconfigured_at && port->fresh_at[FACET_LINK] - port->unconfigured_at >= patience)
        find(hearing, RULE_UNCONFIGURED);
    best = peer ? expected_link(port, peer) : *link;
    if (!link_is_below(link, &best))
        return;
    g_snprintf(degraded.detail, sizeof(degraded.detail), "%dx%s, and could be %dx%s", link->lanes,
               link_speed_name(link), MAX(best.lanes, link->lanes),
               link_speed_name(best.speed > link->speed ? &best : link));
    judgement_add(hearing->judgement, &degraded);
}

static void judge_dead_link(const struct hearing *hearing)
{
    int64_t up_on = MAX(hearing->port->up_on, hearing->port->linked_on);

    hearing->judgement->remark = "the port has no link, and none is expected";
    if (up_on && g_get_real_time() / G_TIME_SPAN_SECOND - up_on <
                     hearing->evidence->rules->of[RULE_DOWN].window)
        find(hearing, RULE_DOWN);
}

static bool is_ignored(const struct evidence *evidence, enum domain domain, const void *subject)
{
    const struct port *port = subject_port(domain, subject);
    const char *node = port ? ledger_port_node_name(evidence->ledger, port) : NULL;
    g_autofree char *by_name = node ? g_strdup_printf("%s:%u", node, port->number) : NULL;
    g_autofree char *by_guid =
        port ? g_strdup_printf(PORT_FORMAT, port->node->guid, port->number) : NULL;
    g_autofree char *local = port_as_local(port) ? local_port_name(port_as_local(port)) : NULL;
    const char *names[] = { by_name, by_guid, local,
                            domain == DOMAIN_PORT ? ((const struct watch *)subject)->listing.name
                                                  : NULL };

    for (char **glob = evidence->rules->ignored; *glob; glob++)
        for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
            if (names[i] && fnmatch(*glob, names[i], FNM_CASEFOLD) == 0)
                return true;
    return false;
}

void judge_port(const struct evidence *evidence, enum domain domain, const void *subject,
                struct judgement *judgement)
{
    const struct hearing hearing = { evidence, domain,
                                     domain == DOMAIN_FABRIC ? evidence->fabric : evidence->ports,
                                     subject_port(domain, subject), judgement };
    const struct port *port = hearing.port;
    const struct link *link = port ? subject_link(domain, subject, hearing.horizon) : NULL;

    judgement_begin(judgement, "no fault has been seen");
    if (port)
        judge_tracks(&hearing);
    if (!port)
        find(&hearing, RULE_SILENT);
    else if (link && !link_is_up(link))
        judge_dead_link(&hearing);
    else
        judge_counters(&hearing);
    if (link && link_is_up(link))
        judge_live_link(&hearing, subject_linked_peer(domain, port, hearing.horizon));
    if (judgement->count && evidence->rules->ignored && is_ignored(evidence, domain, subject))
        judgement_begin(judgement, "the settings ignore this port");
}

bool judge_knows_fabric_port(const struct ledger *ledger, const struct port *port)
{
    return port->sweeper || !ledger_awaits_discovery(ledger);
}

struct census judge_domain(const struct evidence *evidence, enum domain domain)
{
    const struct horizon *horizon = domain == DOMAIN_FABRIC ? evidence->fabric : evidence->ports;
    struct census census = { 0 };
    struct judgement judgement;

    for (unsigned number = 0; number < ledger_instance_limit(evidence->ledger, domain); number++) {
        const void *subject = ledger_subject(evidence->ledger, domain, number);
        const struct link *link = subject ? subject_link(domain, subject, horizon) : NULL;

        if (!subject ||
            (domain == DOMAIN_FABRIC && !judge_knows_fabric_port(evidence->ledger, subject)))
            continue;
        judge_port(evidence, domain, subject, &judgement);
        census.at_level[judgement.level]++;
        census.ports++;
        census.active += link && link->state == STATE_ACTIVE;
    }
    return census;
}

static void find_of_manager(const struct evidence *evidence, const struct manager *manager,
                            struct judgement *judgement)
{
    const struct manager *principal = manager->principal;
    bool is_gone = manager_is_gone(manager, evidence->rules->of[RULE_NO_MANAGER].window);
    struct finding finding = finding_of(evidence, RULE_SILENT_MANAGER);

    if (!principal && is_gone && manager_is_silent(manager, evidence->ports))
        finding = finding_of(evidence, RULE_NO_MANAGER);
    else if (principal && manager_answers(manager, evidence->ports) &&
             manager_answers(principal, evidence->ports) && manager->info.state == MANAGER_MASTER &&
             principal->info.state == MANAGER_MASTER && manager->info.guid != principal->info.guid)
        finding = finding_of(evidence, RULE_TWO_MASTERS);
    else if (principal || !manager_is_silent(manager, evidence->ports))
        return;
    g_strlcpy(finding.detail, manager->name, sizeof(finding.detail));
    g_strcanon(finding.detail, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:.-", '?');
    judgement_add(judgement, &finding);
}

void judge_manager(const struct evidence *evidence, const struct manager *manager,
                   struct judgement *judgement)
{
    judgement_begin(judgement, "no fault has been seen");
    find_of_manager(evidence, manager, judgement);
}

static void judge_census(const struct evidence *evidence, const struct census *census,
                         unsigned expected, const char *where, struct judgement *judgement)
{
    struct finding missing = finding_of(evidence, RULE_MISSING_PORTS);

    for (enum level level = 0; level < LEVEL_COUNT; level++)
        if (census->at_level[level])
            judgement->level = level_worse(judgement->level, level);
    g_snprintf(missing.detail, sizeof(missing.detail), "%u of %u%s", census->active, expected,
               where);
    if (census->active < expected)
        judgement_add(judgement, &missing);
}

/* NULL if all is in view. */
static const char *blind_spot(const struct evidence *evidence, const struct census *censuses)
{
    enum discovery discovery = ledger_discovery(evidence->ledger);

    if (evidence->wants_fabric && discovery == DISCOVERY_NONE)
        return "the fabric has not been discovered";
    if (evidence->wants_fabric && discovery == DISCOVERY_PARTIAL)
        return "the last discovery was incomplete";
    return censuses[DOMAIN_PORT].ports || censuses[DOMAIN_FABRIC].ports ? NULL : "there is no port";
}

void judge_host(const struct evidence *evidence, const struct census *censuses,
                struct judgement *judgement)
{
    struct finding unseen = finding_of(evidence, RULE_UNSEEN);
    const char *cause = blind_spot(evidence, censuses);

    judgement_begin(judgement, "no fault has been seen");
    judge_census(evidence, &censuses[DOMAIN_PORT], evidence->rules->active_ports, "", judgement);
    /* Before the first discovery, none would count as active. */
    judge_census(evidence, &censuses[DOMAIN_FABRIC],
                 ledger_awaits_discovery(evidence->ledger) ? 0
                                                           : evidence->rules->active_fabric_ports,
                 " in the fabric", judgement);
    if (judgement->level != LEVEL_OK)
        judgement->remark = "see the reasons of the ports";
    for (unsigned number = 0; number < ledger_instance_limit(evidence->ledger, DOMAIN_MANAGER);
         number++)
        if (ledger_subject(evidence->ledger, DOMAIN_MANAGER, number))
            find_of_manager(evidence, ledger_subject(evidence->ledger, DOMAIN_MANAGER, number),
                            judgement);
    if (cause) {
        g_strlcpy(unseen.detail, cause, sizeof(unseen.detail));
        judgement_add(judgement, &unseen);
    }
}
