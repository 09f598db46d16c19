/* What all of the agent's threads share. */
#pragma once

#include "collect/keeper.h"
#include "config/settings.h"

#define MILLISECONDS(count) ((count)*G_TIME_SPAN_MILLISECOND)
#define SECONDS(count) ((count)*G_TIME_SPAN_SECOND)
#define NEVER G_MAXINT64

struct commons {
    struct ledger *ledger;
    struct keeper *keeper;
    struct settings settings;
};
