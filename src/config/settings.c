#include "config/settings.h"

#include <string.h>

#include "config/source.h"
#include "model/text.h"
#include "model/watch.h"

#define MAIN_GROUP "agent"

struct settings settings_default(void)
{
    return (struct settings){ .clear = CLEAR_PORTS,
                              .timeout_ms = TIMEOUT_MS_DEFAULT,
                              .thresholds = thresholds_default() };
}

static bool set_clear(struct settings *settings, const char *value)
{
    static const char *const words[] = {
        [CLEAR_PORTS] = "ports", [CLEAR_ALL] = "all", [CLEAR_NONE] = "none"
    };

    for (unsigned scope = 0; scope < G_N_ELEMENTS(words); scope++)
        if (strcmp(value, words[scope]) == 0) {
            settings->clear = scope;
            return true;
        }
    return false;
}

static bool set_timeout(struct settings *settings, const char *value)
{
    uint64_t number;

    if (!text_to_number(value, 1, TIMEOUT_MS_MAX, &number))
        return false;
    settings->timeout_ms = (int)number;
    return true;
}

/* A wrong key raises a trap per MAD, so a value that might be decimal is not guessed at. */
static bool set_m_key(struct settings *settings, const char *value)
{
    return (g_str_has_prefix(value, "0x") || strcmp(value, "0") == 0) &&
           text_to_guid(value, &settings->m_key);
}

static const struct {
    const char *key;
    bool (*set)(struct settings *settings, const char *value);
    const char *expected;
} main_keys[] = {
    { "clear", set_clear, "ports, all or none" },
    { "query_timeout", set_timeout, "milliseconds from 1 to 60000" },
    { "m_key", set_m_key, "0x and up to 16 hex digits" },
};

/* These return NULL, or the cause. */
static char *set_main(struct settings *settings, const char *key, const char *value)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(main_keys); i++)
        if (strcmp(key, main_keys[i].key) == 0)
            return main_keys[i].set(settings, value)
                       ? NULL
                       : g_strdup_printf("bad value \"%s\"; expected %s", value,
                                         main_keys[i].expected);
    return g_strdup("unknown key");
}

static char *set_hiwat(struct settings *settings, const char *key, const char *value)
{
    for (unsigned id = 0; id < HIWAT_COUNT; id++) {
        uint64_t number;

        if (g_ascii_strcasecmp(key, counter_rows[id].hiwat_name) != 0)
            continue;
        if (!text_to_number(value, 1, counter_narrow_max(id), &number))
            return g_strdup_printf("bad value \"%s\"; expected 1 to %u", value,
                                   counter_narrow_max(id));
        settings->thresholds.hiwat[id] = (uint32_t)number;
        return NULL;
    }
    return g_strdup("unknown key");
}

static char *set_any(struct settings *settings, const char *group, const char *key, char *value)
{
    value[strcspn(value, "#")] = '\0';
    g_strstrip(value);
    if (strcmp(group, MAIN_GROUP) == 0)
        return set_main(settings, key, value);
    if (strcmp(group, "hiwat") == 0)
        return set_hiwat(settings, key, value);
    return g_strdup("unknown group; expected [" MAIN_GROUP "] or [hiwat]");
}

/* No word here depends on its case, and keys that come before any group are the main group's. */
static bool load_key_file(GKeyFile *file, const char *path, GError **error)
{
    g_autofree char *text = source_read(path, error);
    g_autofree char *lower = text ? g_ascii_strdown(text, -1) : NULL;
    g_autofree char *grouped = g_strconcat("[" MAIN_GROUP "]\n", lower, NULL);

    if (!text)
        return false;
    if (g_key_file_load_from_data(file, grouped, strlen(grouped), G_KEY_FILE_KEEP_TRANSLATIONS,
                                  error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

GPtrArray *settings_load(struct settings *settings, const char *path)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) groups = NULL;

    if (!load_key_file(file, path, &error)) {
        g_ptr_array_add(problems, g_strdup(error->message));
        return problems;
    }
    groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        g_auto(GStrv) keys = g_key_file_get_keys(file, *group, NULL, NULL);

        for (char **key = keys; *key; key++) {
            g_autofree char *value = g_key_file_get_value(file, *group, *key, NULL);
            g_autofree char *cause = set_any(settings, *group, *key, value);

            if (cause)
                g_ptr_array_add(problems,
                                g_strdup_printf("%s: [%s] %s: %s", path, *group, *key, cause));
        }
    }
    return problems;
}
