#include "model/text.h"

#include <glib.h>
#include <string.h>

char *text_printable(const char *bytes, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)strnlen(bytes, size));
    GString *text = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);

        g_string_append_unichar(text, g_unichar_isgraph(letter) ? letter : ' ');
    }
    return g_strstrip(g_string_free(text, FALSE));
}

bool text_to_guid(const char *text, uint64_t *guid)
{
    g_auto(GStrv) groups = g_strsplit(text + (g_ascii_strncasecmp(text, "0x", 2) ? 0 : 2), ":", 9);
    unsigned count = g_strv_length(groups);

    if (count != 1 && count != 4 && count != 8)
        return false;
    *guid = 0;
    for (unsigned i = 0; i < count; i++) {
        size_t digits = strlen(groups[i]);

        if (!digits || digits > 16 / count || strspn(groups[i], "0123456789abcdefABCDEF") != digits)
            return false;
        *guid |= g_ascii_strtoull(groups[i], NULL, 16) << (64 / count * (count - 1 - i));
    }
    return true;
}

bool text_to_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    return g_ascii_string_to_unsigned(text, 10, min, max, number, NULL);
}

bool text_to_integer(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    return g_ascii_strncasecmp(text, "0x", 2) == 0
               ? g_ascii_string_to_unsigned(text + 2, 16, min, max, number, NULL)
               : text_to_number(text, min, max, number);
}

bool text_to_seconds(const char *text, uint64_t max, uint64_t *seconds)
{
    static const struct {
        const char *name;
        unsigned seconds;
    } units[] = {
        { "", 1 }, { "s", 1 }, { "m", 60 }, { "min", 60 }, { "h", 3600 }, { "d", 86400 }
    };
    size_t length = strspn(text, G_CSET_DIGITS);
    g_autofree char *digits = g_strndup(text, length);

    for (unsigned i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(text + length + strspn(text + length, " "), units[i].name) == 0 &&
            text_to_number(digits, 0, max / units[i].seconds, seconds)) {
            *seconds *= units[i].seconds;
            return true;
        }
    return false;
}

char *text_put_hex(char *text, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";

    text = stpcpy(text, "0x");
    for (size_t i = 0; i < size; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text = '\0';
    return text;
}

char *text_put_decimal(char *text, uint64_t number)
{
    char *end = text + 1;

    for (uint64_t rest = number / 10; rest; rest /= 10)
        end++;
    *end = '\0';
    for (char *at = end; at > text; number /= 10)
        *--at = (char)('0' + number % 10);
    return end;
}
