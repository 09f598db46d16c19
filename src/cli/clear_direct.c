/* Clearing with no agent: its collecting side runs in this process, and saves nothing. */
#include <unistd.h>

#include "cli/clearer.h"
#include "cli/output.h"
#include "cli/pmapi.h"
#include "collect/monitor.h"

#define POLL MILLISECONDS(5)
/* For a local port to open and show that its link is up. */
#define START_PATIENCE SECONDS(2)

struct direct_clearer {
    struct clearer clearer;
    struct scene scene;
    struct survey_options options;
    struct monitor *monitor;
};

static struct monitor *monitor_of(struct clearer *clearer)
{
    return ((struct direct_clearer *)clearer)->monitor;
}

static void start(struct clearer *clearer, const GArray *guids)
{
    struct ledger *ledger = monitor_enter(monitor_of(clearer));
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    for (unsigned i = 0; i < guids->len; i++)
        g_ptr_array_add(nodes, ledger_node(ledger, g_array_index(guids, uint64_t, i)));
    monitor_clear(monitor_of(clearer), nodes);
    monitor_leave(monitor_of(clearer));
}

static unsigned count_pending(struct clearer *clearer)
{
    unsigned count = ledger_count_pending_clears(monitor_enter(monitor_of(clearer)));

    monitor_leave(monitor_of(clearer));
    return count;
}

static void set_text(struct end *end, enum field field, const char *text)
{
    if (text)
        end_set_text(end, field, text);
}

static void describe(struct end *end, const struct ledger *ledger, const struct port *port)
{
    end->values[FIELD_GUID].number = port->guid;
    end->known |= FIELD(FIELD_GUID);
    set_text(end, FIELD_NAME, ledger_node_name(ledger, port->node));
    set_text(end, FIELD_VIA, ledger_via(ledger, port));
    set_text(end, FIELD_CLEAR_RESULT, ledger_clear_result(ledger, port, g_get_monotonic_time()));
}

static void collect(struct clearer *clearer)
{
    const struct ledger *ledger = monitor_enter(monitor_of(clearer));
    const GPtrArray *instances = ledger->instances[DOMAIN_FABRIC].by_number;
    int *numbers = g_new(int, instances->len);
    char **names = g_new(char *, instances->len);

    /* Nothing is dropped in so short a run, so the numbers have no gaps. */
    for (unsigned i = 0; i < instances->len; i++) {
        numbers[i] = (int)i;
        names[i] = ((const struct instance *)instances->pdata[i])->name;
    }
    scene_set_instances(clearer->scene, (int)instances->len, numbers, names);
    g_free(names);
    g_free(numbers);
    for (unsigned i = 0; i < instances->len; i++)
        describe(scene_instance(clearer->scene, (int)i), ledger,
                 ledger_subject(ledger, DOMAIN_FABRIC, i));
    clearer->is_complete = ledger_discovery(ledger) == DISCOVERY_COMPLETE;
    monitor_leave(monitor_of(clearer));
}

static void close_clearer(struct clearer *clearer)
{
    struct direct_clearer *direct = (struct direct_clearer *)clearer;

    monitor_stop(direct->monitor);
    settings_clear(&direct->options.settings);
    scene_clear(&direct->scene);
    g_free(direct);
}

/* The first fault explains it if no fabric is found. Those of single nodes show in the results. */
static const char *first_fault;

static void keep_first_fault(const char *domain, GLogLevelFlags level, const char *message,
                             gpointer data)
{
    if ((level & G_LOG_LEVEL_WARNING) && g_once_init_enter(&first_fault))
        g_once_init_leave(&first_fault, g_intern_string(message));
}

static bool is_discovering(struct monitor *monitor, int64_t began_at)
{
    const struct ledger *ledger = monitor_enter(monitor);
    bool is_due =
        !ledger->activity.discoveries && g_get_monotonic_time() < began_at + START_PATIENCE;

    for (unsigned i = 0; i < ledger->subnets->len; i++) {
        const struct subnet_status *subnet = ledger->subnets->pdata[i];

        is_due |= subnet->active && !subnet->discovery_took;
    }
    monitor_leave(monitor);
    return is_due;
}

/* The agent's settings know the fabric's M_Key, its names and the devices to leave alone. */
static struct settings settings_for(const char *via, int timeout_ms)
{
    g_autofree char *path = g_build_filename(pmGetConfig("PCP_SYSCONF_DIR"), SETTINGS_FILE, NULL);
    struct settings settings = settings_default();
    g_autoptr(GPtrArray) problems = access(path, R_OK) == 0 ? settings_load(&settings, path) : NULL;

    if (problems && problems->len)
        fail_with_all(problems);
    settings.fabric = true;
    settings.uses_perfmgr = false;
    settings.clear = CLEAR_NONE;
    if (timeout_ms)
        settings.timeout_ms = timeout_ms;
    if (via) {
        g_strfreev(settings.fabric_ports);
        settings.fabric_ports = g_strdupv((char *[]){ (char *)via, NULL });
    }
    return settings;
}

struct clearer *clearer_by_itself(const char *via, int timeout_ms)
{
    struct direct_clearer *direct = g_new0(struct direct_clearer, 1);
    int64_t began_at = g_get_monotonic_time();

    direct->clearer = (struct clearer){ &direct->scene, false,   false,        start,
                                        count_pending,  collect, close_clearer };
    scene_init(&direct->scene);
    direct->scene.is_fabric = true;
    direct->options.settings = settings_for(via, timeout_ms);
    g_log_set_default_handler(keep_first_fault, NULL);
    direct->monitor = monitor_start(&direct->options);
    while (is_discovering(direct->monitor, began_at))
        g_usleep(POLL);
    collect(&direct->clearer);
    if (!direct->scene.served->len)
        fail("no agent sweeps the fabric, and none was found from here: %s",
             g_atomic_pointer_get(&first_fault) ? first_fault : "no local port has a link");
    return &direct->clearer;
}
