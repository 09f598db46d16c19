/* One end of a link, as the metrics last showed it. */
#pragma once

#include <math.h>

#include "cli/field.h"
#include "cli/table.h"

struct address {
    uint64_t guid;
    uint8_t number;
};

struct end {
    struct address at; /* its node's GUID, which is 0 for a monitored port; 0 if it has no number */
    bool is_served;    /* an instance now, and not only someone's peer */
    bool has_namesake; /* another node has the same name, as those from a factory do */
    int instance;
    char *instance_name; /* NULL if it has never been one */
    char *label;         /* for a monitored port its device or listed name, else the node's GUID */
    struct end *peer;    /* NULL while unknown */
    struct end *last_peer;
    struct meter *meter; /* NULL until rates are wanted */
    field_set known;
    union {
        uint64_t number;
        double real;
        char *text;
    } values[FIELD_COUNT];
};

static inline bool end_has(const struct end *end, enum field field)
{
    return end && (end->known & FIELD(field));
}

/* These three give 0, NAN and NULL for what is unknown, and accept NULL for the end. */
static inline uint64_t end_number(const struct end *end, enum field field)
{
    return end_has(end, field) ? end->values[field].number : 0;
}

static inline double end_real(const struct end *end, enum field field)
{
    return end_has(end, field) ? end->values[field].real : NAN;
}

static inline const char *end_text(const struct end *end, enum field field)
{
    return end_has(end, field) ? end->values[field].text : NULL;
}

/* An empty table whose keys point to a struct address. */
GHashTable *address_table_new(void);

void end_set_text(struct end *end, enum field field, const char *text);
/* Frees what an end holds. */
void end_clear(struct end *end);

const char *end_name(const struct end *end);
/* The name, and the GUID too if the name is not enough. Free it. */
char *end_unique_name(const struct end *end);
bool end_is_switch(const struct end *end);
bool end_is_down(const struct end *end);
/* Whether its node's name has this text in it, in any case. */
bool end_name_contains(const struct end *end, const char *text);
/* Whether this is the GUID of its node or of the port itself. */
bool end_has_guid(const struct end *end, uint64_t guid);

/* By name, with numbers in their order, and then by port. */
int end_compare(const struct end *one, const struct end *other);
/* The same, for sorting an array of pointers. */
int end_compare_pointers(gconstpointer one, gconstpointer other);
/* True for just one end of each link: the switch's, if there is a choice. */
bool end_leads(const struct end *end);

/* The end itself if it has the field, else its peer: either can tell a link's width or speed. */
const struct end *end_that_knows(const struct end *end, enum field field);
bool end_link_is_down(const struct end *end);
/* As the agent has judged it or, without its judgement, by the rates. */
bool end_link_is_degraded(const struct end *end);
/* The worse of both ends' levels. */
enum level end_link_level(const struct end *end);

/* The columns that name an end. */
/* clang-format off */
#define END_COLUMNS(name_key, prefix, heading, lid_heading)                                        \
    { name_key, heading, CELL_TEXT }, { prefix "port", "PORT", CELL_NUMBER },                      \
    { prefix "guid", NULL, CELL_GUID }, { prefix "lid", lid_heading, CELL_NUMBER }
/* clang-format on */

/* Fills END_COLUMNS. Accepts NULL. */
void table_end(struct table *table, const struct end *end);
/* Fills one cell with a field. */
void table_field(struct table *table, const struct end *end, enum field field);
