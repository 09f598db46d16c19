#include "fuzz.h"

#include <string.h>
#include <unistd.h>

static char *path;

static void remove_file(void)
{
    unlink(path);
}

const char *fuzz_file(const void *data, size_t size)
{
    static int fd = -1;

    if (fd < 0) {
        fd = g_file_open_tmp("pmdaib-fuzz-XXXXXX", &path, NULL);
        g_assert_cmpint(fd, >=, 0);
        atexit(remove_file);
    }
    if (pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) < 0)
        g_error("%s: cannot be written", path);
    return path;
}

void fuzz_assert_printable(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
}

void fuzz_assert_all_printable(const GPtrArray *problems)
{
    for (unsigned i = 0; i < problems->len; i++)
        fuzz_assert_printable(problems->pdata[i]);
}

void input_take(struct input *input, void *bytes, size_t size)
{
    size_t taken = MIN(size, input->size);

    memcpy(bytes, input->data, taken);
    memset((uint8_t *)bytes + taken, 0, size - taken);
    input->data += taken;
    input->size -= taken;
}

uint8_t input_byte(struct input *input)
{
    uint8_t byte;

    input_take(input, &byte, 1);
    return byte;
}
