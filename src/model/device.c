#include "model/device.h"

/* A 32-bit counter that falls from the top sixteenth of its range, and soon, has wrapped. */
#define WRAP_AT (UINT64_C(1) << 32)
#define WRAP_MARGIN (WRAP_AT / 16)
#define WRAP_WITHIN (10 * G_TIME_SPAN_MINUTE)

/* As the last reading, has the next one add nothing. */
#define NO_BASE UINT64_MAX

static guint tally_hash(gconstpointer data)
{
    const struct tally *tally = data;

    return g_direct_hash(tally->file) * 31 + tally->port;
}

static gboolean tally_equal(gconstpointer a, gconstpointer b)
{
    const struct tally *one = a, *other = b;

    return one->file == other->file && one->port == other->port;
}

struct device *device_new(const char *key)
{
    struct device *device = g_new0(struct device, 1);

    device->key = g_strdup(key);
    device->node = node_new(0);
    device->node->is_device = true;
    device->tallies = g_hash_table_new_full(tally_hash, tally_equal, g_free, NULL);
    device->served_since = G_MAXINT64;
    return device;
}

void device_free(struct device *device)
{
    g_hash_table_unref(device->tallies);
    node_free(device->node);
    g_free(device->key);
    g_free(device);
}

static void rebase_tally(gpointer tally, gpointer value, gpointer unused)
{
    ((struct tally *)tally)->last = NO_BASE;
}

void device_set_guid(struct device *device, uint64_t guid)
{
    struct node *node = device->node;

    if (guid && node->guid && guid != node->guid) {
        g_hash_table_foreach(device->tallies, rebase_tally, NULL);
        for (unsigned number = 0; number < node->ports->len; number++)
            if (node->ports->pdata[number])
                totals_rebase(&((struct port *)node->ports->pdata[number])->totals);
    }
    node->guid = guid ? guid : node->guid;
}

struct tally *device_find_tally(const struct device *device, unsigned port, const char *file)
{
    return g_hash_table_lookup(device->tallies, &(struct tally){ .file = file, .port = port });
}

struct tally *device_tally(struct device *device, unsigned port, const char *file)
{
    struct tally *tally = device_find_tally(device, port, file);

    if (!tally) {
        tally = g_new(struct tally, 1);
        *tally = (struct tally){ .file = file, .port = port };
        g_hash_table_add(device->tallies, tally);
    }
    return tally;
}

static bool has_wrapped(const struct tally *tally, uint64_t raw, int64_t now)
{
    return tally->last >= WRAP_AT - WRAP_MARGIN && tally->last < WRAP_AT && raw < WRAP_AT / 2 &&
           tally->read_at && now - tally->read_at < WRAP_WITHIN;
}

bool tally_add(struct tally *tally, uint64_t raw, int64_t now)
{
    bool fell = raw < tally->last;

    if (!fell)
        tally->total += raw - tally->last;
    else if (tally->last != NO_BASE)
        tally->total += raw + (has_wrapped(tally, raw, now) ? WRAP_AT - tally->last : 0);
    tally->last = raw;
    tally->read_at = now;
    return fell && !tally_is_gauge(tally->file);
}

bool tally_is_gauge(const char *file)
{
    return g_str_has_prefix(file, HW_DIRECTORY "active_") ||
           g_str_has_prefix(file, HW_DIRECTORY "watermark_");
}

const struct local_port *port_as_local(const struct port *port)
{
    const struct local_port *local =
        port && port->files ? adapter_port(port->files->device->adapter, port->number) : NULL;

    return local && local->record == port ? local : NULL;
}

bool port_has_only_files(const struct port *port)
{
    return port_as_local(port) && !port_as_local(port)->speaks_mads;
}
