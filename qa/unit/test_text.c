/* The quick writers of numbers agree with printf(). */
#include "unit.h"

#include <glib.h>

#include "model/text.h"

static void check_number(uint64_t number)
{
    g_autofree char *decimal = g_strdup_printf("%" G_GUINT64_FORMAT, number);
    g_autofree char *hex = g_strdup_printf(GUID_FORMAT, number);
    uint64_t bytes = GUINT64_TO_BE(number);
    char text[sizeof("18446744073709551615")];

    assert_ptr_equal(text_put_decimal(text, number), text + strlen(decimal));
    assert_string_equal(text, decimal);
    assert_ptr_equal(text_put_hex(text, (const uint8_t *)&bytes, sizeof(bytes)),
                     text + strlen(hex));
    assert_string_equal(text, hex);
}

static void numbers_of_every_length_are_written_whole(void **state)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);

    check_number(UINT64_MAX);
    for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
        check_number(power - 1);
        check_number(power);
    }
    for (unsigned i = 0; i < 6400; i++) {
        uint64_t high = g_rand_int(dice);

        check_number((high << 32 | g_rand_int(dice)) >> i % 64);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_are_written_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
