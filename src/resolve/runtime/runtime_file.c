#include "resolve/runtime/runtime_file.h"

#include "resolve/file_names.h"

bool runtime_file_may_be(const struct code_region *region, enum runtime_kind kind,
			 bool (*is_likely)(const char *path))
{
	const struct mapped_file *file = region ? region->file : NULL;

	if (!file || file->fd < 0)
		return false;
	return file->sampled ? object_file_runtime(file->sampled->object) == kind
			     : is_likely(file->path);
}

struct runtime_file runtime_file_hold(const struct code_region *region)
{
	region->file->references++;
	return (struct runtime_file){ .region = *region };
}

bool runtime_file_load(struct runtime_file *file, const struct runtime_host *host)
{
	const struct code_region *region = &file->region;

	if (file->sampled)
		return true;
	file->sampled = file_names_load(host->files, region->file);
	if (!file->sampled || !file->sampled->object)
		return file->sampled;
	/* A mapping starts at a page, which may be before its segment. */
	vec_foreach(segment, &file->sampled->object->segments)
		if (segment->is_code && segment->offset + segment->size > region->offset &&
		    segment->offset < region->offset + (region->end - region->start))
			file->bias =
				region->start - region->offset + segment->offset - segment->address;
	return true;
}

enum runtime_kind runtime_file_kind(const struct runtime_file *file)
{
	const struct object_file *object = file->sampled->object;

	return object && object->is_native ? object->runtime.kind : RUNTIME_NONE;
}

uint64_t runtime_file_symbol(const struct runtime_file *file, const char *name)
{
	uint64_t linked = runtime_file_kind(file)
				  ? runtime_exports_find(&file->sampled->object->runtime, name)
				  : 0;

	return linked ? linked + file->bias : 0;
}

void runtime_file_release(struct runtime_file *file)
{
	mapped_file_release(file->region.file);
}
