#include "session/uprobes/moved_sites.h"

#include "base/file_identity.h"

void moved_sites_add(struct moved_sites *moved, const void *attachment, const site_list *sites)
{
	vec_foreach(site, sites) {
		struct placed_site placed = { attachment, .probe = site->settings.probe };

		if (!site->file ||
		    !object_file_offset_of(site->file, site->address, &placed.offset))
			continue;
		placed.file = file_likeness_key(&site->file->status);
		map_insert(&moved->files, placed.file);
		vec_push(&moved->sites, placed);
	}
}

void moved_sites_remove(struct moved_sites *moved, const void *attachment)
{
	size_t kept = 0;

	vec_foreach(site, &moved->sites)
		if (site->attachment != attachment)
			moved->sites.items[kept++] = *site;
	moved->sites.count = kept;
}

static bool runs_a_probed_file(const struct moved_sites *moved, const struct process *process)
{
	vec_foreach(region, &process->space->regions)
		if (region->file &&
		    map_find(&moved->files, file_likeness_key(&region->file->opened_as)))
			return true;
	return false;
}

static void look_in(struct moved_sites *moved, const struct code_region *region, uint32_t pid)
{
	uint64_t file = file_likeness_key(&region->file->opened_as);

	vec_foreach(site, &moved->sites)
		if (site->file == file &&
		    site->offset - region->offset < region->end - region->start)
			map_insert(&moved->probes, site->probe)->value = pid;
}

uint32_t moved_sites_look(struct moved_sites *moved, struct process_table *table)
{
	uint32_t mover = 0;

	if (!moved->sites.count)
		return 0;
	map_foreach(entry, &table->processes) {
		struct process *process = entry->pointer;
		size_t known = moved->probes.count;

		if (!process->space)
			continue;
		if (process_may_have_moved_code(process) && runs_a_probed_file(moved, process))
			process_table_find_moved_code(table, process);
		vec_foreach(region, &process->space->regions)
			if (region->is_moved)
				look_in(moved, region, process->pid);
		if (moved->probes.count > known)
			mover = process->pid;
	}
	return mover;
}

void moved_sites_free(struct moved_sites *moved)
{
	vec_free(&moved->sites);
	map_free(&moved->files);
	map_free(&moved->probes);
}
