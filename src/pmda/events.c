#include "pmda/events.h"

#include "metrics/events.h"
#include "metrics/metric.h"
#include "model/text.h"

/* The number of the next event, by context. */
static GHashTable *places;
static int array = -1;
/* A new client starts here, so that a pmlogger that comes late or restarts misses nothing. */
static uint64_t first_unread;

static void add_parameter(const pmdaExt *pmda, enum event_item item, int type, pmAtomValue value)
{
    pmdaEventAddParam(array, pmID_build((unsigned)pmda->e_domain, CLUSTER_EVENTS, item), type,
                      &value);
}

static void add_text(const pmdaExt *pmda, enum event_item item, const char *text)
{
    if (text)
        add_parameter(pmda, item, PM_TYPE_STRING, (pmAtomValue){ .cp = (char *)text });
}

static struct timeval time_of(const struct event *event)
{
    return (struct timeval){ event->time / G_USEC_PER_SEC, event->time % G_USEC_PER_SEC };
}

static void add_record(const pmdaExt *pmda, const struct event *event)
{
    g_autofree char *guid = event->guid ? g_strdup_printf(GUID_FORMAT, event->guid) : NULL;
    struct timeval time = time_of(event);

    pmdaEventAddRecord(array, &time, PM_EVENT_FLAG_POINT);
    add_text(pmda, ITEM_KIND, event_kind_name(event->kind));
    add_text(pmda, ITEM_NODE, event->node);
    add_text(pmda, ITEM_GUID, guid);
    if (event->port)
        add_parameter(pmda, ITEM_PORT, PM_TYPE_U32, (pmAtomValue){ .ul = event->port });
    add_text(pmda, ITEM_TEXT, event->text);
}

static uint64_t *place_of(const struct journal *journal, int context)
{
    uint64_t *place;

    if (!places)
        places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    place = g_hash_table_lookup(places, GINT_TO_POINTER(context));
    if (!place) {
        place = g_new(uint64_t, 1);
        *place = MAX(first_unread, journal_oldest(journal));
        g_hash_table_insert(places, GINT_TO_POINTER(context), place);
    }
    return place;
}

pmValueBlock *events_take(struct journal *journal, const pmdaExt *pmda)
{
    uint64_t *place = place_of(journal, pmda->e_context), oldest = journal_oldest(journal);

    if (array < 0)
        array = pmdaEventNewArray();
    if (*place == journal->next || array < 0)
        return NULL;
    pmdaEventResetArray(array);
    if (*place < oldest) {
        struct timeval time = time_of(journal_event(journal, oldest));

        pmdaEventAddMissedRecord(array, &time, (int)MIN(oldest - *place, G_MAXINT));
        journal->dropped += oldest - *place;
        *place = oldest;
    }
    for (; *place < journal->next; ++*place)
        add_record(pmda, journal_event(journal, *place));
    first_unread = journal->next;
    return (pmValueBlock *)pmdaEventGetAddr(array);
}

void events_forget_client(int context)
{
    if (places)
        g_hash_table_remove(places, GINT_TO_POINTER(context));
}
