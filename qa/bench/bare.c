/*
 * The limit for a sweep: both counter attributes of every port, 64 MADs in flight, and nothing
 * done with the replies. Reads lines of "LID PORT", and prints the milliseconds taken.
 */
#include <glib.h>
#include <infiniband/umad.h>
#include <stdio.h>

#include "mad/wire.h"

enum { WINDOW = 64 };

struct place {
    unsigned lid, port;
};

static GArray *read_places(void)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct place));

    for (char line[32], *rest; fgets(line, sizeof(line), stdin);) {
        struct place place = { .lid = (unsigned)strtoul(line, &rest, 10) };

        place.port = (unsigned)strtoul(rest, NULL, 10);
        g_array_append_val(places, place);
    }
    return places;
}

int main(void)
{
    const GArray *places = read_places();
    int fd = umad_open_port(NULL, 0), agent = umad_register(fd, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
    void *buffer = g_malloc0(umad_size() + MAD_SIZE);
    uint8_t *packet = umad_get_mad(buffer);
    int64_t began = g_get_monotonic_time();

    for (unsigned sent = 0, received = 0; received < 2 * places->len; received++) {
        int size = MAD_SIZE;

        for (; sent < 2 * places->len && sent - received < WINDOW; sent++) {
            const struct place *place = &g_array_index(
                places, struct place, sent < places->len ? sent : sent - places->len);

            memset(packet, 0, MAD_SIZE);
            wire_begin(packet, UMAD_CLASS_PERF_MGMT, 1, UMAD_METHOD_GET,
                       sent < places->len ? 0x12 : 0x1d);
            wire_put(packet + WIRE_TID_LOW, 4, sent);
            packet[WIRE_DATA + 1] = (uint8_t)place->port;
            umad_set_addr(buffer, (int)place->lid, 1, 0, (int)UMAD_QKEY);
            umad_send(fd, agent, buffer, MAD_SIZE, 1000, 0);
        }
        if (umad_recv(fd, buffer, &size, -1) < 0 || umad_status(buffer) ||
            wire_get(packet + WIRE_STATUS, 2))
            exit(EXIT_FAILURE);
    }
    printf("%.3f\n", (double)(g_get_monotonic_time() - began) / 1000);
    exit(EXIT_SUCCESS);
}
