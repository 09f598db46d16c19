#include "rmpp.h"

#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIZE = 256, HEADERS = offsetof(struct umad_sa_packet, data), SA_HEADER = 20 };
enum { TYPE_DATA = 1, FIRST = 2, LAST = 4 };

static char directory[PATH_MAX - 32];
static bool reassembles;

struct path {
    char text[PATH_MAX];
};

void rmpp_set_up(const char *control_path)
{
    snprintf(directory, sizeof(directory), "%s.rmpp", control_path);
}

void rmpp_register(int version)
{
    reassembles = version == UMAD_RMPP_VERSION;
}

/* On its way through ibsim, a table's MAD has the number of its file for a segment number. */
static struct path path_of(const struct umad_sa_packet *packet)
{
    struct path path;

    snprintf(path.text, sizeof(path.text), "%s/%u", directory, packet->rmpp_hdr.seg_num);
    return path;
}

static bool is_table(const struct umad_sa_packet *packet, int size)
{
    return size >= HEADERS && packet->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM &&
           (packet->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE);
}

static bool take_status(struct umad_sa_packet *packet)
{
    struct path path;
    bool has_one;
    off_t last;
    int fd;

    snprintf(path.text, sizeof(path.text), "%s/statuses", directory);
    fd = open(path.text, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    last = lseek(fd, -2, SEEK_END);
    has_one = last >= 0 && read(fd, &packet->mad_hdr.status, 2) == 2 && ftruncate(fd, last) == 0;
    close(fd);
    return has_one;
}

int rmpp_send(uint8_t *mad, int size)
{
    static uint32_t serial;
    struct umad_sa_packet *packet = (struct umad_sa_packet *)mad;
    int data = size - HEADERS, segments = data > 0 ? (data - 1) / (SIZE - HEADERS) + 1 : 1, fd;

    if (!is_table(packet, size) || access(directory, F_OK) != 0)
        return size;
    if (take_status(packet)) {
        packet->rmpp_hdr = (struct umad_rmpp_hdr){ 0 };
        return HEADERS;
    }
    packet->rmpp_hdr = (struct umad_rmpp_hdr){
        .rmpp_version = UMAD_RMPP_VERSION,
        .rmpp_type = TYPE_DATA,
        .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE | FIRST | (segments == 1 ? LAST : 0),
        .seg_num = __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED),
        .paylen_newwin = htobe32((uint32_t)(data + segments * SA_HEADER)),
    };
    fd = open(path_of(packet).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, mad + HEADERS, (size_t)data) != data)
        abort();
    close(fd);
    return HEADERS;
}

int rmpp_receive(ib_user_mad_t *umad, int size, int room)
{
    struct umad_sa_packet *packet = umad_get_mad(umad);
    struct stat status;
    struct path path;
    int fd, data;

    if (umad->status || !is_table(packet, size) || !packet->rmpp_hdr.rmpp_version)
        return size;
    path = path_of(packet);
    fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        abort();
    size = reassembles ? HEADERS + (int)status.st_size : SIZE;
    /* The kernel gives the first segment even if it has no room for the rest. */
    data = (size <= room ? size : SIZE) - HEADERS;
    if (read(fd, (uint8_t *)packet + HEADERS, (size_t)data) < 0)
        abort();
    close(fd);
    if (size <= room)
        unlink(path.text);
    packet->rmpp_hdr.seg_num = htobe32(1);
    umad->length = (uint32_t)(umad_size() + (size_t)size);
    return size;
}
