/* The kinds of record. Each has one list of fields, from which all questions and output come. */
#pragma once

#include "sa/field.h"

struct sa_kind {
    const char *name;
    uint16_t attribute;
    unsigned size; /* in bytes, without padding */
    const struct sa_field *fields;
    bool is_single; /* there is one, and no table of them */
    bool needs_key; /* is only for those who are trusted */
    /* A record that holds a block of some table gives a row for each entry that is in use. */
    unsigned entries;
    bool (*is_used)(const struct sa_row *row);
};

/* Of nodes and ports, in subnet.c. */
extern const struct sa_kind sa_nodes, sa_ports, sa_switches, sa_links, sa_managers;
/* Of what the administrator itself keeps, in registry.c. */
extern const struct sa_kind sa_class, sa_paths, sa_services, sa_members, sa_subscriptions;
/* Of the tables in ports and switches, in blocks.c. */
extern const struct sa_kind sa_pkeys, sa_lane_maps, sa_arbitration, sa_guids, sa_unicast,
    sa_multicast;

enum { SA_LIDS_PER_BLOCK = 64 };

/* All of them, and then NULL. */
extern const struct sa_kind *const sa_kinds[];

/* The field must exist. */
const struct sa_field *sa_kind_field(const struct sa_kind *kind, const char *key);
uint64_t sa_kind_number(const struct sa_kind *kind, const struct sa_row *row, const char *key);
bool sa_kind_allows(const struct sa_kind *kind, enum sa_selector selector);
