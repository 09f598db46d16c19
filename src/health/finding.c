#include "health/finding.h"

#include <string.h>

void judgement_begin(struct judgement *judgement, const char *remark)
{
    judgement->level = LEVEL_OK;
    judgement->remark = remark;
    judgement->count = 0;
}

static struct rank rank_of(const struct finding *finding)
{
    return (struct rank){ finding->rule->level, rule_named(finding->rule->name), finding->rate };
}

void judgement_add(struct judgement *judgement, const struct finding *finding)
{
    struct finding *findings = judgement->findings;
    unsigned at = 0, end = 0;

    while (at < judgement->count && rank_compare(rank_of(finding), rank_of(&findings[at])) >= 0)
        at++;
    while (end < judgement->count &&
           (finding->counter == NO_COUNTER || findings[end].counter != finding->counter))
        end++;
    if (finding->rule->is_off || end < at || end == FINDINGS_MAX)
        return;
    judgement->count += end == judgement->count;
    memmove(&findings[at + 1], &findings[at], (end - at) * sizeof(*finding));
    findings[at] = *finding;
    judgement->level = level_worse(judgement->level, finding->rule->level);
}

static void add_verdict(GString *text, const struct finding *finding)
{
    g_string_append(text, finding->rule->verdict);
    if (finding->detail[0])
        g_string_append_printf(text, " (%s)", finding->detail);
}

void judgement_reason(const struct judgement *judgement, GString *text)
{
    const struct finding *worst = &judgement->findings[0];

    if (!judgement->count) {
        g_string_append(text, judgement->remark);
        return;
    }
    add_verdict(text, worst);
    if (worst->counter != NO_COUNTER)
        g_string_append_printf(text, ": %s", counter_rows[worst->counter].name);
    if (worst->rule->kind == KIND_RATE)
        g_string_append_printf(text, " at %.*f a second", worst->rate < 10 ? 2 : 0, worst->rate);
    if (!g_str_has_prefix(worst->advice, "none"))
        g_string_append_printf(text, "; %s", worst->advice);
}

void judgement_json(const struct judgement *judgement, GString *text)
{
    for (unsigned i = 0; i < judgement->count; i++) {
        const struct finding *finding = &judgement->findings[i];

        g_string_append_printf(text, "%c{\"level\":%u,\"rule\":\"%s\"", i ? ',' : '[',
                               (unsigned)finding->rule->level, finding->rule->name);
        if (finding->counter != NO_COUNTER)
            g_string_append_printf(text, ",\"counter\":\"%s\"",
                                   counter_rows[finding->counter].name);
        if (finding->rate > 0)
            g_string_append_printf(text, ",\"rate\":%.4g", finding->rate);
        g_string_append(text, ",\"reason\":\"");
        add_verdict(text, finding);
        g_string_append_printf(text, "\",\"advice\":\"%s\"}", finding->advice);
    }
    g_string_append(text, judgement->count ? "]" : "");
}
