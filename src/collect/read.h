/* The steps of a visit that only ask. */
#pragma once

#include "collect/site.h"

/* Learns which counters the node offers. This is also the one probe of a silent node. */
visit_step step_greet;
/* Reads a switch's port 0, on which the links of its other ports depend. */
visit_step step_read_base;
/* Reads what each seat is asking for, a few MADs at a time. */
visit_step step_read_seats;
/* Confirms by NodeInfo that the LID still leads to this endpoint. */
visit_step step_prove;
