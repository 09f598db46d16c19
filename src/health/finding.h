/* What is wrong with a port or a host, worst first. */
#pragma once

#include "health/rules.h"

enum { NO_COUNTER = COUNTER_COUNT, FINDINGS_MAX = COUNTER_COUNT + 4 };

struct finding {
    const struct rule *rule;
    const char *advice; /* the rule's, unless the case needs another */
    unsigned counter;   /* or NO_COUNTER */
    double rate;        /* of the counter, each second; 0 if it has none */
    char detail[80];    /* may be empty; needs no escaping in JSON */
};

struct judgement {
    enum level level;
    const char *remark; /* stands for a reason while there is no finding */
    unsigned count;
    struct finding findings[FINDINGS_MAX];
};

/* Starts one with no findings. */
void judgement_begin(struct judgement *judgement, const char *remark);
/* Leaves out a finding whose rule is off, and keeps only the worst for each counter. */
void judgement_add(struct judgement *judgement, const struct finding *finding);

/* The worst finding and what to do about it, as a sentence. */
void judgement_reason(const struct judgement *judgement, GString *text);
/* All findings, as docs/health.md describes. */
void judgement_json(const struct judgement *judgement, GString *text);
