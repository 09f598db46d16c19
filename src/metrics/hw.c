#include "metrics/hw.h"

#include "model/text.h"

enum { ITEMS_PER_CLUSTER = 1024 };

static const struct {
    const char *subtree;
    enum domain domain;
    char *stand_in;
} scopes[HW_SCOPE_COUNT] = {
    [HW_PORT] = { "port.hw", DOMAIN_PORT, "out_of_buffer" },
    [HW_ADAPTER] = { "hca.hw", DOMAIN_ADAPTER, "keep_alive_rcvd" },
};

const char *hw_subtree(enum hw_scope scope)
{
    return scopes[scope].subtree;
}

static bool read_tally(const struct metric *metric, const void *subject, struct view *view,
                       pmAtomValue *value)
{
    const struct device *device;
    const struct tally *tally;
    unsigned number = WHOLE_ADAPTER;

    if (metric->domain == DOMAIN_ADAPTER) {
        device = ((const struct adapter *)subject)->record;
    } else {
        const struct port *port = ((const struct watch *)subject)->port;

        if (!port_as_local(port))
            return false;
        device = port->files->device;
        number = port->number;
    }
    tally = device_find_tally(device, number, metric->tally);
    return tally && tally->read_at >= device->served_since &&
           metric_give_number(
               metric, metric->semantics == PM_SEM_COUNTER ? tally->total : tally->last, value);
}

struct metric tally_row(enum domain domain, const char *name, const char *file)
{
    g_autofree char *printable = text_printable(file, G_MAXINT);
    g_autofree char *source = g_strconcat("sysfs ", printable, NULL);

    return (struct metric){ .name = g_intern_string(name),
                            .type = PM_TYPE_U64,
                            .semantics = PM_SEM_COUNTER,
                            .unit = UNIT_EVENTS,
                            .domain = domain,
                            .tally = g_intern_string(file),
                            .read = read_tally,
                            .source = g_intern_string(source) };
}

/* An archive cannot hold two descriptors for a name, so these rules must never change. */
static void set_kind(struct metric *row, const char *file)
{
    if (tally_is_gauge(row->tally)) {
        row->semantics = PM_SEM_INSTANT;
        row->unit = UNIT_OBJECTS;
    } else if (g_str_has_suffix(file, "_bytes") || g_str_has_suffix(file, "Octets")) {
        row->unit = UNIT_BYTES;
    }
}

struct metric *hw_metric_new(enum hw_scope scope, const struct hw_name *name)
{
    g_autofree char *full_name = g_strconcat(scopes[scope].subtree, ".", name->leaf, NULL);
    g_autofree char *file = g_strconcat(HW_DIRECTORY, name->file, NULL);
    struct metric *row = g_new(struct metric, 1);
    unsigned number = scope * HW_NUMBERS + name->number;

    *row = tally_row(scopes[scope].domain, full_name, file);
    row->cluster = CLUSTER_HW + number / ITEMS_PER_CLUSTER;
    row->item = number % ITEMS_PER_CLUSTER;
    set_kind(row, name->file);
    row->summary = hw_meaning(name->file);
    if (!row->summary)
        row->summary = g_strdup_printf("The driver's own counter %s", name->leaf);
    row->detail = row->semantics == PM_SEM_COUNTER
                      ? "The driver defines it, and a device without the file has no value. The "
                        "total carries on when the device is reset."
                      : "The driver defines it, and a device without the file has no value.";
    return row;
}

struct metric *hw_stand_in_new(enum hw_scope scope, const struct hw_names *names)
{
    char *file = scopes[scope].stand_in;

    return hw_metric_new(scope,
                         &(struct hw_name){ file, file, hw_names_number(names, file), false });
}
