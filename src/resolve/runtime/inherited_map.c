#include "resolve/runtime/inherited_map.h"

#include "base/file.h"
#include "base/foreign_file.h"

struct inherited_map {
	unsigned references;
	int fd;
	uint64_t inode_key, size;
	struct inherited_map *older; /* what the parent had inherited itself */
};

struct inherited_map *inherited_map_create(int fd, const struct stat *status,
					   struct inherited_map *older)
{
	struct inherited_map *map = NEW(struct inherited_map);

	*map = (struct inherited_map){ 1, fd, file_inode_key(status), (uint64_t)status->st_size,
				       inherited_map_share(older) };
	return map;
}

struct inherited_map *inherited_map_share(struct inherited_map *map)
{
	if (map)
		map->references++;
	return map;
}

void inherited_map_release(struct inherited_map *map)
{
	while (map && !--map->references) {
		struct inherited_map *older = map->older;

		foreign_close(&map->fd);
		free(map);
		map = older;
	}
}

bool inherited_map_is(const struct inherited_map *map, const struct stat *status)
{
	return map && map->inode_key == file_inode_key(status) &&
	       map->size == (uint64_t)status->st_size;
}

void inherited_map_read(const struct inherited_map *map, jit_symbol_vec *symbols, size_t room)
{
	VEC(const struct inherited_map *) line = { 0 };

	for (; map; map = map->older)
		vec_push(&line, map);
	for (size_t i = line.count; i--;) {
		struct perf_map_position position = { .end = line.items[i]->size,
						      .is_behind = true };

		while (position.is_behind && symbols->count < room) {
			jit_symbol_vec more =
				perf_map_read(line.items[i]->fd, &position, room - symbols->count);

			vec_append(symbols, more.items, more.count);
			vec_free(&more);
		}
	}
	vec_free(&line);
}
