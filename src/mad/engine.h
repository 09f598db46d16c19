/*
 * The pipelined MAD engine of one local port. It keeps a window of requests on the wire, matches
 * replies to them, and deals with busy, redirect, loss and removal. Requests leave in the order
 * that they came, so callers that keep few of them per node get their nodes interleaved.
 * One thread uses an engine.
 */
#pragma once

#include <glib.h>

#include "mad/transport.h"

enum {
    MAD_WINDOW = 64,    /* requests on the wire at once */
    MAD_SMP_WINDOW = 8, /* of those, on VL15, which drops what it cannot buffer */
    MAD_TRIES = 5,      /* how often the engine, or the kernel for it, sends a Get */
};

enum mad_outcome {
    MAD_ANSWERED,
    MAD_REFUSED, /* the node gave a bad status */
    MAD_SILENT,
    MAD_UNSENT, /* the local port would not take it, or is gone */
};

/* Bulk requests get the room that prompt ones leave, and are waited for separately. */
enum mad_pace { MAD_PROMPT, MAD_BULK, MAD_PACE_COUNT };

struct mad_reply {
    enum mad_outcome outcome;
    uint16_t status;       /* when refused */
    const uint8_t *packet; /* when answered: MAD_SIZE bytes, valid during the callback */
    int64_t asked_at, at;
};

/* Whether a refusal was only that the node stayed busy. */
static inline bool mad_reply_is_busy(const struct mad_reply *reply)
{
    return reply->status & 1;
}

/* The caller owns a request, and leaves it alone from submission until done() is called. */
struct mad_request {
    struct mad_address to;
    int timeout_ms;
    int resend_ms; /* optional: the first few resends come this soon */
    enum mad_pace pace;
    bool probe; /* silence is expected: sent once, and never in another request's way */
    void (*done)(struct mad_request *request, const struct mad_reply *reply);
    void *owner;
    struct {
        GList link;
        uint32_t tid;
        int64_t first_sent_at, sent_at, expires_at;
        uint8_t tries, redirects, lane, place;
    } engine;
    uint8_t packet[MAD_QUESTION_SIZE];
};

bool mad_request_is_set(const struct mad_request *request);

struct mad_counts {
    uint64_t sent, timeouts, retries;
};

/* What an engine is waiting for, from least to most pressing. */
enum mad_load {
    MAD_IDLE,
    MAD_LINGERING, /* only for late replies */
    MAD_PROBING,
    MAD_BUSY, /* for replies that should come at any moment */
};

struct mad_engine;

/* Takes over the transport. */
struct mad_engine *mad_engine_new(struct mad_transport *transport);
/* Closes the transport. Pending requests are forgotten without a call. Accepts NULL. */
void mad_engine_free(struct mad_engine *engine);
/* Queues a request. done() is called once, from mad_engine_run(), and may submit more. */
void mad_engine_submit(struct mad_engine *engine, struct mad_request *request);
/*
 * Sends and receives for a short while, waiting up to wait_ms for the first reply. False once the
 * device is gone; every request has then ended as MAD_UNSENT.
 */
bool mad_engine_run(struct mad_engine *engine, int wait_ms);
enum mad_load mad_engine_load(const struct mad_engine *engine, enum mad_pace pace);
/* Whether requests wait for room in the window. */
bool mad_engine_is_behind(const struct mad_engine *engine, enum mad_pace pace);
/* When the youngest pending probe, or other request, was first sent; 0 if there is none. */
int64_t mad_engine_youngest(const struct mad_engine *engine, enum mad_pace pace, bool probes);
/* When the last reply came. */
int64_t mad_engine_answered_at(const struct mad_engine *engine, enum mad_pace pace);
/* The counts since the previous call. */
struct mad_counts mad_engine_take_counts(struct mad_engine *engine);
