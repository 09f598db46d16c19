#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "model/text.h"

enum { USUAL_LINES = 24, USUAL_COLUMNS = 80 };

static int failure = EXIT_FAILURE;
static const char *aftermath;

bool output_write(const char *text)
{
    if (fputs(text, stdout) != EOF && fflush(stdout) == 0)
        return true;
    if (errno != EPIPE)
        fail("cannot write the output: %s", g_strerror(errno));
    return false;
}

bool output_is_terminal(void)
{
    return isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool output_has_colour(void)
{
    const char *refusal = g_getenv("NO_COLOR");

    return output_is_terminal() && !(refusal && refusal[0]);
}

static struct winsize terminal_size(void)
{
    struct winsize size = { 0 };

    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size : (struct winsize){ 0 };
}

unsigned output_lines(void)
{
    unsigned lines = terminal_size().ws_row;

    return lines ? lines : USUAL_LINES;
}

unsigned output_columns(void)
{
    unsigned columns = terminal_size().ws_col;

    return columns ? columns : USUAL_COLUMNS;
}

static void G_GNUC_PRINTF(1, 0) complain_with(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *printable = text_printable(message, G_MAXINT);

    fprintf(stderr, "pcp ib: %s\n", printable);
}

void complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

static void G_GNUC_NORETURN give_up(void)
{
    if (aftermath)
        complain("%s", aftermath);
    exit(failure);
}

void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    give_up();
}

void fail_with_all(const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++)
        complain("%s", (const char *)problems->pdata[i]);
    give_up();
}

void output_set_failure(int status)
{
    failure = status;
}

void output_set_aftermath(const char *sentence)
{
    aftermath = sentence;
}
