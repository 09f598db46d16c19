#include "host/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANCEL_CHECK_MS = 100 };

static int64_t deadline_of(const struct stream_limits *limits)
{
    return g_get_monotonic_time() + limits->seconds * G_TIME_SPAN_SECOND;
}

static bool is_over(const struct stream_limits *limits, int64_t deadline)
{
    return g_get_monotonic_time() >= deadline ||
           (limits->cancelled && g_atomic_int_get(limits->cancelled));
}

static void set_system_error(GError **error)
{
    g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
}

static bool read_all(int fd, const struct stream_limits *limits, int64_t deadline, GString *bytes,
                     GError **error)
{
    while (!is_over(limits, deadline)) {
        struct pollfd readable = { .fd = fd, .events = POLLIN };
        char chunk[16384];
        ssize_t size;

        if (poll(&readable, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        size = read(fd, chunk, sizeof(chunk));
        if (size < 0)
            set_system_error(error);
        if (size <= 0)
            return size == 0;
        g_string_append_len(bytes, chunk, size);
        if (bytes->len > (size_t)limits->mebibytes << 20) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                        "is larger than the limit of %u MiB", limits->mebibytes);
            return false;
        }
    }
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "did not finish within %u s",
                limits->seconds);
    return false;
}

static GString *read_and_close(int fd, const struct stream_limits *limits, int64_t deadline,
                               GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    bool whole = read_all(fd, limits, deadline, bytes, error);

    close(fd);
    return whole ? g_steal_pointer(&bytes) : NULL;
}

GString *stream_read_file(const char *path, const struct stream_limits *limits, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0) {
        set_system_error(error);
        return NULL;
    }
    return read_and_close(fd, limits, deadline_of(limits), error);
}

static void prepare_child(gpointer unused)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

GString *stream_run(char **arguments, char **environment, GSpawnFlags flags,
                    const struct stream_limits *limits, GError **error)
{
    int64_t deadline = deadline_of(limits);
    int output, status = 0;
    GString *bytes;
    GPid child;

    if (!g_spawn_async_with_pipes(NULL, arguments, environment, flags | G_SPAWN_DO_NOT_REAP_CHILD,
                                  prepare_child, NULL, &child, NULL, &output, NULL, error))
        return NULL;
    bytes = read_and_close(output, limits, deadline, error);
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (!bytes || is_over(limits, deadline))
            kill(-child, SIGKILL);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    if (bytes)
        g_spawn_check_exit_status(status, error);
    return bytes;
}
