/* The thread that carries an outbox to the agent, so that no thread of OpenSM ever waits for it. */
#pragma once

#include "plugin/outbox.h"

struct courier;

/* NULL on failure. The agent need not be there. */
struct courier *courier_start(struct outbox *outbox);
/* Closes the outbox, and returns at once even if the agent hangs. */
void courier_stop(struct courier *courier);
