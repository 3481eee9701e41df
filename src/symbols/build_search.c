#include "symbols/build_search.h"

#include "base/file.h"

bool build_search_try(struct build_search *search, int fd, const char *where)
{
	const struct debug_search debug = { *search->path ? search->path : where, -1,
					    search->symfs };
	struct object_file *file =
		search->file ? NULL : object_file_open(fd, &debug, OBJECT_SAME_INODE);
	const char *wanted = search->build_id;

	if (file && *wanted && strcmp(file->build_id ?: "", wanted) != 0) {
		if (!search->error.message[0])
			error_format(&search->error, false,
				     "%s is another build than the one that was profiled: its "
				     "build id is %s, not %s",
				     where, file->build_id ?: "missing", wanted);
	} else if (file && file->has_code) {
		search->file = file;
		search->found_at = xstrdup(where);
	}
	if (file != search->file)
		object_file_close(file);
	file_close(&fd);
	return search->file;
}

static text_list candidate_paths(const struct build_search *search)
{
	const char *id = search->build_id, *symfs = search->symfs, *home = getenv("HOME");
	bool has_id = strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
	text_list paths = { 0 };

	if (symfs) {
		vec_push(&paths, xasprintf("%s%s", symfs, search->path));
		vec_push(&paths, xasprintf("%s/%s", symfs, search->name));
	}
	if (symfs && has_id) {
		vec_push(&paths, xasprintf("%s/.build-id/%.2s/%s", symfs, id, id + 2));
		vec_push(&paths, xasprintf("%s/.build-id/%.2s/%s.debug", symfs, id, id + 2));
	}
	text_list_add(&paths, search->path);
	if (has_id) {
		vec_push(&paths, xasprintf("/usr/lib/.build-id/%.2s/%s", id, id + 2));
		vec_push(&paths, xasprintf("/usr/lib/debug/.build-id/%.2s/%s", id, id + 2));
	}
	/* The caches of perf and of debuginfod. */
	if (has_id && home) {
		vec_push(&paths, xasprintf("%s/.debug/.build-id/%.2s/%s/elf", home, id, id + 2));
		vec_push(&paths, xasprintf("%s/.cache/debuginfod_client/%s/executable", home, id));
	}
	return paths;
}

bool build_search_run(struct build_search *search)
{
	text_list paths = candidate_paths(search);
	struct error cause;

	vec_foreach(path, &paths)
		if (!search->file)
			build_search_try(search, file_open_regular(AT_FDCWD, "%s", *path), *path);
	text_list_free(&paths);
	cause = search->error;
	if (!cause.message[0])
		error_format(&cause, false, "%s%s%s is not on this machine%s%s", search->path,
			     *search->build_id ? " with build id " : "", search->build_id,
			     search->symfs ? ", nor in " : "", search->symfs ?: "");
	return search->file ||
	       error_set(&search->error, "%s; give --symfs a folder that has the right file",
			 cause.message);
}
