#include "plugin/outbox.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { NOTICES_MAX = 4096, PORTS_MAX = 1 << 20, BUCKET_BITS = 16 };

struct sums {
    struct message message;
    struct sums *next_in_bucket, *next_unsent;
    bool is_unsent;
};

struct outbox {
    pthread_mutex_t lock;
    pthread_cond_t news;
    bool is_closed;
    uint64_t lost;
    unsigned first, count, ports;
    struct sums *unsent;
    struct message notices[NOTICES_MAX];
    struct sums *buckets[1 << BUCKET_BITS];
};

struct message message_new(enum message_kind kind)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct message){ .magic = MESSAGE_MAGIC,
                             .kind = kind,
                             .at = now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000 };
}

struct outbox *outbox_new(void)
{
    struct outbox *outbox = calloc(1, sizeof(*outbox));
    pthread_condattr_t monotonic;

    if (!outbox)
        return NULL;
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&outbox->news, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return outbox;
}

void outbox_free(struct outbox *outbox)
{
    for (unsigned i = 0; i < 1 << BUCKET_BITS; i++)
        for (struct sums *sums = outbox->buckets[i], *next; sums; sums = next) {
            next = sums->next_in_bucket;
            free(sums);
        }
    pthread_cond_destroy(&outbox->news);
    pthread_mutex_destroy(&outbox->lock);
    free(outbox);
}

void outbox_add_notice(struct outbox *outbox, const struct message *notice)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->notices[(outbox->first + outbox->count) % NOTICES_MAX] = *notice;
    if (outbox->count == NOTICES_MAX) {
        outbox->first = (outbox->first + 1) % NOTICES_MAX;
        outbox->lost++;
    } else {
        outbox->count++;
    }
    pthread_cond_signal(&outbox->news);
    pthread_mutex_unlock(&outbox->lock);
}

/* Each part of a port has its own, since each has its own time. NULL if there is no room. */
static struct sums *sums_for(struct outbox *outbox, const struct message *counters)
{
    uint64_t hash =
        (counters->guid + ((uint64_t)counters->port << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    struct sums **bucket = &outbox->buckets[hash >> (64 - BUCKET_BITS)], *sums = *bucket;

    while (sums && (sums->message.guid != counters->guid || sums->message.port != counters->port ||
                    sums->message.present != counters->present))
        sums = sums->next_in_bucket;
    if (!sums && outbox->ports < PORTS_MAX && (sums = calloc(1, sizeof(*sums)))) {
        sums->next_in_bucket = *bucket;
        *bucket = sums;
        outbox->ports++;
    }
    return sums;
}

static void mark_unsent(struct outbox *outbox, struct sums *sums)
{
    if (sums->is_unsent)
        return;
    sums->is_unsent = true;
    sums->next_unsent = outbox->unsent;
    outbox->unsent = sums;
}

void outbox_set_counters(struct outbox *outbox, const struct message *counters)
{
    struct sums *sums;

    pthread_mutex_lock(&outbox->lock);
    sums = sums_for(outbox, counters);
    if (sums) {
        sums->message = *counters;
        mark_unsent(outbox, sums);
        pthread_cond_signal(&outbox->news);
    } else {
        outbox->lost++;
    }
    pthread_mutex_unlock(&outbox->lock);
}

static struct timespec in_a_second(void)
{
    struct timespec then;

    clock_gettime(CLOCK_MONOTONIC, &then);
    then.tv_sec++;
    return then;
}

int outbox_take(struct outbox *outbox, struct message *batch)
{
    struct timespec deadline = in_a_second();
    int length = 1;

    pthread_mutex_lock(&outbox->lock);
    while (!outbox->count && !outbox->unsent && !outbox->is_closed &&
           pthread_cond_timedwait(&outbox->news, &outbox->lock, &deadline) == 0)
        continue;
    batch[0] = message_new(MESSAGE_HELLO);
    batch[0].lost = outbox->lost < UINT32_MAX ? outbox->lost : UINT32_MAX;
    outbox->lost -= batch[0].lost;
    for (; outbox->count && length < MESSAGES_PER_BATCH; outbox->count--) {
        batch[length++] = outbox->notices[outbox->first];
        outbox->first = (outbox->first + 1) % NOTICES_MAX;
    }
    for (; outbox->unsent && length < MESSAGES_PER_BATCH;
         outbox->unsent = outbox->unsent->next_unsent) {
        batch[length++] = outbox->unsent->message;
        outbox->unsent->is_unsent = false;
    }
    length = outbox->is_closed ? -1 : length;
    pthread_mutex_unlock(&outbox->lock);
    return length;
}

void outbox_start_again(struct outbox *outbox, const struct message *batch, int length)
{
    /* A bucket at a time, so that OpenSM's threads never wait for a whole fabric. */
    for (unsigned i = 0; i < 1 << BUCKET_BITS; i++) {
        pthread_mutex_lock(&outbox->lock);
        for (struct sums *sums = outbox->buckets[i]; sums; sums = sums->next_in_bucket)
            mark_unsent(outbox, sums);
        pthread_mutex_unlock(&outbox->lock);
    }
    pthread_mutex_lock(&outbox->lock);
    for (int i = 0; i < length; i++)
        outbox->lost +=
            batch[i].lost + (batch[i].kind != MESSAGE_HELLO && batch[i].kind != MESSAGE_COUNTERS);
    pthread_mutex_unlock(&outbox->lock);
}

bool outbox_rest(struct outbox *outbox)
{
    struct timespec deadline = in_a_second();
    bool is_open;

    pthread_mutex_lock(&outbox->lock);
    while (!outbox->is_closed &&
           pthread_cond_timedwait(&outbox->news, &outbox->lock, &deadline) == 0)
        continue;
    is_open = !outbox->is_closed;
    pthread_mutex_unlock(&outbox->lock);
    return is_open;
}

void outbox_close(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->is_closed = true;
    pthread_cond_signal(&outbox->news);
    pthread_mutex_unlock(&outbox->lock);
}
