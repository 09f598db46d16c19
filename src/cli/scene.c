#include "cli/scene.h"

#include <string.h>

#include "model/text.h"

static void end_free(gpointer end)
{
    end_clear(end);
    g_free(end);
}

void scene_init(struct scene *scene)
{
    *scene = (struct scene){ .served = g_ptr_array_new(),
                             .all = g_ptr_array_new_with_free_func(end_free),
                             .by_instance = g_hash_table_new(NULL, NULL),
                             .by_address = address_table_new(),
                             .by_name = g_hash_table_new(g_str_hash, g_str_equal) };
}

void scene_clear(struct scene *scene)
{
    g_hash_table_unref(scene->by_instance);
    g_hash_table_unref(scene->by_address);
    g_hash_table_unref(scene->by_name);
    g_ptr_array_unref(scene->served);
    g_ptr_array_unref(scene->all);
    end_clear(&scene->whole);
}

static struct end *add_end(struct scene *scene, char *label, uint8_t number)
{
    struct end *end = g_new0(struct end, 1);

    end->label = label;
    end->at.number = number;
    g_ptr_array_add(scene->all, end);
    return end;
}

/* Made if need be. */
static struct end *end_at(struct scene *scene, uint64_t guid, uint8_t number)
{
    struct end *end = g_hash_table_lookup(scene->by_address, &(struct address){ guid, number });

    if (!end) {
        end = add_end(scene, g_strdup(cell_of_number(CELL_GUID, guid, true).text), number);
        end->at.guid = guid;
        g_hash_table_insert(scene->by_address, &end->at, end);
    }
    return end;
}

/* 0x0002c90300100000:5, mlx5_0:1, or any name from a port list. */
static struct end *end_of_instance(struct scene *scene, const char *name)
{
    const char *colon = strrchr(name, ':');
    uint64_t number = 0, guid;
    struct end *end;

    if (colon && !text_to_number(colon + 1, 1, UINT8_MAX, &number))
        colon = NULL;
    guid = scene->is_fabric && colon ? g_ascii_strtoull(name, NULL, 16) : 0;
    end = guid ? end_at(scene, guid, (uint8_t)number) : g_hash_table_lookup(scene->by_name, name);
    if (!end)
        end = add_end(scene, colon ? g_strndup(name, (size_t)(colon - name)) : g_strdup(name),
                      (uint8_t)number);
    if (!end->instance_name)
        end->instance_name = g_strdup(name);
    if (!guid)
        g_hash_table_insert(scene->by_name, end->instance_name, end);
    return end;
}

void scene_set_instances(struct scene *scene, int count, const int *numbers, char *const *names)
{
    for (unsigned i = 0; i < scene->served->len; i++)
        ((struct end *)scene->served->pdata[i])->is_served = false;
    g_ptr_array_set_size(scene->served, 0);
    g_hash_table_remove_all(scene->by_instance);
    for (int i = 0; i < count; i++) {
        struct end *end = end_of_instance(scene, names[i]);

        end->instance = numbers[i];
        end->is_served = true;
        g_ptr_array_add(scene->served, end);
        g_hash_table_insert(scene->by_instance, GINT_TO_POINTER(numbers[i]), end);
    }
}

struct end *scene_instance(const struct scene *scene, int number)
{
    return g_hash_table_lookup(scene->by_instance, GINT_TO_POINTER(number));
}

void scene_forget(struct scene *scene, field_set fields)
{
    scene->whole.known &= ~fields;
    for (unsigned i = 0; i < scene->all->len; i++)
        ((struct end *)scene->all->pdata[i])->known &= ~fields;
}

/* The two ends of a pulled cable are still one link, unless either has been cabled anew. */
static void join_the_parted(struct scene *scene, struct end *end)
{
    const char *name = end_text(end, FIELD_LAST_PEER);
    struct end *far = name ? end_of_instance(scene, name) : NULL;

    if (!far || g_strcmp0(end_text(far, FIELD_LAST_PEER), end->instance_name) != 0)
        return;
    end->last_peer = far;
    if (end_is_down(end) || end_is_down(far))
        end->peer = far;
}

void scene_join(struct scene *scene)
{
    for (unsigned i = 0; i < scene->all->len; i++)
        ((struct end *)scene->all->pdata[i])->peer = NULL;
    for (unsigned i = 0; i < scene->served->len; i++) {
        struct end *end = scene->served->pdata[i], *peer;

        join_the_parted(scene, end);
        if (!end_number(end, FIELD_PEER_GUID) || !end_has(end, FIELD_PEER_PORT))
            continue;
        peer = end_at(scene, end_number(end, FIELD_PEER_GUID),
                      (uint8_t)end_number(end, FIELD_PEER_PORT));
        end->peer = end->last_peer = peer;
        /* A silent port cannot name its peer, but its peer can name it. */
        if (!end_has(peer, FIELD_PEER_GUID))
            peer->peer = peer->last_peer = end;
        if (end_has(end, FIELD_PEER_NAME) && (!peer->is_served || !end_has(peer, FIELD_NAME)))
            end_set_text(peer, FIELD_NAME, end_text(end, FIELD_PEER_NAME));
    }
}

void scene_find_namesakes(struct scene *scene)
{
    g_autoptr(GHashTable) first_by_name = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = 0; i < scene->all->len; i++) {
        struct end *end = scene->all->pdata[i];
        struct end *first = g_hash_table_lookup(first_by_name, end_name(end));

        end->has_namesake = false;
        if (!first)
            g_hash_table_insert(first_by_name, (char *)end_name(end), end);
        else if (first->at.guid && end->at.guid && first->at.guid != end->at.guid)
            first->has_namesake = true;
    }
    for (unsigned i = 0; i < scene->all->len; i++) {
        struct end *end = scene->all->pdata[i];
        const struct end *first = g_hash_table_lookup(first_by_name, end_name(end));

        end->has_namesake = end->at.guid && first->has_namesake;
    }
}

void scene_share_far_data(struct scene *scene)
{
    for (unsigned i = 0; i < scene->served->len; i++) {
        const struct end *end = scene->served->pdata[i];

        for (enum field far = FIELD_FAR_DATA; end->peer && far < FIELD_COUNT; far++) {
            enum field own = far - FIELD_FAR_DATA + FIELD_COUNTER + CTR_XMIT_DATA;

            end->peer->values[own] = end->values[far];
            end->peer->known &= ~FIELD(own);
            end->peer->known |= end_has(end, far) ? FIELD(own) : 0;
        }
    }
}

GPtrArray *scene_links(const struct scene *scene)
{
    GPtrArray *links = g_ptr_array_new();

    for (unsigned i = 0; i < scene->served->len; i++)
        if (end_leads(scene->served->pdata[i]))
            g_ptr_array_add(links, scene->served->pdata[i]);
    return links;
}
