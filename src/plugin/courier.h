/* The thread that carries an outbox to the agent, so that no thread of OpenSM ever waits for it. */
#pragma once

#include "plugin/outbox.h"

struct courier;

/* NULL on failure. The agent need not be there. Its thread calls `tick` every second or sooner. */
struct courier *courier_start(struct outbox *outbox, void (*tick)(void *data), void *data);
/* Closes the outbox, and returns at once even if the agent hangs. */
void courier_stop(struct courier *courier);
