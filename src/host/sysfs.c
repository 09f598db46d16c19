#include "host/sysfs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "model/text.h"

#define CLASS_DIRECTORY "/sys/class/infiniband"

/* A file's text, trimmed; NULL if it is unreadable or empty. ibsim stands in for open() alone. */
static char *read_text(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char bytes[512], *text;
    ssize_t size;

    if (fd < 0)
        return NULL;
    size = read(fd, bytes, sizeof(bytes));
    close(fd);
    text = text_printable(bytes, (size_t)MAX(size, 0));
    if (!text[0])
        g_clear_pointer(&text, g_free);
    return text;
}

/* The number that a file starts with, as in "0x2a" or "4: ACTIVE"; 0 if there is none. */
static uint64_t read_number(const char *directory, const char *name)
{
    g_autofree char *text = read_text(directory, name);

    return text ? g_ascii_strtoull(text, NULL, 0) : 0;
}

static uint64_t read_guid(const char *directory, const char *name)
{
    g_autofree char *text = read_text(directory, name);
    uint64_t guid;

    return text && text_to_guid(text, &guid) ? guid : 0;
}

/* The first GID is the subnet prefix followed by the port's GUID. */
static void read_gid(const char *directory, uint64_t *prefix, uint64_t *guid)
{
    const size_t half = strlen("fe80:0000:0000:0000");
    g_autofree char *text = read_text(directory, "gids/0");

    if (text && strlen(text) > half) {
        text[half] = '\0';
        if (text_to_guid(text, prefix) && text_to_guid(text + half + 1, guid))
            return;
    }
    *prefix = *guid = 0;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_directory(const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    const char *name;

    while (directory && (name = g_dir_read_name(directory)))
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

static char *port_directory(const struct local_port *port)
{
    return g_strdup_printf(CLASS_DIRECTORY "/%s/ports/%u", port->device,
                           port->identity.port_number);
}

/* Omni-Path calls its link layer InfiniBand, but its counters have other units. */
static bool is_omni_path(const char *directory)
{
    g_autofree char *uevent = read_text(directory, "device/uevent");

    return uevent && strstr(uevent, "DRIVER=hfi1");
}

static void add_port(struct adapter *adapter, struct identity identity, bool may_speak_mads)
{
    struct local_port port = { .device = adapter->name, .identity = identity };
    g_autofree char *directory = port_directory(&port);
    g_autofree char *layer = read_text(directory, "link_layer");
    uint64_t prefix;

    read_gid(directory, &prefix, &port.identity.port_guid);
    port.speaks_mads = may_speak_mads && (!layer || strcmp(layer, "InfiniBand") == 0);
    g_array_append_val(adapter->ports, port);
}

static struct adapter *read_adapter(const char *name)
{
    struct adapter *adapter = adapter_new(name);
    g_autofree char *directory = g_build_filename(CLASS_DIRECTORY, name, NULL);
    g_autofree char *ports_directory = g_build_filename(directory, "ports", NULL);
    g_autoptr(GPtrArray) ports = list_directory(ports_directory);
    bool may_speak_mads;

    adapter->type = (uint8_t)read_number(directory, "node_type");
    adapter->model = read_text(directory, "hca_type");
    adapter->firmware = read_text(directory, "fw_ver");
    adapter->revision = read_text(directory, "hw_rev");
    adapter->node_guid = read_guid(directory, "node_guid");
    adapter->system_guid = read_guid(directory, "sys_image_guid");
    may_speak_mads = adapter->type >= NODE_ADAPTER && adapter->type <= NODE_ROUTER &&
                     adapter->node_guid && !is_omni_path(directory);
    for (unsigned i = 0; i < ports->len; i++) {
        struct identity identity = { .node_guid = adapter->node_guid,
                                     .type = adapter->type,
                                     .port_count =
                                         adapter->type == NODE_SWITCH ? 0 : (uint8_t)ports->len };
        uint64_t number;

        if (!text_to_number(ports->pdata[i], 0, UINT8_MAX, &number))
            continue;
        identity.port_number = (uint8_t)number;
        add_port(adapter, identity, may_speak_mads);
    }
    return adapter;
}

GPtrArray *sysfs_read_adapters(void)
{
    GPtrArray *adapters = g_ptr_array_new_with_free_func((GDestroyNotify)adapter_free);
    g_autoptr(GPtrArray) names = list_directory(CLASS_DIRECTORY);

    for (unsigned i = 0; i < names->len; i++)
        g_ptr_array_add(adapters, read_adapter(names->pdata[i]));
    return adapters;
}

/* Reads "100 Gb/sec (4X EDR)". Old kernels name no speed for SDR. */
static void read_rate(const char *directory, struct link *link)
{
    g_autofree char *text = read_text(directory, "rate");
    char *width = text ? strchr(text, '(') : NULL, *speed;

    if (!width)
        return;
    link->lanes = (uint8_t)g_ascii_strtoull(width + 1, &speed, 10);
    if (*speed++ != 'X')
        return;
    speed = g_strstrip(g_strdelimit(speed, ")", ' '));
    link->speed = (uint8_t)(speed[0] ? link_speed_named(speed) : SPEED_SDR);
}

bool sysfs_read_link(const struct local_port *port, struct link *link)
{
    g_autofree char *directory = port_directory(port);
    uint64_t guid;

    *link = (struct link){
        .capabilities = (uint32_t)read_number(directory, "cap_mask"),
        .lid = lid_if_unicast(read_number(directory, "lid")),
        .sm_lid = lid_if_unicast(read_number(directory, "sm_lid")),
        .sm_sl = (uint8_t)read_number(directory, "sm_sl"),
        .state = (uint8_t)read_number(directory, "state"),
        .physical_state = (uint8_t)read_number(directory, "phys_state"),
    };
    read_gid(directory, &link->gid_prefix, &guid);
    read_rate(directory, link);
    return link->state != 0;
}

GArray *sysfs_read_pkeys(const struct local_port *port)
{
    GArray *pkeys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    g_autofree char *directory = port_directory(port);

    for (unsigned index = 0; index <= UINT16_MAX; index++) {
        g_autofree char *name = g_strdup_printf("pkeys/%u", index);
        g_autofree char *text = read_text(directory, name);
        uint16_t pkey;

        if (!text)
            break;
        pkey = (uint16_t)g_ascii_strtoull(text, NULL, 0);
        g_array_append_val(pkeys, pkey);
    }
    return pkeys;
}
