/* Makes ibsim's performance replies those of the device that the rig describes. */
#pragma once

#include <stdbool.h>

#include "control.h"

bool counters_ignore_set(const struct rig_node *node, const uint8_t *request);
void counters_amend(struct rig_control *control, const struct rig_node *node,
                    const uint8_t *request, uint8_t *reply, int64_t now_ns);
