/* What the fuzz targets share. A target aborts, through g_assert, when a promise is broken. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file that holds these bytes until the next call. It is never executable. */
const char *fuzz_file(const void *data, size_t size);
/* Asserts that text is UTF-8 with nothing that a terminal would act on. */
void fuzz_assert_printable(const char *text);
/* The same for the sentences in which a parser reports problems. */
void fuzz_assert_all_printable(const GPtrArray *problems);

/* An input that is taken apart from the front. Once it is used up, it gives zeroes. */
struct input {
    const uint8_t *data;
    size_t size;
};

void input_take(struct input *input, void *bytes, size_t size);
uint8_t input_byte(struct input *input);
