/* A topology that someone has saved: what ibnetdiscover prints plain, with -g or with -p. */
#pragma once

#include "model/port.h"

/* A subnet that used up its LIDs on three levels of switches would fill about a seventh of it. */
enum { TOPOFILE_MAX_MEBIBYTES = 256 };

/* LIDs are left out on purpose: they may have moved since. */
struct saved_node {
    uint64_t guid;
    enum node_type type;
    char *name;    /* printable; NULL if the file gives none */
    unsigned line; /* of its own record or, if it has none, of its first mention as a peer */
    bool has_record;
};

struct saved_port {
    const struct saved_node *node;
    uint8_t number;
};

struct saved_link {
    struct saved_port ends[2];
    struct link link; /* its lanes and speed only; the slower, if the two ends disagree */
    unsigned line;
};

struct topofile {
    GPtrArray *nodes; /* struct saved_node, in the order of their first mention */
    GPtrArray *links; /* struct saved_link, each cable once */
    /* With -p, every GUID is a port's, so each port of an adapter is a node of its own. */
    bool has_port_guids;
};

/*
 * NULL if the file cannot be read, holds no topology or has a damaged record. `problems` then gets
 * sentences, to be freed, that name the line and the cause. The path "-" is standard input.
 */
struct topofile *topofile_load(const char *path, GPtrArray *problems);
/* The same for text in memory, which it cuts up. */
struct topofile *topofile_parse(char *text, const char *path, GPtrArray *problems);
void topofile_free(struct topofile *file);
