#include "session/uprobes/file_links.h"

#include "session/code_files.h"

/* Whether no process but `pids` has the file mapped. */
static bool is_private(const struct file_links *file, const u32_vec *pids)
{
	u32_vec strangers = code_files_users(file->places.fd, pids, 1);
	size_t count = strangers.count;

	vec_free(&strangers);
	return !count;
}

/* A process that has exited is no failure. */
static void add_link(struct file_links *file, struct link_change *change, uint32_t pid)
{
	struct probe_link link = { 0 };
	struct error failure;

	if (map_find(&file->links, pid) || !file->places.list.count)
		return;
	if (uprobe_link_attach(&link, change->program, &file->places, pid, &failure))
		map_insert(&file->links, pid)->pointer = xmemdup(&link, sizeof(link));
	else if (failure.message[0])
		change->failure = failure;
}

static void retire_link(struct file_links *file, uint64_t pid, probe_link_vec *retired)
{
	struct probe_link *link = map_pointer(&file->links, pid);

	if (link)
		vec_push(retired, *link);
	free(link);
	map_remove(&file->links, pid);
}

static bool is_needed(const struct file_links *file, const struct link_change *change, uint32_t pid)
{
	return file->is_wide ? !pid
			     : u32_vec_has(&change->pids, pid) &&
				       !u32_vec_has(&change->with_new_leader, pid);
}

/* A link of many places cannot lose one, so it is made anew. */
static void drop_place(struct file_links *file, size_t index, probe_link_vec *retired)
{
	struct map links = map_copy(&file->links);

	map_foreach(entry, &links) {
		struct probe_link *link = entry->pointer, dropped = { 0 };

		if (link->multi_fd) {
			retire_link(file, entry->key, retired);
			continue;
		}
		vec_push(&dropped.singles, link->singles.items[index]);
		vec_erase(&link->singles, index, 1);
		vec_push(retired, dropped);
	}
	map_free(&links);
	vec_push(&file->dropped.list, file->places.list.items[index]);
	vec_erase(&file->places.list, index, 1);
}

static void restore_places(struct file_links *file, probe_link_vec *retired)
{
	file_links_retire(file, retired);
	vec_append(&file->places.list, file->dropped.list.items, file->dropped.list.count);
	vec_free(&file->dropped.list);
}

void file_links_change(struct file_links *file, struct link_change *change)
{
	if (change->restores_sites && file->dropped.list.count)
		restore_places(file, &change->retired);
	if (change->must_be_wide || change->must_narrow || change->must_choose)
		file->is_wide = change->must_be_wide ||
				(!change->must_narrow && is_private(file, &change->pids));

	struct map links = map_copy(&file->links);
	map_foreach(link, &links)
		if (!is_needed(file, change, (uint32_t)link->key))
			retire_link(file, link->key, &change->retired);
	map_free(&links);
	for (size_t i = file->places.list.count; i--;)
		if (map_find(&change->dropped_sites, file->places.list.items[i].site))
			drop_place(file, i, &change->retired);

	file->places.round = change->round;
	if (file->is_wide)
		add_link(file, change, 0);
	else
		vec_foreach(pid, &change->pids)
			add_link(file, change, *pid);
}

void file_links_retire(struct file_links *file, probe_link_vec *retired)
{
	map_foreach(link, &file->links)
		vec_push(retired, *(struct probe_link *)link->pointer);
	map_free_pointers(&file->links);
}
