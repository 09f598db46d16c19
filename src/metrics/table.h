/* Every metric and instance domain of the agent. */
#pragma once

#include "metrics/metric.h"

/* An array of struct metric, in name order. */
GArray *metric_table_new(void);

const char *domain_one_line_help(enum domain domain);
const char *domain_long_help(enum domain domain);
