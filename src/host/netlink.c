#include "host/netlink.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

/* The kernel fills a dump's messages up to this size. */
enum { BUFFER_BYTES = 32768 };

static const char *const resource_names[RESOURCE_COUNT] = {
    [RES_PD] = "pd", [RES_CQ] = "cq",   [RES_QP] = "qp",   [RES_CM_ID] = "cm_id",
    [RES_MR] = "mr", [RES_CTX] = "ctx", [RES_SRQ] = "srq",
};

struct entry {
    const char *name;
    const struct nlattr *count, *summary;
};

static bool is_a(const struct nlattr *attribute, enum rdma_nldev_attr type,
                 enum mnl_attr_data_type data)
{
    return mnl_attr_get_type(attribute) == type && mnl_attr_validate(attribute, data) == 0;
}

/* Serves for a device and for an entry of its summary, since no attribute is in both. */
static int on_attribute(const struct nlattr *attribute, void *data)
{
    struct entry *entry = data;

    if (is_a(attribute, RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING) ||
        is_a(attribute, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, MNL_TYPE_NUL_STRING))
        entry->name = mnl_attr_get_str(attribute);
    else if (is_a(attribute, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, MNL_TYPE_U64))
        entry->count = attribute;
    else if (is_a(attribute, RDMA_NLDEV_ATTR_RES_SUMMARY, MNL_TYPE_NESTED))
        entry->summary = attribute;
    return MNL_CB_OK;
}

static int on_resource(const struct nlattr *attribute, void *data)
{
    struct resources *resources = data;
    struct entry entry = { 0 };

    mnl_attr_parse_nested(attribute, on_attribute, &entry);
    for (unsigned kind = 0; entry.name && entry.count && kind < RESOURCE_COUNT; kind++)
        if (strcmp(entry.name, resource_names[kind]) == 0) {
            resources->known |= 1U << kind;
            resources->counts[kind] = mnl_attr_get_u64(entry.count);
        }
    return MNL_CB_OK;
}

static int on_device(const struct nlmsghdr *message, void *devices)
{
    struct entry device = { 0 };
    struct resources *resources;

    mnl_attr_parse(message, 0, on_attribute, &device);
    if (!device.name || !device.summary)
        return MNL_CB_OK;
    resources = g_new0(struct resources, 1);
    mnl_attr_parse_nested(device.summary, on_resource, resources);
    g_hash_table_insert(devices, g_strdup(device.name), resources);
    return MNL_CB_OK;
}

static bool dump(struct mnl_socket *socket, GHashTable *devices)
{
    g_autofree void *buffer = g_malloc(BUFFER_BYTES);
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
    int status = MNL_CB_OK;

    request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET);
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    if (mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) < 0 ||
        mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
        return false;
    while (status == MNL_CB_OK) {
        ssize_t size = mnl_socket_recvfrom(socket, buffer, BUFFER_BYTES);

        if (size < 0)
            return false;
        status = mnl_cb_run(buffer, (size_t)size, 0, 0, on_device, devices);
    }
    return status == MNL_CB_STOP;
}

GHashTable *netlink_read_resources(void)
{
    GHashTable *devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct mnl_socket *socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
    bool whole = socket && dump(socket, devices);
    int error = errno;

    if (socket)
        mnl_socket_close(socket);
    if (!whole)
        g_clear_pointer(&devices, g_hash_table_unref);
    errno = error;
    return devices;
}
