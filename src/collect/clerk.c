#include "collect/clerk.h"

#include "collect/news.h"
#include "host/counterfiles.h"
#include "host/sysfs.h"

struct request {
    unsigned port;
    struct file_needs needs;
};

struct count {
    uint64_t raw;
    bool is_read;
};

/* A request, and what has been read for it. */
struct answer {
    struct request request;
    const struct local_port *port; /* NULL for the whole adapter */
    struct reading reading;
    struct link link;
    bool has_link;
    struct count *counts; /* of the tallies */
};

static void request_clear(gpointer request)
{
    g_clear_pointer(&((struct request *)request)->needs.tallies, g_ptr_array_unref);
}

static GArray *new_requests(void)
{
    GArray *requests = g_array_new(FALSE, TRUE, sizeof(struct request));

    g_array_set_clear_func(requests, request_clear);
    return requests;
}

static unsigned tally_count(const struct answer *answer)
{
    return answer->request.needs.tallies ? answer->request.needs.tallies->len : 0;
}

static void read_answer(struct tether *tether, const struct adapter *adapter, struct answer *answer)
{
    const struct file_needs *needs = &answer->request.needs;
    g_autofree char *port_directory = answer->port ? sysfs_port_directory(answer->port) : NULL;
    const char *directory = answer->port ? port_directory : adapter->directory;

    if (answer->port && (needs->files & COUNTERS_ALL))
        answer->reading = counter_files_read(
            tether, &answer->port->counter_files,
            &(struct port_folders){ .port = directory, .adapter = adapter->directory },
            needs->files & COUNTERS_ALL);
    for (unsigned i = 0; i < tally_count(answer); i++)
        answer->counts[i].is_read =
            attribute_count(tether, directory, needs->tallies->pdata[i], &answer->counts[i].raw);
    if (needs->files & (FILES_LINK | FILES_ADDRESS))
        answer->has_link = sysfs_read_link(tether, directory, needs->files, &answer->link);
}

/* A level that passes for a counter falls all the time, and must not keep the disk busy. */
static void save_fall(struct keeper *keeper, struct tally *tally, int64_t now)
{
    if (tally->fell_at && now - tally->fell_at < G_TIME_SPAN_MINUTE)
        keeper_save_soon(keeper);
    else
        keeper_save_now(keeper);
    tally->fell_at = now;
}

static void enter_tallies(const struct clerk *clerk, struct device *device,
                          const struct answer *answer, int64_t now)
{
    for (unsigned i = 0; i < tally_count(answer); i++) {
        const char *file = answer->request.needs.tallies->pdata[i];
        struct tally *tally = answer->counts[i].is_read
                                  ? device_tally(device, answer->request.port, file)
                                  : device_find_tally(device, answer->request.port, file);

        if (!answer->counts[i].is_read && tally)
            tally->read_at = 0;
        else if (tally && tally_add(tally, answer->counts[i].raw, now))
            save_fall(clerk->commons->keeper, tally, now);
    }
    if (tally_count(answer))
        keeper_save_later(clerk->commons->keeper);
}

static void enter_port(const struct clerk *clerk, const struct answer *answer, int64_t now)
{
    struct port *port = answer->port->record;
    struct totals_change change = { 0 };

    if (answer->has_link)
        news_set_link(clerk->commons->ledger, port, &answer->link, now);
    if (port->being_cleared)
        return;
    if (answer->reading.present)
        change = news_add_reading(clerk->commons, port, &answer->reading, ORIGIN_PROVEN);
    keeper_note_change(clerk->commons->keeper, change);
    /* A total that lacks an interval would give a wrong rate, where a gap gives none. */
    for_each_counter (id, answer->request.needs.files & COUNTERS_ALL)
        port->files->read_at[id] =
            (answer->reading.present & ~change.moved & COUNTER(id)) ? now : 0;
}

static void answer_clear(gpointer data)
{
    struct answer *answer = data;

    request_clear(&answer->request);
    g_free(answer->counts);
}

static GArray *prepare_answers(const struct clerk *clerk, const struct adapter *adapter)
{
    GArray *answers = g_array_sized_new(FALSE, FALSE, sizeof(struct answer), clerk->requests->len);

    g_array_set_clear_func(answers, answer_clear);
    for (unsigned i = 0; i < clerk->requests->len; i++) {
        const struct request *request = &g_array_index(clerk->requests, struct request, i);
        struct answer answer = { .request = *request,
                                 .port = adapter_port(adapter, request->port) };

        if (!answer.port && request->port != WHOLE_ADAPTER)
            continue;
        if (answer.port)
            answer.link = answer.port->record->link;
        if (request->needs.tallies)
            g_ptr_array_ref(request->needs.tallies);
        answer.counts = g_new(struct count, tally_count(&answer));
        g_array_append_val(answers, answer);
    }
    return answers;
}

static void serve_requests(struct clerk *clerk, struct tether *tether, struct device *device)
{
    GMutex *lock = &clerk->commons->ledger->lock;
    struct adapter *adapter = adapter_ref(device->adapter);
    g_autoptr(GArray) answers = prepare_answers(clerk, adapter);
    /* Not the time of the answers: a client that came meanwhile wants newer ones. */
    int64_t began_at = g_get_monotonic_time();

    /* They stay at hand for the next thread, should this one hang. */
    g_array_unref(clerk->taken);
    clerk->taken = clerk->requests;
    clerk->requests = new_requests();
    g_mutex_unlock(lock);
    for (unsigned i = 0; i < answers->len; i++)
        read_answer(tether, adapter, &g_array_index(answers, struct answer, i));
    g_mutex_lock(lock);

    for (unsigned i = 0; !tether->cut && i < answers->len; i++) {
        const struct answer *answer = &g_array_index(answers, struct answer, i);

        enter_tallies(clerk, device, answer, began_at);
        if (answer->port)
            enter_port(clerk, answer, began_at);
    }
    if (!tether->cut) {
        g_array_set_size(clerk->taken, 0);
        clerk->read_at = began_at;
    }
    adapter_unref(adapter);
}

static void enter_hw_files(const struct clerk *clerk, GPtrArray *const *hw_files)
{
    for (unsigned scope = 0; scope < HW_SCOPE_COUNT; scope++)
        for (unsigned i = 0; i < hw_files[scope]->len; i++)
            if (hw_names_see(&clerk->commons->ledger->hw_names[scope], hw_files[scope]->pdata[i]))
                keeper_save_now(clerk->commons->keeper);
}

static void describe(struct clerk *clerk, struct tether *tether)
{
    GMutex *lock = &clerk->commons->ledger->lock;
    g_autoptr(GPtrArray) of_ports = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) of_adapter = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *hw_files[HW_SCOPE_COUNT] = { [HW_PORT] = of_ports, [HW_ADAPTER] = of_adapter };
    struct adapter *adapter;

    g_mutex_unlock(lock);
    adapter = sysfs_read_adapter(tether, clerk->name, hw_files);
    g_mutex_lock(lock);

    if (!tether->cut)
        clerk->wants_description = false;
    /* A description with a gap is better than none, but would make a known device look new. */
    if (tether->cut || (tether->has_gaps && clerk->description)) {
        adapter_unref(adapter);
        return;
    }
    g_clear_pointer(&clerk->description, adapter_unref);
    clerk->description = adapter;
    enter_hw_files(clerk, hw_files);
}

static void run(struct chore *chore, struct tether *tether)
{
    struct clerk *clerk = (struct clerk *)chore;

    if (!clerk->requests->len && clerk->taken->len) {
        g_array_unref(clerk->requests);
        clerk->requests = clerk->taken;
        clerk->taken = new_requests();
    }
    if (clerk->wants_description)
        describe(clerk, tether);
    if (clerk->requests->len && !tether->cut && clerk->device->adapter)
        serve_requests(clerk, tether, clerk->device);
}

struct clerk *clerk_new(const struct commons *commons, const char *name)
{
    struct clerk *clerk = g_new0(struct clerk, 1);
    g_autofree char *key = sysfs_device_key(name);

    clerk->chore.run = run;
    clerk->commons = commons;
    clerk->name = g_strdup(name);
    clerk->device = ledger_device(commons->ledger, key);
    clerk->requests = new_requests();
    clerk->taken = new_requests();
    return clerk;
}

void clerk_free(struct clerk *clerk)
{
    g_clear_pointer(&clerk->description, adapter_unref);
    g_array_unref(clerk->requests);
    g_array_unref(clerk->taken);
    g_free(clerk->name);
    g_free(clerk);
}

void clerk_ask(struct clerk *clerk, unsigned port, const struct file_needs *needs)
{
    struct request *request;
    unsigned i = 0;

    while (i < clerk->requests->len &&
           g_array_index(clerk->requests, struct request, i).port != port)
        i++;
    if (i == clerk->requests->len)
        g_array_set_size(clerk->requests, i + 1);
    request = &g_array_index(clerk->requests, struct request, i);
    request->port = port;
    request->needs.files |= needs->files;
    /* The client that wanted the earlier ones has had its answer. */
    if (needs->tallies) {
        request_clear(request);
        request->needs.tallies = g_ptr_array_ref(needs->tallies);
    }
}
