#include "session/uprobes/attached_file.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "session/code_files.h"

bool attached_file_is_private(const struct attached_file *file, const u32_vec *pids)
{
	u32_vec strangers = code_files_users(file->places.fd, pids, 1);
	bool is_private = !strangers.count;

	vec_free(&strangers);
	return is_private;
}

static bool attach_one(struct attached_file *file, const struct bpf_program *program, uint32_t pid,
		       struct error *error)
{
	struct probe_link link = { 0 };
	struct error failure;

	if (map_find(&file->links, pid))
		return true;
	if (uprobe_link_attach(&link, program, &file->places, pid, &failure))
		map_insert(&file->links, pid)->pointer = xmemdup(&link, sizeof(link));
	else if (failure.message[0])
		return *error = failure, false;
	return true;
}

bool attached_file_attach(struct attached_file *file, const struct bpf_program *program,
			  const u32_vec *pids, struct error *error)
{
	bool is_attached = true;

	if (file->is_wide)
		return attach_one(file, program, 0, error);
	vec_foreach(pid, pids)
		is_attached &= attach_one(file, program, *pid, error);
	return is_attached;
}

void attached_file_prune(struct attached_file *file, const u32_vec *pids)
{
	struct map old = file->links;

	file->links = (struct map){ 0 };
	map_foreach(entry, &old) {
		if (pids &&
		    (file->is_wide ? !entry->key : u32_vec_has(pids, (uint32_t)entry->key))) {
			map_insert(&file->links, entry->key)->pointer = entry->pointer;
			continue;
		}
		probe_link_detach(entry->pointer);
		free(entry->pointer);
	}
	map_free(&old);
}

void attached_file_drop(struct attached_file *file, uint32_t pid)
{
	struct probe_link *link = map_pointer(&file->links, pid);

	if (link)
		probe_link_detach(link);
	free(link);
	map_remove(&file->links, pid);
}

void attached_file_free(struct attached_file *file)
{
	map_free(&file->links);
	foreign_close(&file->places.fd);
	uprobe_places_free(&file->places);
}
