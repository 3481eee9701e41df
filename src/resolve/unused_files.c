#include "resolve/unused_files.h"

#include "base/file.h"

/* Their code can still be shown while the copies fit in this. */
#define ROOM_FOR_COPIES ((uint64_t)64 << 20)

struct letting_go {
	VEC(struct sampled_file *) files;
	VEC(struct sampled_file *) still_held;
	uint64_t room;
};

struct map unused_files_list_used(const struct map *mapped_files)
{
	struct map used = { 0 };

	map_foreach(entry, mapped_files)
		map_insert(
			&used,
			file_inode_key(&((const struct mapped_file *)entry->pointer)->opened_as));
	return used;
}

static bool is_on_device_of(const struct stat *status, const char *path)
{
	struct stat other;

	return !stat(path, &other) && other.st_dev == status->st_dev;
}

bool unused_files_may_be_unmounted(const struct stat *status)
{
	return !is_on_device_of(status, "/") && !is_on_device_of(status, "/usr");
}

static bool is_ever_unmounted(const struct object_file *object)
{
	return !object->is_vdso && !text_starts_with(object->path, MEMFD_PREFIX) &&
	       unused_files_may_be_unmounted(&object->status);
}

static void let_go(void *data)
{
	struct letting_go *job = data;

	vec_foreach(file, &job->files)
		if (is_ever_unmounted((*file)->object) &&
		    !object_file_let_go((*file)->object, &job->room))
			vec_push(&job->still_held, *file);
}

static void finish(void *owner, void *data)
{
	struct file_names *names = owner;
	struct letting_go *job = data;

	vec_foreach(file, &job->still_held)
		(*file)->is_let_go = false;
	names->is_letting_go = false;
	vec_free(&job->files);
	vec_free(&job->still_held);
}

void unused_files_let_go(struct file_names *names, const struct map *mapped_files)
{
	static const struct job_queue queue = { "copier", PATIENCE_WITH_A_FILE,
						"letting go of files" };
	struct letting_go job = { .room = ROOM_FOR_COPIES };

	if (names->is_letting_go)
		return;

	struct map used = unused_files_list_used(mapped_files);
	vec_foreach(each, &names->files) {
		struct sampled_file *file = *each;

		for (size_t i = 0; file->object && i < ARRAY_SIZE(file->object->copied_sizes); i++)
			job.room -= MIN((uint64_t)file->object->copied_sizes[i], job.room);
		/* What is still to be read of it would be lost if there is no room for a copy. */
		if (!file->object || file->is_let_go || !file->names || file->inlines.is_busy ||
		    map_find(&used, file_inode_key(&file->object->status)))
			continue;
		/* Its split DWARF may be in a container, which goes with it. */
		if (file->object->root >= 0 && file->inlines.waiting.count) {
			inlines_resolve(names->context, &file->inlines);
			continue;
		}
		file->is_let_go = true;
		vec_push(&job.files, file);
	}
	map_free(&used);
	names->is_letting_go = job.files.count;
	if (job.files.count)
		jobs_submit(names->context->jobs, &queue,
			    (struct job_plan){ xmemdup(&job, sizeof(job)), let_go, names,
					       .finish = finish });
}
