#include "config/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOURCE_MAX_MIB = 16, SOURCE_MAX_SECONDS = 60 };

static bool fail(GError **error, const char *path, const char *cause)
{
    g_set_error(error, CONFIG_ERROR, 0, "%s: %s", path, cause);
    return false;
}

static bool others_can_change(const char *path)
{
    struct stat status;
    bool protects_entries;

    if (lstat(path, &status) < 0 || (status.st_uid != 0 && status.st_uid != geteuid()))
        return true;
    protects_entries = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX);
    return !S_ISLNK(status.st_mode) && !protects_entries && (status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Whoever can write a directory can replace what is below it. */
static bool check_ancestry(const char *path, const char *start, GError **error)
{
    g_autofree char *at = g_strdup(start);

    for (;;) {
        char *parent;

        if (others_can_change(at)) {
            g_set_error(error, CONFIG_ERROR, 0,
                        "%s: is executable, and will not be run while other users can write %s",
                        path, at);
            return false;
        }
        if (strcmp(at, "/") == 0 || strcmp(at, ".") == 0)
            return true;
        parent = g_path_get_dirname(at);
        g_free(at);
        at = parent;
    }
}

bool source_check(const char *path, bool *is_program, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0 || access(real, R_OK) < 0)
        return fail(error, path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, path, "is not a regular file");
    *is_program = status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    return !*is_program || (check_ancestry(path, real, error) && check_ancestry(path, path, error));
}

static bool read_all(int fd, const char *path, int64_t deadline, GString *bytes, GError **error)
{
    for (;;) {
        struct pollfd readable = { .fd = fd, .events = POLLIN };
        int64_t left_ms = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        char chunk[16384];
        ssize_t size;

        if (left_ms <= 0 || poll(&readable, 1, (int)left_ms) == 0)
            return fail(error, path, "did not finish within a minute");
        size = read(fd, chunk, sizeof(chunk));
        if (size <= 0)
            return size == 0 || fail(error, path, g_strerror(errno));
        if (memchr(chunk, '\0', (size_t)size))
            return fail(error, path, "holds NUL bytes; save it as UTF-8 text, not as UTF-16");
        g_string_append_len(bytes, chunk, size);
        if (bytes->len > (size_t)SOURCE_MAX_MIB << 20)
            return fail(error, path, "is larger than the limit of 16 MiB");
    }
}

/* Closes the descriptor. */
static char *read_text(int fd, const char *path, int64_t deadline, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    bool whole = read_all(fd, path, deadline, bytes, error);
    GString *text;

    close(fd);
    if (!whole)
        return NULL;
    text = g_string_sized_new(bytes->len);
    for (const char *at = bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0); *at;
         at++)
        if (at[0] != '\r' || at[1] != '\n')
            g_string_append_c(text, *at == '\r' ? '\n' : *at);
    return g_string_free(text, FALSE);
}

static int64_t deadline_from_now(void)
{
    return g_get_monotonic_time() + SOURCE_MAX_SECONDS * G_TIME_SPAN_SECOND;
}

char *source_read(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        fail(error, path, g_strerror(errno));
        return NULL;
    }
    return read_text(fd, path, deadline_from_now(), error);
}

static void prepare_child(gpointer unused)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
}

/* Waits for a child, and ends it and its own children if it outlasts the deadline. */
static int reap(GPid child, int64_t deadline)
{
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (g_get_monotonic_time() >= deadline)
            kill(-child, SIGKILL);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    return status;
}

char *source_run(const char *path, GError **error)
{
    char *arguments[] = { (char *)path, NULL };
    int64_t deadline = deadline_from_now();
    int output, status;
    GPid child;
    char *text;

    if (!g_spawn_async_with_pipes(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                  NULL, &child, NULL, &output, NULL, error))
        return NULL;
    text = read_text(output, path, deadline, error);
    status = reap(child, text ? deadline : 0);
    if (text && !g_spawn_check_exit_status(status, error))
        g_prefix_error(error, "%s: is executable and was run: ", path);
    return text;
}
