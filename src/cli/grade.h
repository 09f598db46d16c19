/* The values of health.level, which are also Nagios's exit statuses. */
#pragma once

#include <stdint.h>

enum grade { GRADE_OK, GRADE_WARNING, GRADE_CRITICAL, GRADE_UNKNOWN, GRADE_COUNT };

/* A level that a later agent has added is never taken for ok. */
static inline enum grade grade_of(uint64_t level)
{
    return level < GRADE_COUNT ? (enum grade)level : GRADE_UNKNOWN;
}

static inline const char *grade_name(enum grade grade)
{
    return (const char *[]){ "ok", "warning", "critical", "unknown" }[grade];
}

/* Rises from ok through unknown and warning to critical. */
static inline int grade_severity(enum grade grade)
{
    return (int[]){ 0, 2, 3, 1 }[grade];
}

static inline enum grade grade_worse(enum grade one, enum grade other)
{
    return grade_severity(other) > grade_severity(one) ? other : one;
}
