/* Makes ibsim's performance replies those of the device that the rig describes. */
#pragma once

#include "control.h"

void counters_amend(struct rig_control *control, const struct rig_node *node,
                    const uint8_t *request, uint8_t *reply, int64_t now_ns);
