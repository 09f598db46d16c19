#include "cli/tap.h"

#include <stdlib.h>

#include "cli/pmapi.h"
#include "model/text.h"

struct tap {
    struct scene *scene;
    bool is_archive;
    bool has_instances; /* and nothing has happened that could renumber them */
    double read_until;  /* the time of the last record, since the last seek */
    pmInDom domain;
    pmDesc descriptors[FIELD_COUNT];
};

struct tap *tap_new(struct scene *scene, bool is_archive)
{
    struct tap *tap = g_new(struct tap, 1);

    *tap = (struct tap){ .scene = scene, .is_archive = is_archive };
    return tap;
}

void tap_free(struct tap *tap)
{
    g_free(tap);
}

static bool means_absent(int status)
{
    return status == PM_ERR_NAME || status == PM_ERR_PMID || status == PM_ERR_PMID_LOG;
}

int tap_look_up(struct tap *tap, field_set wanted, field_set *offered)
{
    *offered = 0;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const char *name =
            (wanted & FIELD(field)) ? field_metric(field, tap->scene->is_fabric) : NULL;
        pmID pmid;
        int status = name ? pmLookupName(1, &name, &pmid) : PM_ERR_NAME;

        if (status >= 0)
            status = pmLookupDesc(pmid, &tap->descriptors[field]);
        if (status >= 0)
            *offered |= FIELD(field);
        else if (!means_absent(status))
            return status;
    }
    return 0;
}

int tap_list_instances(struct tap *tap)
{
    int *numbers = NULL;
    char **names = NULL;
    int count = pmGetInDom(tap->domain, &numbers, &names);

    scene_set_instances(tap->scene, MAX(count, 0), numbers, names);
    tap->has_instances = count > 0;
    free(numbers);
    free(names);
    return count;
}

int tap_count_instances(struct tap *tap, enum field field)
{
    int *numbers = NULL, count;
    char **names = NULL;

    tap->domain = tap->descriptors[field].indom;
    if (!tap->is_archive)
        return tap_list_instances(tap);
    count = pmGetInDomArchive(tap->domain, &numbers, &names);
    free(numbers);
    free(names);
    return count == PM_ERR_INDOM_LOG ? 0 : count;
}

void tap_choose(struct tap *tap, int *instances, int count)
{
    pmDelProfile(tap->domain, 0, NULL);
    pmAddProfile(tap->domain, count, instances);
}

static void store_text(struct end *end, enum field field, const pmValueBlock *block)
{
    const char *text = (const char *)block + PM_VAL_HDR_SIZE;

    if (block->vlen <= PM_VAL_HDR_SIZE || text[block->vlen - PM_VAL_HDR_SIZE - 1])
        return;
    if (field_type(field) == HOLDS_TEXT)
        end_set_text(end, field, text);
    /* A lane's speed is "25.0 Gbps", and PCP 7 serves GUIDs as text. */
    else if (field_type(field) == HOLDS_REAL)
        end->values[field].real = g_ascii_strtod(text, NULL);
    else if (!text_to_guid(text, &end->values[field].number))
        return;
    end->known |= FIELD(field);
}

static void store(struct end *end, enum field field, int type, int format, const pmValue *value)
{
    bool is_real = field_type(field) == HOLDS_REAL;
    pmAtomValue atom;

    if (type == PM_TYPE_STRING && format != PM_VAL_INSITU)
        store_text(end, field, value->value.pval);
    /* The stock descriptors are signed, but their counters use every bit. */
    type = type == PM_TYPE_32 ? PM_TYPE_U32 : type;
    if (type == PM_TYPE_STRING || field_type(field) == HOLDS_TEXT ||
        pmExtractValue(format, value, type, &atom, is_real ? PM_TYPE_DOUBLE : PM_TYPE_U64) < 0)
        return;
    if (is_real)
        end->values[field].real = atom.d;
    else
        end->values[field].number = atom.ull;
    end->known |= FIELD(field);
}

static void store_set(struct tap *tap, enum field field, const pmValueSet *set, bool *has_listed)
{
    const pmValue *values = (const pmValue *)((const char *)set + offsetof(pmValueSet, vlist));
    const pmDesc *descriptor = &tap->descriptors[field];

    for (int i = 0; i < set->numval; i++) {
        struct end *end = descriptor->indom == PM_INDOM_NULL
                              ? &tap->scene->whole
                              : scene_instance(tap->scene, values[i].inst);

        if (end != &tap->scene->whole && !*has_listed && (!end || !tap->has_instances)) {
            tap_list_instances(tap);
            *has_listed = true;
            end = scene_instance(tap->scene, values[i].inst);
        }
        if (end)
            store(end, field, descriptor->type, set->valfmt, &values[i]);
    }
}

static void store_result(struct tap *tap, const pmResult *result, field_set fields,
                         struct sample *sample)
{
    pmValueSet *const *sets =
        (pmValueSet *const *)((const char *)result + offsetof(pmResult, vset));
    const pmValueSet *found[FIELD_COUNT] = { 0 };
    bool has_listed = false;

    for (enum field field = 0; field < FIELD_COUNT; field++)
        for (int i = 0; (fields & FIELD(field)) && !found[field] && i < result->numpmid; i++)
            if (sets[i]->pmid == tap->descriptors[field].pmid) {
                found[field] = sets[i];
                sample->fields |= FIELD(field);
            }
    if (sample->fields)
        scene_forget(tap->scene, sample->fields);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (found[field] && found[field]->numval < 0) {
            sample->failed |= FIELD(field);
            sample->fault = found[field]->numval;
        } else if (found[field]) {
            store_set(tap, field, found[field], &has_listed);
        }
    }
}

int tap_fetch(struct tap *tap, field_set fields, struct sample *sample)
{
    pmID pmids[FIELD_COUNT];
    pmResult *result;
    int count = 0, status;

    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (fields & FIELD(field))
            pmids[count++] = tap->descriptors[field].pmid;
    status = pmFetch(count, pmids, &result);
    if (status < 0)
        return status;
    *sample = (struct sample){ .time = pmtimevalToReal(&result->timestamp),
                               .is_gap = status & PMCD_AGENT_CHANGE };
    tap->has_instances &= !sample->is_gap;
    store_result(tap, result, fields, sample);
    pmFreeResult(result);
    return 0;
}

int tap_seek(struct tap *tap, double time, bool backwards)
{
    int64_t microseconds = llround(time * G_USEC_PER_SEC);
    struct timeval when = { microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC };

    tap->has_instances = false;
    tap->read_until = 0;
    return pmSetMode(backwards ? PM_MODE_BACK : PM_MODE_FORW, &when, 0);
}

/* pmlogger may be halfway through a record, or have been killed there. */
static bool has_read_the_last(const struct tap *tap)
{
    struct timeval end;

    return pmGetArchiveEnd(&end) >= 0 && tap->read_until >= pmtimevalToReal(&end);
}

/* Unlike pmFetch(), whole records tell a metric with no values from one that was not logged. */
int tap_read(struct tap *tap, field_set fields, double until, struct sample *sample)
{
    pmResult *result;
    int status = pmFetchArchive(&result);

    if (status < 0)
        return status == PM_ERR_LOGREC && has_read_the_last(tap) ? PM_ERR_EOL : status;
    *sample = (struct sample){ .time = pmtimevalToReal(&result->timestamp),
                               .is_gap = result->numpmid == 0 };
    tap->has_instances &= !sample->is_gap;
    tap->read_until = sample->time;
    if (sample->time <= until)
        store_result(tap, result, fields, sample);
    pmFreeResult(result);
    return sample->time <= until ? 0 : PM_ERR_EOL;
}
