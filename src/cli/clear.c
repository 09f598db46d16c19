/* pcp ib clear: zeroes the error counters of the fabric's nodes, and names those that fail. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/clearer.h"
#include "cli/command.h"
#include "cli/context.h"
#include "cli/output.h"
#include "model/text.h"
#include "model/watch.h"
#include "topofile/topofile.h"

#define POLL (20 * G_TIME_SPAN_MILLISECOND)

static char *device, *port_text, *timeout_text;
static gboolean is_dry_run;

static const GOptionEntry options[] = {
    { "device", 'C', 0, G_OPTION_ARG_FILENAME, &device, "Only the subnet behind this device",
      "NAME" },
    { "port", 'P', 0, G_OPTION_ARG_FILENAME, &port_text, "Only that behind this port of it", "N" },
    { "timeout", 't', 0, G_OPTION_ARG_FILENAME, &timeout_text,
      "How long a node has to answer, if there is no agent [1000]", "MS" },
    { "dry-run", 'n', 0, G_OPTION_ARG_NONE, &is_dry_run, "List the nodes, and clear nothing",
      NULL },
    { 0 },
};

static const struct column columns[] = {
    { "node", "NODE", CELL_TEXT },
    { "guid", "GUID", CELL_GUID },
    { "port", "PORT", CELL_NUMBER },
    { "result", "RESULT", CELL_TEXT },
    { 0 },
};

/* A node that is to be cleared. */
struct chosen {
    uint64_t guid;
    char *name;         /* may be NULL */
    const char *result; /* the first failure, else CLEAR_DONE; NULL while there is neither */
    uint8_t port;       /* that has failed; else 0 */
};

struct choice {
    GPtrArray *nodes;
    GHashTable *by_guid;
};

static void chosen_free(gpointer node)
{
    g_free(((struct chosen *)node)->name);
    g_free(node);
}

static struct chosen *choose(struct choice *choice, uint64_t guid, const char *name)
{
    struct chosen *node = g_hash_table_lookup(choice->by_guid, &guid);

    if (!node) {
        node = g_new(struct chosen, 1);
        *node = (struct chosen){ .guid = guid, .name = g_strdup(name) };
        g_ptr_array_add(choice->nodes, node);
        g_hash_table_insert(choice->by_guid, &node->guid, node);
    }
    return node;
}

static void choose_all(struct choice *choice, const GPtrArray *ends, const char *via)
{
    for (unsigned i = 0; i < ends->len; i++) {
        const struct end *end = ends->pdata[i];

        if (end_is_reached_via(end, via) && !end_is_down(end))
            choose(choice, end->at.guid, end_name(end));
    }
}

/* Only the GUIDs are taken from the file. Addresses come from the fabric. */
static void choose_saved(struct choice *choice, const GPtrArray *ends, const char *via,
                         const struct topofile *file)
{
    g_autoptr(GHashTable) by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    unsigned far_ends = 0;

    for (unsigned i = 0; i < ends->len; i++) {
        struct end *end = ends->pdata[i];
        bool by_port = file->has_port_guids && end_has(end, FIELD_GUID);

        if (end_is_reached_via(end, via))
            g_hash_table_insert(by_guid, by_port ? &end->values[FIELD_GUID].number : &end->at.guid,
                                end);
    }
    for (unsigned i = 0; i < file->nodes->len; i++) {
        const struct saved_node *saved = file->nodes->pdata[i];
        const struct end *end = g_hash_table_lookup(by_guid, &saved->guid);

        if (!saved->has_record)
            far_ends++;
        else if (end)
            choose(choice, end->at.guid, end_name(end));
        else
            choose(choice, saved->guid, saved->name)->result = "is not in the fabric";
    }
    if (far_ends)
        complain("leaving out %u node%s that the file names only as a far end", far_ends,
                 plural(far_ends));
}

static void await_clears(struct clearer *clearer)
{
    bool shows_progress = isatty(STDERR_FILENO);

    for (unsigned pending, most = 0; (pending = clearer->count_pending(clearer));) {
        most = MAX(most, pending);
        if (shows_progress)
            g_printerr("\rclearing: %3u%%", (unsigned)(100ULL * (most - pending) / most));
        g_usleep(POLL);
    }
    if (shows_progress)
        g_printerr("\r              \r");
}

/* A port that has no link cannot be reached, and fails its node only if no other could be. */
static void note_result(struct chosen *node, const struct end *end)
{
    const char *result = end_text(end, FIELD_CLEAR_RESULT);

    if (node->port || g_strcmp0(result, CLEAR_NO_LINK) == 0)
        return;
    node->result = result ? result : "was forgotten: the agent has restarted";
    node->port = g_str_equal(node->result, CLEAR_DONE) ? 0 : end->at.number;
}

static bool has_pending_result(const struct scene *scene)
{
    for (unsigned i = 0; i < scene->served->len; i++)
        if (g_strcmp0(end_text(scene->served->pdata[i], FIELD_CLEAR_RESULT), CLEAR_PENDING) == 0)
            return true;
    return false;
}

static void clear(struct clearer *clearer, struct choice *choice)
{
    g_autoptr(GArray) guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (unsigned i = 0; i < choice->nodes->len; i++) {
        struct chosen *node = choice->nodes->pdata[i];

        if (!node->result) {
            g_array_append_val(guids, node->guid);
            node->result = CLEAR_NO_LINK;
        }
    }
    clearer->start(clearer, guids);
    /* Another client may start a clear between the two steps. */
    do {
        await_clears(clearer);
        clearer->collect(clearer);
    } while (has_pending_result(clearer->scene));
    for (unsigned i = 0; i < clearer->scene->served->len; i++) {
        const struct end *end = clearer->scene->served->pdata[i];
        struct chosen *node = g_hash_table_lookup(choice->by_guid, &end->at.guid);

        if (node)
            note_result(node, end);
    }
}

/* People are shown just the failures. Returns their number. */
static unsigned report(const GPtrArray *nodes)
{
    struct table *table = table_new(columns, TABLE_ONCE);
    g_autofree char *summary = NULL;
    unsigned failed = 0;

    for (unsigned i = 0; i < nodes->len; i++) {
        const struct chosen *node = nodes->pdata[i];
        bool has_failed = node->result && !g_str_equal(node->result, CLEAR_DONE);

        failed += has_failed;
        if (!has_failed && !is_dry_run && table_is_for_people())
            continue;
        table_text(table, node->name);
        table_number(table, node->guid);
        table_number_unless_zero(table, node->port);
        table_text(table, node->result ? node->result : "would be cleared");
    }
    table_print(table);
    table_free(table);
    summary = g_strdup_printf(
        "%u node%s %s, %u %s\n", nodes->len - failed, plural(nodes->len - failed),
        is_dry_run ? "would be cleared" : "cleared", failed, is_dry_run ? "would fail" : "failed");
    if (table_is_for_people())
        output_write(summary);
    return failed;
}

static struct clearer *open_clearer(const char *via)
{
    uint64_t timeout_ms = 0;
    struct clearer *clearer;

    if (timeout_text && !text_to_number(timeout_text, 1, TIMEOUT_MS_MAX, &timeout_ms))
        fail("-t %s: not a number of milliseconds from 1 to %d", timeout_text, TIMEOUT_MS_MAX);
    if (!context_is_this_host())
        fail("it runs on the host that is to clear, so it takes neither an archive nor another "
             "host");
    clearer = clearer_through_agent(via);
    return clearer ? clearer : clearer_by_itself(via, (int)timeout_ms);
}

static char *via_glob(void)
{
    uint64_t number;

    if (port_text && !text_to_number(port_text, 0, UINT8_MAX, &number))
        fail("-P %s: not a port number", port_text);
    if (port_text)
        return g_strdup_printf("%s:%u", device ? device : "*", (unsigned)number);
    return device ? g_strconcat(device, ":*", NULL) : NULL;
}

static int run(char **operands)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    struct topofile *file = operands[0] ? topofile_load(operands[0], problems) : NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(chosen_free);
    g_autoptr(GHashTable) by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct choice choice = { nodes, by_guid };
    g_autofree char *via = via_glob();
    struct clearer *clearer;
    bool may_lack_nodes;
    unsigned failed;

    if (operands[0] && !file)
        fail_with_all(problems);
    clearer = open_clearer(via);
    may_lack_nodes = !file && !clearer->is_complete;
    g_ptr_array_sort(clearer->scene->served, end_compare_pointers);
    if (file)
        choose_saved(&choice, clearer->scene->served, via, file);
    else
        choose_all(&choice, clearer->scene->served, via);
    if (!is_dry_run)
        clear(clearer, &choice);
    if (may_lack_nodes)
        complain("some node did not answer discovery, so there may be more than these");
    failed = report(nodes);
    if (!is_dry_run && !clearer->is_agent && !agent_follow_clear(clearer->scene))
        failed++;
    clearer->close(clearer);
    g_clear_pointer(&file, topofile_free);
    return failed || may_lack_nodes ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command clear_command = {
    .name = "clear",
    .operands = "[FILE]",
    .summary = "Clear the error counters of every node in the fabric, or in a topology file",
    .detail = "It needs root. Traffic counters are left alone.\n"
              "Exit status: 0 if every node was cleared, 1 if not, 3 if it could not begin.\n",
    .max_operands = 1,
    .shared = TAKES_FORMAT | TAKES_SOURCE,
    .options = options,
    .failure = EXIT_UNKNOWN,
    .run = run,
};
