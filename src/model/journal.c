#include "model/journal.h"

#include "model/text.h"

static void event_clear(gpointer data)
{
    struct event *event = data;

    g_free(event->node);
    g_free(event->text);
}

void journal_init(struct journal *journal)
{
    journal->ring = g_array_new(FALSE, TRUE, sizeof(struct event));
    g_array_set_clear_func(journal->ring, event_clear);
}

void journal_clear(struct journal *journal)
{
    g_array_unref(journal->ring);
}

void journal_add(struct journal *journal, enum event_kind kind, int64_t at, struct whom whom,
                 const char *format, ...)
{
    char *node = whom.name && whom.name[0] ? g_strdup(whom.name)
                 : whom.guid               ? g_strdup_printf(GUID_FORMAT, whom.guid)
                                           : NULL;
    GString *text = g_string_new(node);
    struct event *event;
    va_list arguments;

    if (node && whom.port)
        g_string_append_printf(text, " port %u", whom.port);
    g_string_append(text, node ? ": " : "");
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);

    g_array_set_size(journal->ring, MIN(journal->ring->len + 1, JOURNAL_SIZE));
    event = &g_array_index(journal->ring, struct event, journal->next++ % JOURNAL_SIZE);
    event_clear(event);
    *event = (struct event){ g_get_real_time() - (g_get_monotonic_time() - at),
                             kind,
                             whom.port,
                             whom.guid,
                             node,
                             g_string_free(text, FALSE) };
    journal->counts[kind]++;
}

uint64_t journal_oldest(const struct journal *journal)
{
    return journal->next - journal->ring->len;
}

const struct event *journal_event(const struct journal *journal, uint64_t number)
{
    return &g_array_index(journal->ring, struct event, number % JOURNAL_SIZE);
}

const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[EVENT_KIND_COUNT] = {
        "link_up", "link_down", "link_rate", "node_came", "node_left",   "lid",     "cleared",
        "health",  "manager",   "trap",      "subnet_up", "heavy_sweep", "reroute",
    };

    return names[kind];
}
