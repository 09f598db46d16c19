/* Reading single files and directories of sysfs. A read may reach firmware, and never return. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Lets another thread see which read a thread is in, and give up on it. */
struct tether {
    GMutex lock;
    const char *path; /* NULL between reads */
    int64_t since;
    bool cut; /* every further read fails at once */
    /* The reading thread's own. */
    char *avoided; /* a path that is known to hang; or NULL */
    bool has_gaps; /* in what it has read: for that path, or for want of descriptors or memory */
};

/* Around anything that may hang. The first is false if it must not be tried. NULL is no tether. */
bool tether_enter(struct tether *tether, const char *path);
void tether_leave(struct tether *tether);

/* A file's text, printable and trimmed; NULL if it is unreadable or empty. */
char *attribute_text(struct tether *tether, const char *directory, const char *name);
/* Whether there is no such file, as against one that cannot be read. */
bool attribute_is_absent(struct tether *tether, const char *directory, const char *name);
/* The number that a file starts with, as in "0x2a" or "4: ACTIVE"; 0 if there is none. */
uint64_t attribute_number(struct tether *tether, const char *directory, const char *name);
/* False if the file is gone; or if it fails or holds no count, which is reported as a fault. */
bool attribute_count(struct tether *tether, const char *directory, const char *name,
                     uint64_t *count);
/* The entries of a directory, in natural order. Empty if there is none. */
GPtrArray *attribute_list(struct tether *tether, const char *directory, const char *name);
