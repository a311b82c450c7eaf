/* The table of texture and surface objects. */
#include <errno.h>
#include <stdlib.h>

#include "soft/engine/space.h"
#include "soft/engine/texture.h"

static bool is_1_2_or_4(uint32_t count)
{
    return count == 1 || count == 2 || count == 4;
}

static bool levels_are_valid(const struct exec_texture *texture)
{
    for (const struct exec_texture_level *level = texture->levels;
         level < texture->levels + texture->level_count; level++)
        if ((level->address | level->row_bytes | level->slice_bytes) %
                (texture->channels * texture->channel_bytes) ||
            (level->size[0] | level->size[1] | level->size[2]) > INT32_MAX)
            return false;
    return true;
}

static bool is_valid(const struct exec_texture *texture)
{
    return is_1_2_or_4(texture->channels) && is_1_2_or_4(texture->channel_bytes) &&
           (texture->kind != EXEC_TEXEL_FLOAT || texture->channel_bytes > 1) &&
           texture->level_count >= 1 && texture->level_count <= EXEC_MAX_TEXTURE_LEVELS &&
           levels_are_valid(texture);
}

int exec_texture_create(struct exec_space *space, const struct exec_texture *texture,
                        uint64_t *handle)
{
    if (!is_valid(texture))
        return -EINVAL;
    struct exec_texture *copy = malloc(sizeof *copy);
    if (!copy)
        return -ENOMEM;
    *copy = *texture;
    pthread_mutex_lock(&space->texture_lock);
    *handle = ++space->last_texture;
    int status = space->textures.count < EXEC_MAX_TEXTURES
                     ? map_put(&space->textures, *handle, copy)
                     : -ENOSPC;
    pthread_mutex_unlock(&space->texture_lock);
    if (status)
        free(copy);
    return status;
}

int exec_texture_destroy(struct exec_space *space, uint64_t handle)
{
    pthread_mutex_lock(&space->texture_lock);
    struct exec_texture *texture = map_remove(&space->textures, handle);
    pthread_mutex_unlock(&space->texture_lock);
    int status = texture ? 0 : -ENOENT;
    free(texture);
    return status;
}

bool space_find_texture(struct exec_space *space, uint64_t handle, struct exec_texture *texture)
{
    pthread_mutex_lock(&space->texture_lock);
    const struct exec_texture *found = map_get(&space->textures, handle);
    if (found)
        *texture = *found;
    pthread_mutex_unlock(&space->texture_lock);
    return found != NULL;
}
