/* Text that comes from devices and from people's files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GUID_FORMAT "0x%016" G_GINT64_MODIFIER "x"
/* A node's GUID and a number, as fabric ports are named. */
#define PORT_FORMAT GUID_FORMAT ":%u"

/* A trimmed copy of up to `size` bytes, as UTF-8 with nothing that a terminal would act on. */
char *text_printable(const char *bytes, size_t size);
/* Reads hex digits, with or without 0x, or in four or eight groups between colons. */
bool text_to_guid(const char *text, uint64_t *guid);
/* Reads a whole decimal number from min to max. */
bool text_to_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);
/* The same, or in hex after 0x. */
bool text_to_integer(const char *text, uint64_t min, uint64_t max, uint64_t *number);
/* Reads a whole number of seconds, or with a unit: 90, 90s, 5m, 24 h, 7d. */
bool text_to_seconds(const char *text, uint64_t max, uint64_t *seconds);

/*
 * For tables, where printf() would take most of the time. Each returns the end of what it wrote,
 * which has a NUL. Hex starts with 0x, and has two digits for each byte.
 */
char *text_put_hex(char *text, const uint8_t *bytes, size_t size);
char *text_put_decimal(char *text, uint64_t number);
