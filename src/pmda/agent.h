/* The callbacks through which pmcd reaches the agent. There is one agent in a process. */
#pragma once

#include "collect/monitor.h"
#include "pmda/pcp.h"

/* Gives PCP the metrics and the callbacks. */
void agent_init(pmdaInterface *dispatch);
/* Answers pmcd from the monitor until pmcd hangs up. */
void agent_serve(pmdaInterface *dispatch, struct monitor *monitor);
