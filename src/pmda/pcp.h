/* PCP's agent interface, under the same names in PCP 6 and 7. */
#pragma once

#include <pcp/pmapi.h>

#include <pcp/pmda.h>

#if PM_VERSION_CURRENT < PM_VERSION(7, 0, 0)
typedef pmResult pmdaResult;
#endif
