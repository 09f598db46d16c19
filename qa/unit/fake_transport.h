/* A transport with a clock of its own, whose replies the test writes. */
#pragma once

#include <glib.h>

#include "mad/transport.h"

struct sent_mad {
    struct mad_address to;
    int timeout_ms, retries;
    uint8_t packet[MAD_SIZE];
};

struct fake_transport {
    struct mad_transport ops;
    int64_t now;
    int send_error;
    bool gone;
    GArray *sent; /* of struct sent_mad */
    GQueue arrivals;
    void *delivered;
};

/* Closing it frees it. */
struct fake_transport *fake_transport_new(void);
const struct sent_mad *fake_sent(const struct fake_transport *fake, unsigned index);
/* Queues the reply to a sent MAD, and returns its packet to be amended. */
uint8_t *fake_reply(struct fake_transport *fake, unsigned index, uint16_t status);
/* Queues the bare header by which the kernel reports a timeout. */
void fake_timeout(struct fake_transport *fake, unsigned index);
/* Cuts the arrival that was queued last. */
void fake_truncate(struct fake_transport *fake, size_t size);
