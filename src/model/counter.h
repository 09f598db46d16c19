/* The hardware counters of a port: one row each. */
#pragma once

#include <stdint.h>

/* The order is PortCounters' own, and it numbers control.hiwat and the state file's columns. */
enum counter_id {
    CTR_SYMBOL_ERRORS,
    CTR_LINK_RECOVERIES,
    CTR_LINK_DOWNED,
    CTR_RCV_ERRORS,
    CTR_RCV_REMOTE_ERRORS,
    CTR_RCV_RELAY_ERRORS,
    CTR_XMIT_DISCARDS,
    CTR_XMIT_CONSTRAINT_ERRORS,
    CTR_RCV_CONSTRAINT_ERRORS,
    CTR_LINK_INTEGRITY_ERRORS,
    CTR_BUFFER_OVERRUNS,
    CTR_VL15_DROPPED,
    CTR_XMIT_DATA,
    CTR_RCV_DATA,
    CTR_XMIT_PACKETS,
    CTR_RCV_PACKETS,
    CTR_XMIT_WAIT,
    CTR_XMIT_UNICAST, /* these four have no narrow form */
    CTR_RCV_UNICAST,
    CTR_XMIT_MULTICAST,
    CTR_RCV_MULTICAST,
    COUNTER_COUNT
};

typedef uint32_t counter_set;

#define COUNTER(id) (1U << (id))
#define COUNTERS_ALL (COUNTER(COUNTER_COUNT) - 1)
#define COUNTERS_ERRORS (COUNTER(CTR_XMIT_DATA) - 1)
#define COUNTERS_TRAFFIC (COUNTERS_ALL & ~COUNTERS_ERRORS)
#define COUNTERS_BYTES (COUNTER(CTR_XMIT_DATA) | COUNTER(CTR_RCV_DATA))
#define COUNTERS_PACKETS (COUNTER(CTR_XMIT_PACKETS) | COUNTER(CTR_RCV_PACKETS))
#define COUNTERS_DATA (COUNTERS_BYTES | COUNTERS_PACKETS)
#define COUNTERS_NARROW (COUNTER(CTR_XMIT_UNICAST) - 1)
#define COUNTERS_CASTS (COUNTERS_ALL & ~COUNTERS_NARROW)

#define for_each_counter(id, set)                                                                  \
    for (unsigned id##_left = (set), (id) = 0;                                                     \
         id##_left && ((id) = (unsigned)__builtin_ctz(id##_left), 1); id##_left &= id##_left - 1)

/* The counters before this one have a control.hiwat instance. */
enum { HIWAT_COUNT = CTR_XMIT_WAIT };
enum { ERROR_COUNT = CTR_XMIT_DATA };
/* What one count of a data counter is worth on InfiniBand, whatever the link's width. */
enum { WORD_BYTES = 4 };

/* Where a counter sits in an attribute. Select bits from 16 up are those of CounterSelect2. */
struct counter_field {
    uint8_t byte, shift, bits, select_bit;
};

struct counter_row {
    const char *name;            /* in the InfiniBand specification */
    const char *hiwat_name;      /* instance of control.hiwat */
    struct counter_field narrow; /* in PortCounters */
    struct counter_field wide;   /* in PortCountersExtended */
    const char *file;            /* below a port's directory in sysfs */
};

extern const struct counter_row counter_rows[COUNTER_COUNT];

/* By its name, its instance of control.hiwat or its file, in any case; else COUNTER_COUNT. */
unsigned counter_named(const char *name);

/* What one count of a MAD is worth in the metrics' unit. */
static inline unsigned counter_scale(unsigned id)
{
    return (COUNTER(id) & COUNTERS_BYTES) ? WORD_BYTES : 1;
}

/* The value at which the narrow form of a counter sticks. */
static inline uint32_t counter_narrow_max(unsigned id)
{
    return (uint32_t)((UINT64_C(1) << counter_rows[id].narrow.bits) - 1);
}

/* A narrow counter that has passed its threshold is due for a clear. */
struct thresholds {
    uint32_t hiwat[HIWAT_COUNT];
};

/* Half of each counter's range. */
struct thresholds thresholds_default(void);
/* The threshold of any counter. PortXmitWait shares that of PortXmitPkts, which is as wide. */
uint32_t thresholds_get(const struct thresholds *thresholds, unsigned id);
