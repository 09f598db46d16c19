/*
 * The threads that read sysfs. Each device has a chore, which one thread at a time runs. A thread
 * whose read hangs is left behind, and another runs the chore again without that file.
 * Except where it says otherwise, the caller holds the ledger's lock.
 */
#pragma once

#include "host/attribute.h"
#include "model/ledger.h"

struct crew;

struct chore {
    /*
     * Is entered and left with the ledger's lock, and releases it to read. What it has read is
     * worthless if the tether has been cut meanwhile.
     */
    void (*run)(struct chore *chore, struct tether *tether);
    bool awaited; /* by the client of the moment */
    /* The crew's own. */
    GList link;
    bool queued;
    struct worker *worker;
    GSList *hung; /* the workers that have been left behind */
};

static inline bool chore_is_pending(const struct chore *chore)
{
    return chore->queued || chore->worker;
}

struct crew *crew_new(struct ledger *ledger);
/* Called without the lock. False if a thread still hangs; nothing that it uses may be freed then.
 */
bool crew_free(struct crew *crew);

/* Has the chore run from now on, unless its device has stopped answering altogether. */
void crew_submit(struct crew *crew, struct chore *chore);
/* Deals with reads that hang. The end of the last chore is broadcast on the ledger's progress. */
void crew_tend(struct crew *crew, int64_t now);
/* Whether the chore is unfinished only because reads are many or slow. */
bool crew_is_behind_with(const struct crew *crew, const struct chore *chore, int64_t now);

/* Whoever waits for the crew must tend it this often. */
#define CREW_TICK (10 * G_TIME_SPAN_MILLISECOND)
/* A read that takes this long counts as hung. */
#define HUNG_AFTER (250 * G_TIME_SPAN_MILLISECOND)
