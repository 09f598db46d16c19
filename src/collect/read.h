/* The steps of a visit that only ask. */
#pragma once

#include "collect/site.h"

/* Fails the visit if the node cannot be addressed, or not believed. */
visit_step step_check_address;
/* Gives a silent node its one probe. */
visit_step step_probe;
/* Learns which counters the node offers. */
visit_step step_greet;
/* Reads a switch's port 0, on which the links of its other ports depend. */
visit_step step_read_base;
/* Reads what each seat is asking for, a few MADs at a time. */
visit_step step_read_seats;
/* Confirms by NodeInfo that the LID still leads to this endpoint. */
visit_step step_prove;
/* Enters what has been read into the ledger. */
visit_step step_bank;
