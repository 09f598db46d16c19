#include "sa/origin.h"

#include "host/sysfs.h"
#include "mad/umad.h"

/* How near a port comes to being of use. */
enum fitness { ABSENT, FOREIGN, DOWN, UNMANAGED, ACTIVE };

struct choice {
    enum fitness fitness;
    struct sa_origin origin;
};

static void consider(const struct local_port *port, struct choice *best)
{
    g_autofree char *directory = sysfs_port_directory(port);
    struct choice own = {
        FOREIGN, { .number = port->identity.port_number, .guid = port->identity.port_guid }
    };
    struct link *link = &own.origin.link;
    /* A plane has the GUID of the whole port, and only the whole port carries these questions. */
    bool is_whole_port = port->has_planes && own.origin.guid == best->origin.guid;

    g_strlcpy(own.origin.device, port->device, sizeof(own.origin.device));
    if (port->is_infiniband) {
        sysfs_read_link(NULL, directory, FILES_ADDRESS, link);
        own.fitness = link->state >= STATE_ACTIVE && link->sm_lid ? ACTIVE
                      : link->state > STATE_DOWN                  ? UNMANAGED
                                                                  : DOWN;
    }
    if (own.fitness < best->fitness || (own.fitness == best->fitness && !is_whole_port))
        return;
    if (own.fitness == ACTIVE) {
        g_autoptr(GArray) pkeys = sysfs_read_pkeys(directory);

        own.origin.pkey_index = umad_pkey_index(pkeys, PKEY_DEFAULT);
    }
    *best = own;
}

static struct choice choose(const char *device, int number)
{
    g_autoptr(GPtrArray) names = sysfs_list_devices(&(struct device_filter){ 0 });
    struct choice best = { .fitness = ABSENT };

    for (unsigned i = 0; names && i < names->len; i++) {
        struct adapter *adapter;

        if (device && !g_str_equal(device, names->pdata[i]))
            continue;
        adapter = sysfs_read_adapter(NULL, names->pdata[i], NULL);
        for (unsigned j = 0; j < adapter->ports->len; j++) {
            const struct local_port *port = &g_array_index(adapter->ports, struct local_port, j);

            if (number < 0 || number == port->identity.port_number)
                consider(port, &best);
        }
        adapter_unref(adapter);
    }
    return best;
}

bool sa_origin_choose(const char *device, int number, struct sa_origin *origin, GError **error)
{
    struct choice best = choose(device, number);
    g_autofree char *name = g_strdup_printf("%s:%u", best.origin.device, best.origin.number);

    *origin = best.origin;
    if (best.fitness == ABSENT)
        return sa_fault(error, SA_FAULT_UNABLE, "this host has no %s",
                        device || number >= 0 ? "such port; check -C and -P" : "InfiniBand port");
    if (best.fitness <= DOWN)
        return sa_fault(error, SA_FAULT_UNABLE, "no active InfiniBand port: %s is %s", name,
                        best.fitness == DOWN ? "down" : "not InfiniBand");
    if (best.fitness == UNMANAGED)
        return sa_fault(error, SA_FAULT_NO_MANAGER,
                        "no subnet manager has brought %s up; is one running?", name);
    if (sysfs_is_capture())
        return sa_fault(error, SA_FAULT_UNABLE, "%s is in $IB_STATSPATH, and cannot be used", name);
    return true;
}
