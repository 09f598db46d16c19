/* Topology files. One is refused with a reason, or has each node once and one cable to a port. */
#include "topofile/topofile.h"

#include "fuzz.h"
#include "model/text.h"

static void check(const struct topofile *file)
{
    g_autoptr(GHashTable) guids = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) ports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < file->nodes->len; i++) {
        struct saved_node *node = file->nodes->pdata[i];

        g_assert_true(node->guid && g_hash_table_add(guids, &node->guid));
        if (node->name)
            fuzz_assert_printable(node->name);
    }
    for (unsigned i = 0; i < file->links->len; i++) {
        const struct saved_link *link = file->links->pdata[i];

        g_assert_cmpuint(link->link.speed, <, SPEED_COUNT);
        for (const struct saved_port *end = link->ends; end < link->ends + 2; end++) {
            g_assert_true(g_hash_table_contains(guids, &end->node->guid));
            g_assert_true(g_hash_table_add(
                ports, g_strdup_printf(PORT_FORMAT, end->node->guid, end->number)));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    struct topofile *file = topofile_load(fuzz_file(data, size), problems);

    g_assert_true((file == NULL) == (problems->len > 0));
    fuzz_assert_all_printable(problems);
    if (file)
        check(file);
    topofile_free(file);
    return 0;
}
