/*
 * One local port and all that is reached through it. It belongs to that port's collector thread;
 * only the records that it points to in the ledger are shared.
 */
#pragma once

#include "collect/commons.h"
#include "mad/perf.h"
#include "mad/smp.h"
#include "model/adapter.h"

/* Leaves a device alone for longer after each failure in a row. */
struct backoff {
    unsigned failures;
    int64_t until;
};

enum failure {
    FAILURE_NONE,
    FAILURE_NO_ADDRESS,
    FAILURE_SILENT,
    FAILURE_WRONG_NODE,
    FAILURE_REFUSED,
    FAILURE_CALLED_OFF,
};

/* 0 or -errno, as a client is told of it. */
int failure_errno(enum failure failure);

/* Once all but a tenth of a fabric's ports are read, the rest get this long, or as long again. */
#define STRAGGLER_WAIT MILLISECONDS(100)

/* Which ports a fetch has had to leave unread, from fewest to most. */
enum backlog {
    BACKLOG_NONE,       /* only the silent ones */
    BACKLOG_STRAGGLERS, /* those of slow nodes, or whose MADs were lost */
    BACKLOG_GENERAL,    /* any, since there are too many */
};

/* A port, as one site sees it. */
struct seat {
    struct endpoint *endpoint;
    struct port *port;
    bool watched;          /* is an instance of the port domain */
    uint8_t charted_state; /* of its link, when the fabric last took note of it */
    bool clear_ordered;    /* a clear of the agent's own is on its way */
    facet_set wanted;      /* of the next visit */
    int64_t due_at;        /* when a narrow counter needs reading, lest it stick */
    uint8_t mute;          /* as the endpoint's, for this port alone */
    facet_set missed;      /* while either was mute */
    struct backoff refused_clears;
    /* The visit in progress. */
    facet_set asking;
    bool has_link, refused;
    bool holds_port;              /* for a purge */
    struct reading *before_clear; /* likewise; NULL if it could not be read */
    enum failure set_failure;     /* likewise */
    struct link link;
    struct reading reading;
};

/* A clear of one port: the agent's own, or the reset that a client stored. */
struct order {
    struct seat *seat;
    counter_set counters;
    uint64_t ticket; /* of the save that must come first */
    bool is_reset;
    int64_t deadline; /* after which it must not be sent */
    int timeout_ms;
    bool holds_port, unacknowledged;
    struct reading before;
};

/* One question of a visit. */
struct errand {
    struct mad_request request;
    struct endpoint *endpoint;
    struct seat *seat; /* NULL if it concerns the whole node */
    unsigned item;
    void (*handle)(struct errand *errand, const struct mad_reply *reply);
};

/* A step sends MADs or does not. The next one runs when all of them have ended. */
typedef void visit_step(struct endpoint *endpoint);

struct visit {
    visit_step *const *next_step; /* NULL between visits */
    struct order *order;          /* NULL unless it carries one out */
    visit_step *conclude;         /* of a purge, with the ledger's lock; else NULL */
    facet_set asking;             /* of any seat */
    uint16_t lid;
    int timeout_ms;
    unsigned outstanding, cursor;
    enum failure failure;
    bool proven, has_name;
    bool is_whole; /* one Set may clear all of the node's ports */
    int64_t began_at, answered_at, round_trip;
    unsigned replies, first_tries; /* the latter came before any resend */
    int64_t first_tries_took;
    uint8_t losses[PERF_ATTRIBUTE_COUNT]; /* in a row */
    struct link base;
    char name[DESCRIPTION_SIZE];
};

/* The probe of a mute endpoint. */
struct knock {
    struct mad_request request;
    struct seat *seat; /* NULL unless it is under way */
    unsigned turn;     /* port * PERF_ATTRIBUTE_COUNT + attribute */
};

enum { ERRANDS_PER_NODE = 2 };

/* What a LID leads to: a whole switch, or one port of any other node. */
struct endpoint {
    struct site *site;
    struct node *node;
    struct identity identity;
    enum mad_pace pace;  /* bulk for the fabric's sweeps, which have endpoints of their own */
    uint16_t lid;        /* 0 while unknown */
    bool silent;         /* to subnet MADs */
    unsigned mute;       /* a bit for each perf_attribute that goes unanswered */
    struct knock *knock; /* NULL until it is first mute */
    struct backoff lost_clears;
    uint8_t vendor_info_misses, purges_left;
    bool ready, has_offer, last_visit_cleared, is_purging;
    int64_t took;   /* its last visit */
    int timeout_ms; /* for the next visit */
    int64_t offer_at, proven_at, described_at, claimed_at, charted_at;
    int64_t round_trip; /* the shortest of the last visit; 0 if unknown */
    struct perf_offer offer;
    GPtrArray *seats;    /* by port number; NULL where there is none */
    GPtrArray *waiting;  /* the seats that want something */
    GPtrArray *visiting; /* the seats of the visit in progress */
    GQueue orders;
    struct visit visit;
    struct errand errands[ERRANDS_PER_NODE];
};

struct site {
    const struct commons *commons;
    struct local_port local; /* has no text but the name of its device */
    char *name, *directory;
    struct mad_transport *transport;
    struct mad_engine *engine; /* NULL while the port is not open */
    int64_t reopen_at, reopen_pause;
    GHashTable *endpoints[MAD_PACE_COUNT]; /* by port GUID */
    GPtrArray *members;                    /* the bulk endpoints */
    struct seat *home;                     /* the local port itself */
    struct link link;                      /* of the local port */
    int64_t link_at;
    bool wants_link;
    struct {
        struct mad_request request;
        struct link link;
        bool pending;
    } look; /* at that link */
    struct backoff smps;
    int64_t moved_at;                   /* when an address last proved wrong */
    int64_t due_at;                     /* the earliest of the seats' */
    bool learned;                       /* something that lets the current sweep go further */
    GPtrArray *ready[MAD_PACE_COUNT];   /* endpoints that have work to start */
    unsigned unvisited[MAD_PACE_COUNT]; /* seats that want a visit or are having one */
    unsigned purging;                   /* endpoints */
    GQueue unsaved;                     /* orders that wait for their save */
    int64_t saving_at;                  /* when the first of those began to wait */
    /* Guarded by the ledger's lock. */
    int64_t answered_at[MAD_PACE_COUNT];
    bool is_behind[MAD_PACE_COUNT];
    bool reaches_fabric, said_down;
    bool has_seen_all; /* in some discovery, so that a node it had not seen is new */
    bool has_evidence; /* that the fabric is no longer as it was discovered */
    int64_t charted_at;
};

/* These are called without the ledger's lock. All but the first do device I/O. */
struct site *site_new(const struct commons *commons, const struct local_port *local);
void site_free(struct site *site);
/* Opens the port if it is not open and it is time to try. */
void site_open(struct site *site);
void site_close(struct site *site);

enum mad_load site_load(const struct site *site, enum mad_pace pace);

static inline bool site_may_send_smp(const struct site *site)
{
    return site->engine && g_get_monotonic_time() >= site->smps.until;
}

static inline void site_lock(const struct site *site)
{
    g_mutex_lock(&site->commons->ledger->lock);
}

static inline void site_unlock(const struct site *site)
{
    g_mutex_unlock(&site->commons->ledger->lock);
}

static inline bool seat_is_mute(const struct seat *seat, unsigned attribute)
{
    return (seat->mute | seat->endpoint->mute) & (1U << attribute);
}

static inline bool endpoint_is_lost(const struct endpoint *endpoint)
{
    return !endpoint->lid || endpoint->silent || endpoint->mute;
}

/* Rests for no time after the first failure, then for 1, 3, 7 seconds and so on, up to minutes. */
static inline void backoff_fail(struct backoff *backoff)
{
    backoff->until = g_get_monotonic_time() + SECONDS((1 << MIN(backoff->failures, 8)) - 1);
    backoff->failures++;
}

/* The ports of an adapter are endpoints of their own, and share the node's allowance. */
static inline unsigned endpoint_errands(const struct endpoint *endpoint)
{
    const struct identity *identity = &endpoint->identity;

    return identity->type != NODE_SWITCH && identity->port_count > 1 ? 1 : ERRANDS_PER_NODE;
}

static inline bool endpoint_gives_facets_in(const struct endpoint *endpoint, facet_set facets,
                                            unsigned attribute)
{
    return counters_of_facets(facets) & endpoint->offer.from[attribute];
}

static inline bool endpoint_is_home(const struct endpoint *endpoint)
{
    return endpoint == endpoint->site->home->endpoint;
}

/* Whether a link that reads as QDR is worth a second question, and the answer to that question. */
bool endpoint_may_hide_fdr10(const struct endpoint *endpoint, const struct link *link);
void endpoint_note_fdr10(struct endpoint *endpoint, const struct mad_reply *reply,
                         struct link *link);
/* Forgets what it offers and what it does not answer. */
void endpoint_start_afresh(struct endpoint *endpoint);
/* Has visit_start_all() look at the endpoint. */
void endpoint_make_ready(struct endpoint *endpoint);

/* The caller of everything below holds the ledger's lock. */

/* The endpoint with this identity, made if need be. */
struct endpoint *site_endpoint(struct site *site, const struct identity *identity,
                               enum mad_pace pace);
struct seat *endpoint_seat(struct endpoint *endpoint, uint8_t number);
/* With 0, forgets the address. */
void endpoint_set_lid(struct endpoint *endpoint, uint16_t lid);
void endpoint_set_name(struct endpoint *endpoint, const char *description, int64_t now);
/* These three queue work for visit_start_all(). */
void seat_want(struct seat *seat, facet_set facets, int timeout_ms);
void seat_order(struct order *order);
/* Orders the port's reset, if one was stored through this domain and is not yet taken. */
void seat_take_reset(struct seat *seat, enum domain domain, int timeout_ms);
