/* Performance MADs: which counters a device offers, reading them and clearing them. */
#pragma once

#include "mad/engine.h"
#include "model/totals.h"

enum perf_attribute {
    PERF_NARROW, /* PortCounters */
    PERF_WIDE,   /* PortCountersExtended */
    PERF_ATTRIBUTE_COUNT
};

/* The attribute that each counter is taken from: the wide one wherever it is offered. */
struct perf_offer {
    counter_set from[PERF_ATTRIBUTE_COUNT];
    bool has_all_ports; /* port 255 stands for them all */
};

void perf_ask_offer(struct mad_request *request, uint16_t lid);
/* Decodes ClassPortInfo. NULL stands for a device that does not have that attribute. */
struct perf_offer perf_read_offer(const uint8_t *packet);

void perf_ask_counters(struct mad_request *request, uint16_t lid, uint8_t port,
                       enum perf_attribute attribute);
/* Adds the counters that the offer takes from this attribute to a reading. */
void perf_read_counters(const struct mad_reply *reply, const struct perf_offer *offer,
                        enum perf_attribute attribute, struct reading *reading);

/* A Set that zeroes exactly these counters in one attribute. */
void perf_ask_clear(struct mad_request *request, uint16_t lid, uint8_t port,
                    enum perf_attribute attribute, counter_set counters);

/* Whether a refusal means that the device will never have the attribute. */
bool perf_is_unsupported(const struct mad_reply *reply);
