#include "opensm/message.h"

#define MICROSECONDS 1000000

static const uint64_t number_max[MESSAGE_KIND_COUNT] = {
    [MESSAGE_TRAP] = TRAP_OF_VENDOR,
    [MESSAGE_HEAVY_SWEEP] = UINT64_C(86400) * MICROSECONDS,
    [MESSAGE_STATE] = 3,
    [MESSAGE_COUNTERS] = UINT16_MAX,
};

static const char *check(const struct message *message, int64_t now)
{
    bool has_counters = message->kind == MESSAGE_COUNTERS;

    if (message->magic != MESSAGE_MAGIC)
        return "it is not from this release's plugin";
    if (message->kind >= MESSAGE_KIND_COUNT)
        return "its kind is unknown";
    if (message->at <= 0 || message->at > now)
        return "its time is impossible";
    if (message->number > number_max[message->kind] || message->port > UINT8_MAX ||
        message->lost > UINT32_MAX)
        return "a number is out of range";
    if ((message->present & ~COUNTERS_NARROW) || has_counters != (message->present != 0) ||
        (has_counters && !message->guid))
        return "its counters are not those of a port";
    return NULL;
}

const char *message_check_batch(const struct message *batch, size_t size, int64_t now)
{
    const char *cause = NULL;

    if (!size || size % sizeof(*batch) || size / sizeof(*batch) > MESSAGES_PER_BATCH)
        return "its size is wrong";
    for (size_t i = 0; !cause && i < size / sizeof(*batch); i++)
        cause = check(&batch[i], now);
    return cause;
}
