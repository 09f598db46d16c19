#include "mad/engine.h"

#include "mad/wire.h"

#define MS G_TIME_SPAN_MILLISECOND

/* A reply later than a few round trips gives up its place in the window, but is still welcome. */
#define PATIENCE_MIN (20 * MS)
#define PATIENCE_IF_OVERTAKEN (3 * MS) /* later requests have been answered: no general stall */
#define PATIENCE_MAX (200 * MS)
/* The kernel reports most losses itself. This much later we stop waiting for its word. */
#define KERNEL_GRACE (250 * MS)
#define BUSY_PAUSE (2 * MS)

enum { SLOTS = 4096, MAX_REDIRECTS = 3, RECEIVE_BATCH = 64 };
/* While nothing at all comes back, no more than this many new requests are sent after the rest. */
enum { UNHEARD_MAX = 160 };

/* Offsets in the ClassPortInfo of a redirect. */
enum { REDIRECT_SL = 25, REDIRECT_LID = 28, REDIRECT_PKEY = 30, REDIRECT_QP = 33, SA_DATA = 56 };

/* In the order in which they are offered room. */
enum lane { LANE_SMP, LANE_GENERAL, LANE_PROBE, LANE_COUNT };

static const unsigned lane_windows[LANE_COUNT] = {
    [LANE_SMP] = MAD_SMP_WINDOW,
    [LANE_GENERAL] = MAD_WINDOW,
    [LANE_PROBE] = MAD_SMP_WINDOW,
};

enum place { PLACE_LIVE, PLACE_LATE, PLACE_PAUSED };

struct mad_engine {
    struct mad_transport *transport;
    GQueue queued[MAD_PACE_COUNT][LANE_COUNT];
    GQueue live; /* in the window, oldest first */
    GQueue late; /* overdue, or paused after a busy status */
    unsigned live_in[MAD_PACE_COUNT][LANE_COUNT], late_of[MAD_PACE_COUNT];
    struct mad_request *slots[SLOTS]; /* by the low bits of the transaction ID */
    uint32_t next_tid;
    unsigned unheard;
    int64_t overtaken_at; /* when the youngest answered request was sent */
    int64_t round_trip, answered_at[MAD_PACE_COUNT], next_expiry;
    struct mad_counts counts;
    bool gone;
};

struct mad_engine *mad_engine_new(struct mad_transport *transport)
{
    struct mad_engine *engine = g_new0(struct mad_engine, 1);

    engine->transport = transport;
    engine->next_tid = g_random_int();
    return engine;
}

void mad_engine_free(struct mad_engine *engine)
{
    if (!engine)
        return;
    engine->transport->close(engine->transport);
    g_free(engine);
}

static int64_t clock_of(const struct mad_engine *engine)
{
    return engine->transport->now(engine->transport);
}

static void enqueue(struct mad_engine *engine, struct mad_request *request)
{
    g_queue_push_tail_link(&engine->queued[request->pace][request->engine.lane],
                           &request->engine.link);
}

void mad_engine_submit(struct mad_engine *engine, struct mad_request *request)
{
    memset(&request->engine, 0, sizeof(request->engine));
    request->engine.link.data = request;
    request->engine.lane = request->probe ? LANE_PROBE : request->to.qp ? LANE_GENERAL : LANE_SMP;
    enqueue(engine, request);
}

static uint16_t status_of(const uint8_t *packet)
{
    /* On a directed route the top bit is the direction. */
    return (uint16_t)wire_get(packet + WIRE_STATUS, 2) &
           (packet[WIRE_CLASS] == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? 0x7fff : 0xffff);
}

static void finish(struct mad_request *request, enum mad_outcome outcome, const uint8_t *packet,
                   int64_t now)
{
    struct mad_reply reply = { .outcome = outcome,
                               .status = packet ? status_of(packet) : 0,
                               .packet = outcome == MAD_ANSWERED ? packet : NULL,
                               .asked_at =
                                   request->engine.tries ? request->engine.first_sent_at : now,
                               .at = now };

    request->done(request, &reply);
}

bool mad_request_is_set(const struct mad_request *request)
{
    return request->packet[WIRE_METHOD] == UMAD_METHOD_SET;
}

/* A second Set would wipe what was counted after the first, if only the reply was lost. */
static int tries_allowed(const struct mad_request *request)
{
    if (request->probe || mad_request_is_set(request))
        return 1;
    return MIN(MAD_TRIES, request->timeout_ms);
}

static int try_ms_of(const struct mad_request *request, int64_t now)
{
    int tries = tries_allowed(request);
    int spent_ms = request->engine.tries ? (int)((now - request->engine.first_sent_at) / MS) : 0;

    /* If the quick round fails, handle_loss() starts a slow one in the time that is left. */
    if (!request->engine.tries && tries > 1 && request->resend_ms &&
        request->resend_ms * tries < request->timeout_ms / 3)
        return request->resend_ms;
    return MAX((request->timeout_ms - spent_ms) / tries, 1);
}

static void send_request(struct mad_engine *engine, struct mad_request *request, int64_t now)
{
    int tries = tries_allowed(request), try_ms = try_ms_of(request, now);

    while (engine->slots[engine->next_tid % SLOTS])
        engine->next_tid++;
    request->engine.tid = engine->next_tid++;
    wire_put(request->packet + WIRE_TID_LOW, 4, request->engine.tid);
    if (engine->transport->send(engine->transport, &request->to, request->packet, try_ms,
                                tries - 1) < 0) {
        finish(request, MAD_UNSENT, NULL, now);
        return;
    }
    engine->counts.sent++;
    engine->unheard += !request->engine.tries && !request->probe;
    if (request->engine.tries++)
        engine->counts.retries++;
    else
        request->engine.first_sent_at = now;
    request->engine.sent_at = now;
    request->engine.expires_at = now + try_ms * tries * MS + KERNEL_GRACE;
    request->engine.place = PLACE_LIVE;
    engine->slots[request->engine.tid % SLOTS] = request;
    engine->live_in[request->pace][request->engine.lane]++;
    g_queue_push_tail_link(&engine->live, &request->engine.link);
}

static unsigned room_in_lane(const struct mad_engine *engine, unsigned lane)
{
    return lane_windows[lane] - engine->live_in[MAD_PROMPT][lane] - engine->live_in[MAD_BULK][lane];
}

static bool has_room(const struct mad_engine *engine, unsigned pace, unsigned lane)
{
    /* However many nodes fall silent, slots stay free for the requests that matter more. */
    unsigned slots =
        SLOTS - (pace == MAD_BULK ? SLOTS / 4 : 0) - (lane == LANE_PROBE ? SLOTS / 8 : 0);

    return engine->unheard < UNHEARD_MAX && engine->live.length < MAD_WINDOW &&
           engine->live.length + engine->late.length < slots && room_in_lane(engine, lane);
}

static void fill_window(struct mad_engine *engine, int64_t now)
{
    for (unsigned pace = 0; pace < MAD_PACE_COUNT; pace++)
        for (unsigned lane = 0; lane < LANE_COUNT; lane++)
            while (engine->queued[pace][lane].length && has_room(engine, pace, lane))
                send_request(engine, g_queue_pop_head_link(&engine->queued[pace][lane])->data, now);
}

static void leave_place(struct mad_engine *engine, struct mad_request *request)
{
    if (request->engine.place == PLACE_LIVE) {
        engine->live_in[request->pace][request->engine.lane]--;
        g_queue_unlink(&engine->live, &request->engine.link);
    } else {
        engine->late_of[request->pace]--;
        g_queue_unlink(&engine->late, &request->engine.link);
    }
}

static void withdraw(struct mad_engine *engine, struct mad_request *request)
{
    engine->unheard = 0;
    leave_place(engine, request);
    if (request->engine.place != PLACE_PAUSED)
        engine->slots[request->engine.tid % SLOTS] = NULL;
}

static void set_aside(struct mad_engine *engine, struct mad_request *request, enum place place)
{
    request->engine.place = place;
    engine->late_of[request->pace]++;
    g_queue_push_tail_link(&engine->late, &request->engine.link);
    engine->next_expiry = MIN(engine->next_expiry, request->engine.expires_at);
}

static void handle_loss(struct mad_engine *engine, struct mad_request *request, int64_t now)
{
    /* A transport that gives up early has not made the tries that it was asked for. */
    bool early = now - request->engine.first_sent_at < request->timeout_ms * MS / 2;

    if (early && request->engine.tries < tries_allowed(request)) {
        enqueue(engine, request);
        return;
    }
    engine->counts.timeouts++;
    finish(request, MAD_SILENT, NULL, now);
}

static bool follow_redirect(struct mad_request *request, const uint8_t *packet)
{
    const uint8_t *info =
        packet + (packet[WIRE_CLASS] == UMAD_CLASS_SUBN_ADM ? SA_DATA : WIRE_DATA);
    struct mad_address to = {
        .lid = (uint16_t)wire_get(info + REDIRECT_LID, 2),
        .qp = (uint32_t)wire_get(info + REDIRECT_QP, 3),
        .pkey = (uint16_t)wire_get(info + REDIRECT_PKEY, 2),
        .sl = info[REDIRECT_SL] >> 4,
    };

    if (!request->to.qp || !to.lid || !to.qp || request->engine.redirects++ == MAX_REDIRECTS)
        return false;
    request->to = to;
    return true;
}

static void handle_answer(struct mad_engine *engine, struct mad_request *request,
                          const uint8_t *packet, int64_t now)
{
    uint16_t status = status_of(packet);

    engine->answered_at[request->pace] = now;
    engine->overtaken_at = MAX(engine->overtaken_at, request->engine.sent_at);
    /* The reply to a resend says nothing of the round trip. */
    if (!request->resend_ms || now - request->engine.sent_at < request->resend_ms * MS)
        engine->round_trip +=
            (MIN(now - request->engine.sent_at, PATIENCE_MAX) - engine->round_trip) / 8;

    if ((status & UMAD_STATUS_BUSY) && request->engine.tries < MAD_TRIES) {
        request->engine.expires_at = now + (BUSY_PAUSE << request->engine.tries);
        set_aside(engine, request, PLACE_PAUSED);
    } else if ((status & UMAD_STATUS_REDIRECT) && follow_redirect(request, packet)) {
        enqueue(engine, request);
    } else if (status || wire_get(packet + WIRE_ATTRIBUTE, 2) !=
                             wire_get(request->packet + WIRE_ATTRIBUTE, 2)) {
        finish(request, MAD_REFUSED, packet, now);
    } else {
        finish(request, MAD_ANSWERED, packet, now);
    }
}

static void handle_arrival(struct mad_engine *engine, const struct mad_arrival *arrival,
                           int64_t now)
{
    struct mad_request *request;
    uint32_t tid;

    if (arrival->size < (arrival->timed_out ? MAD_HEADER_SIZE : MAD_SIZE))
        return;
    tid = (uint32_t)wire_get(arrival->packet + WIRE_TID_LOW, 4);
    request = engine->slots[tid % SLOTS];
    if (!request || request->engine.tid != tid ||
        arrival->packet[WIRE_CLASS] != request->packet[WIRE_CLASS] ||
        !(arrival->timed_out || (arrival->packet[WIRE_METHOD] & UMAD_METHOD_RESP_MASK)))
        return;
    withdraw(engine, request);
    if (arrival->timed_out)
        handle_loss(engine, request, now);
    else
        handle_answer(engine, request, arrival->packet, now);
}

static bool is_overdue(const struct mad_engine *engine, const struct mad_request *request,
                       int64_t now)
{
    bool overtaken = request->engine.sent_at < engine->overtaken_at;

    return now - request->engine.sent_at >= CLAMP(4 * engine->round_trip,
                                                  overtaken ? PATIENCE_IF_OVERTAKEN : PATIENCE_MIN,
                                                  PATIENCE_MAX);
}

static void mark_overdue(struct mad_engine *engine, int64_t now)
{
    struct mad_request *request;

    while ((request = g_queue_peek_head(&engine->live)) && is_overdue(engine, request, now)) {
        leave_place(engine, request);
        set_aside(engine, request, PLACE_LATE);
    }
}

static void expire(struct mad_engine *engine, int64_t now)
{
    if (now < engine->next_expiry)
        return;
    engine->next_expiry = G_MAXINT64;
    for (GList *link = engine->late.head, *next; link; link = next) {
        struct mad_request *request = link->data;

        next = link->next;
        if (now < request->engine.expires_at) {
            engine->next_expiry = MIN(engine->next_expiry, request->engine.expires_at);
            continue;
        }
        withdraw(engine, request);
        if (request->engine.place == PLACE_PAUSED)
            enqueue(engine, request);
        else
            handle_loss(engine, request, now);
    }
}

static struct mad_request *take_queued(struct mad_engine *engine)
{
    for (unsigned pace = 0; pace < MAD_PACE_COUNT; pace++)
        for (unsigned lane = 0; lane < LANE_COUNT; lane++)
            if (engine->queued[pace][lane].length)
                return g_queue_pop_head_link(&engine->queued[pace][lane])->data;
    return NULL;
}

static void fail_everything(struct mad_engine *engine)
{
    struct mad_request *request;

    while ((request = g_queue_peek_head(&engine->live)) ||
           (request = g_queue_peek_head(&engine->late))) {
        withdraw(engine, request);
        enqueue(engine, request);
    }
    while ((request = take_queued(engine)))
        finish(request, MAD_UNSENT, NULL, clock_of(engine));
}

static bool is_pressed(const struct mad_engine *engine)
{
    return MAX(mad_engine_load(engine, MAD_PROMPT), mad_engine_load(engine, MAD_BULK)) >
           MAD_LINGERING;
}

bool mad_engine_run(struct mad_engine *engine, int wait_ms)
{
    int received = 0;

    for (unsigned i = 0; i < RECEIVE_BATCH && !engine->gone; i++) {
        struct mad_arrival arrival;

        fill_window(engine, clock_of(engine));
        received = engine->transport->receive(engine->transport, &arrival,
                                              i == 0 && is_pressed(engine) ? wait_ms : 0);
        engine->gone = received < 0;
        if (received <= 0)
            break;
        handle_arrival(engine, &arrival, clock_of(engine));
    }
    if (engine->gone) {
        fail_everything(engine);
        return false;
    }
    /* A reply that waits to be read is not late, however long this thread was kept away. */
    if (!received)
        mark_overdue(engine, clock_of(engine));
    expire(engine, clock_of(engine));
    return true;
}

enum mad_load mad_engine_load(const struct mad_engine *engine, enum mad_pace pace)
{
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        if (engine->live_in[pace][lane] || engine->queued[pace][lane].length)
            return lane == LANE_PROBE ? MAD_PROBING : MAD_BUSY;
    return engine->late_of[pace] ? MAD_LINGERING : MAD_IDLE;
}

bool mad_engine_is_behind(const struct mad_engine *engine, enum mad_pace pace)
{
    for (unsigned lane = 0; lane < LANE_PROBE; lane++)
        if (engine->queued[pace][lane].length > room_in_lane(engine, lane))
            return true;
    return false;
}

int64_t mad_engine_youngest(const struct mad_engine *engine, enum mad_pace pace, bool probes)
{
    const GQueue *queues[] = { &engine->live, &engine->late };
    int64_t youngest = 0;

    for (unsigned i = 0; i < G_N_ELEMENTS(queues); i++)
        for (const GList *link = queues[i]->head; link; link = link->next) {
            const struct mad_request *request = link->data;

            if (request->pace == pace && request->probe == probes)
                youngest = MAX(youngest, request->engine.first_sent_at);
        }
    return youngest;
}

int64_t mad_engine_answered_at(const struct mad_engine *engine, enum mad_pace pace)
{
    return engine->answered_at[pace];
}

struct mad_counts mad_engine_take_counts(struct mad_engine *engine)
{
    struct mad_counts counts = engine->counts;

    engine->counts = (struct mad_counts){ 0 };
    return counts;
}
