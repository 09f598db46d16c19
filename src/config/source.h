/* Getting the text of a file that a person keeps, or of a program that prints it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CONFIG_ERROR g_quark_from_static_string("pmdaib-config")

/* Checks that a file can be read and, if it is a program, that only we or root could change it. */
bool source_check(const char *path, bool *is_program, GError **error);

/* Both give text without a byte-order mark and with \n for every line end, or NULL. */
char *source_read(const char *path, GError **error);
/* A program that prints and then fails gives both its text and an error. */
char *source_run(const char *path, GError **error);

/* Adds a sentence to `problems`. Whatever it quotes of a file is made printable. */
void source_add_problem(GPtrArray *problems, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes one line, which it may cut up. Returns NULL, or why the line is bad. */
typedef char *line_parser(void *data, char *line, unsigned number);

/* Adds a sentence to `problems` for each bad line, with the file and the line's number. */
void source_parse_lines(char *text, const char *path, line_parser *parse, void *data,
                        GPtrArray *problems);
