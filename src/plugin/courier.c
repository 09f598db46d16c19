#include "plugin/courier.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct courier {
    struct outbox *outbox;
    void (*tick)(void *data);
    void *data;
    struct sockaddr_un agent;
    int stop; /* an eventfd */
    pthread_t thread;
    struct message batch[MESSAGES_PER_BATCH];
};

static int connect_to_agent(const struct courier *courier)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 ||
        connect(fd, (const struct sockaddr *)&courier->agent, sizeof(courier->agent)) == 0)
        return fd;
    close(fd);
    return -1;
}

/* With one batch on its way at a time, the socket always has room, and little can be lost in it. */
static bool deliver(const struct courier *courier, int fd, int length)
{
    struct pollfd waits[] = { { .fd = fd, .events = POLLIN },
                              { .fd = courier->stop, .events = POLLIN } };
    char receipt;

    if (send(fd, courier->batch, (size_t)length * sizeof(struct message), MSG_NOSIGNAL) < 0)
        return false;
    while (poll(waits, 2, -1) < 0 && errno == EINTR)
        continue;
    return recv(fd, &receipt, 1, 0) == 1;
}

/* The first batch is empty, so that an agent that turns the plugin away costs no notice. */
static void serve_agent(struct courier *courier, int fd)
{
    int length = 1;

    courier->batch[0] = message_new(MESSAGE_HELLO);
    if (!deliver(courier, fd, length))
        return;
    while ((length = outbox_take(courier->outbox, courier->batch)) > 0 &&
           deliver(courier, fd, length))
        courier->tick(courier->data);
    outbox_start_again(courier->outbox, courier->batch, length);
}

static void *carry(void *data)
{
    struct courier *courier = data;

    do {
        int fd = connect_to_agent(courier);

        courier->tick(courier->data);
        if (fd >= 0) {
            serve_agent(courier, fd);
            close(fd);
        }
    } while (outbox_rest(courier->outbox));
    return NULL;
}

/* OpenSM's signals are not for this thread. */
static bool start_thread(struct courier *courier)
{
    sigset_t all, usual;
    int error;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    error = pthread_create(&courier->thread, NULL, carry, courier);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return !error;
}

struct courier *courier_start(struct outbox *outbox, void (*tick)(void *data), void *data)
{
    struct courier *courier = calloc(1, sizeof(*courier));
    const char *directory = getenv("PCP_RUN_DIR");
    int length;

    if (!courier)
        return NULL;
    courier->outbox = outbox;
    courier->tick = tick;
    courier->data = data;
    courier->agent.sun_family = AF_UNIX;
    length = snprintf(courier->agent.sun_path, sizeof(courier->agent.sun_path),
                      "%s/" MESSAGE_SOCKET, directory && directory[0] ? directory : USUAL_RUN_DIR);
    courier->stop = eventfd(0, EFD_CLOEXEC);
    if (courier->stop >= 0 && (size_t)length < sizeof(courier->agent.sun_path) &&
        start_thread(courier))
        return courier;
    if (courier->stop >= 0)
        close(courier->stop);
    free(courier);
    return NULL;
}

void courier_stop(struct courier *courier)
{
    outbox_close(courier->outbox);
    eventfd_write(courier->stop, 1);
    pthread_join(courier->thread, NULL);
    close(courier->stop);
    free(courier);
}
