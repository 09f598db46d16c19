/*
 * What waits to be sent to the agent: the latest few thousand notices, and each port's sums.
 * Safe from any thread. Its lock is never held during I/O.
 */
#pragma once

#include "opensm/message.h"

struct outbox;

/* NULL if there is no memory for it. */
struct outbox *outbox_new(void);
void outbox_free(struct outbox *outbox);

/* If it is full, the oldest notice is lost. */
void outbox_add_notice(struct outbox *outbox, const struct message *notice);
/* Takes the place of the last such message about its port. */
void outbox_set_counters(struct outbox *outbox, const struct message *counters);

/* For the one thread that sends. */

/* Waits up to a second for a batch. Returns its length, or -1 once the outbox is closed. */
int outbox_take(struct outbox *outbox, struct message *batch);
/* Notes that a batch may not have arrived, and that the next agent knows nothing yet. */
void outbox_start_again(struct outbox *outbox, const struct message *batch, int length);
/* Waits for a second. False once the outbox is closed. */
bool outbox_rest(struct outbox *outbox);
void outbox_close(struct outbox *outbox);

/* An empty message, stamped with the time. */
struct message message_new(enum message_kind kind);
