/* The client interface with microseconds, which PCP 7 offers only to those who ask. */
#pragma once

#define PMAPI_VERSION 2
#include <pcp/pmapi.h>
