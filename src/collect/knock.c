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

/* Ports and attributes take turns, since one may come back without the others. */
static struct seat *take_turn(const struct endpoint *endpoint)
{
    unsigned turns = endpoint->seats->len * PERF_ATTRIBUTE_COUNT;
    struct knock *knock = endpoint->knock;

    for (unsigned tried = 0; tried < turns; tried++) {
        struct seat *seat;

        knock->turn = (knock->turn + 1) % turns;
        seat = endpoint->seats->pdata[knock->turn / PERF_ATTRIBUTE_COUNT];
        if (seat && seat->missed && seat_is_mute(seat, knock->turn % PERF_ATTRIBUTE_COUNT))
            return seat;
    }
    return NULL;
}

static void send_knock(struct endpoint *endpoint)
{
    struct knock *knock = endpoint->knock;

    knock->seat = endpoint->lid ? take_turn(endpoint) : NULL;
    if (!knock->seat)
        return;
    if (endpoint->has_offer)
        perf_ask_counters(&knock->request, endpoint->lid, knock->seat->port->number,
                          knock->turn % PERF_ATTRIBUTE_COUNT);
    else
        perf_ask_offer(&knock->request, endpoint->lid);
    mad_engine_submit(endpoint->site->engine, &knock->request);
}

static void on_knock(struct mad_request *request, const struct mad_reply *reply)
{
    struct endpoint *endpoint = request->owner;
    struct seat *probed = g_steal_pointer(&endpoint->knock->seat);
    unsigned heard =
        endpoint->has_offer ? 1U << endpoint->knock->turn % PERF_ATTRIBUTE_COUNT : MUTE_ALL;

    if (reply->outcome != MAD_ANSWERED && reply->outcome != MAD_REFUSED)
        return;
    endpoint->mute &= ~heard;
    probed->mute &= ~heard;
    send_knock(endpoint);
    for (unsigned number = 0; number < endpoint->seats->len; number++) {
        struct seat *seat = endpoint->seats->pdata[number];

        if (seat && seat->missed && !(seat->mute | endpoint->mute)) {
            seat_want(seat, seat->missed, request->timeout_ms);
            seat->missed = 0;
        }
    }
}

void step_knock(struct endpoint *endpoint)
{
    bool any = false;

    for (unsigned i = 0; i < endpoint->visiting->len; i++) {
        struct seat *seat = endpoint->visiting->pdata[i];

        if ((seat->mute | endpoint->mute) && (seat->asking & FACETS_COUNTERS)) {
            seat->missed |= seat->asking & FACETS_COUNTERS;
            any = true;
        }
    }
    if (!any || (endpoint->knock && endpoint->knock->seat))
        return;
    if (!endpoint->knock)
        endpoint->knock = g_new0(struct knock, 1);
    endpoint->knock->request = (struct mad_request){ .timeout_ms = endpoint->visit.timeout_ms,
                                                     .pace = endpoint->pace,
                                                     .probe = true,
                                                     .done = on_knock,
                                                     .owner = endpoint };
    send_knock(endpoint);
}
