#include "collect/knock.h"

void knock_note_mute(struct endpoint *endpoint, unsigned attributes)
{
    if (endpoint->visit.lid != endpoint->lid)
        return;
    site_lock(endpoint->site);
    endpoint->site->has_evidence |= endpoint->pace == MAD_BULK && !endpoint->mute;
    site_unlock(endpoint->site);
    endpoint->mute |= attributes;
}

static void send_knock(struct endpoint *endpoint);

static void on_knock(struct mad_request *request, const struct mad_reply *reply)
{
    struct endpoint *endpoint = request->owner;
    struct knock *knock = endpoint->knock;

    knock->pending = false;
    if (reply->outcome != MAD_ANSWERED && reply->outcome != MAD_REFUSED)
        return;
    endpoint->mute &= endpoint->has_offer ? ~(1U << knock->attribute) : 0;
    if (endpoint->mute && endpoint->lid) {
        send_knock(endpoint);
        return;
    }
    for (unsigned number = 0; number < endpoint->seats->len; number++) {
        struct seat *seat = endpoint->seats->pdata[number];

        if (seat && seat->missed) {
            seat_want(seat, seat->missed, request->timeout_ms);
            seat->missed = 0;
        }
    }
}

static void send_knock(struct endpoint *endpoint)
{
    struct knock *knock = endpoint->knock;

    /* They take turns, since one may come back without the other. */
    do
        knock->attribute = (knock->attribute + 1) % PERF_ATTRIBUTE_COUNT;
    while (!(endpoint->mute & (1U << knock->attribute)));
    if (endpoint->has_offer)
        perf_ask_counters(&knock->request, endpoint->lid, knock->port, knock->attribute);
    else
        perf_ask_offer(&knock->request, endpoint->lid);
    knock->pending = true;
    mad_engine_submit(endpoint->site->engine, &knock->request);
}

void step_knock(struct endpoint *endpoint)
{
    const struct seat *missing = NULL;
    struct knock *knock;

    for (unsigned i = 0; endpoint->mute && i < endpoint->visiting->len; i++) {
        struct seat *seat = endpoint->visiting->pdata[i];

        seat->missed |= seat->asking & FACETS_COUNTERS;
        missing = (seat->asking & FACETS_COUNTERS) ? seat : missing;
    }
    if (!missing || !endpoint->lid || (endpoint->knock && endpoint->knock->pending))
        return;
    knock = endpoint->knock = endpoint->knock ? endpoint->knock : g_new0(struct knock, 1);
    knock->port = missing->port->number;
    knock->request = (struct mad_request){ .timeout_ms = endpoint->visit.timeout_ms,
                                           .pace = endpoint->pace,
                                           .probe = true,
                                           .done = on_knock,
                                           .owner = endpoint };
    send_knock(endpoint);
}
