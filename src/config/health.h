/* The [health] and [rule NAME] groups of the settings. Both return NULL, or the cause to be freed.
 */
#pragma once

#include "health/rules.h"

char *health_set(struct rules *rules, const char *key, const char *value);
char *health_set_rule(struct rules *rules, const char *name, const char *key, const char *value);
