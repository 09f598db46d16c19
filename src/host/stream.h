/* Reading all of a file or of a child's output, within limits. Errors leave out the name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct stream_limits {
    unsigned mebibytes, seconds;
    const int *cancelled; /* optional; read atomically */
};

/* NULL with an error if it cannot be read whole. */
GString *stream_read_file(const char *path, const struct stream_limits *limits, GError **error);
/*
 * Runs a program and waits for it. One that prints and then fails gives both its output and an
 * error. One that outlasts the limits is killed, with its children. `environment` may be NULL.
 */
GString *stream_run(char **arguments, char **environment, GSpawnFlags flags,
                    const struct stream_limits *limits, GError **error);
