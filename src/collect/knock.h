/*
 * A node may answer subnet MADs and yet not performance MADs, or not one attribute of them, or not
 * for one port. Visits then leave that out, and it is probed on the side, where it delays nothing.
 */
#pragma once

#include "collect/site.h"

#define MUTE_ALL ((1U << PERF_ATTRIBUTE_COUNT) - 1)

/* Notes that these attributes, a bit for each, go unanswered by the whole node. */
void knock_note_mute(struct endpoint *endpoint, unsigned attributes);
/* Sends one probe, unless one is under way. If it is answered, the seats get what they missed. */
visit_step step_knock;
