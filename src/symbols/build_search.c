#include "symbols/build_search.h"

#include "base/clock.h"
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

/* Frees the paths. */
static void try_paths(struct build_search *search, text_list *paths)
{
	vec_foreach(path, paths)
		if (!search->file)
			build_search_try(search, file_open_regular(AT_FDCWD, "%s", *path), *path);
	text_list_free(paths);
}

static void try_symfs(struct build_search *search, const char *id)
{
	text_list paths = { 0 };

	vec_push(&paths, xasprintf("%s%s", search->symfs, search->path));
	vec_push(&paths, xasprintf("%s/%s", search->symfs, search->name));
	if (id)
		vec_push(&paths,
			 xasprintf("%s/.build-id/%.2s/%s.debug", search->symfs, id, id + 2));
	try_paths(search, &paths);
}

/* Returns why a file at the very path may be another one; or NULL. */
static const char *find_doubt(const struct file_origin *origin, int fd, bool is_vdso)
{
	struct stat status;

	if (fstat(fd, &status))
		return NULL;
	if (!origin->is_this_machine && (is_vdso || status.st_ino != origin->inode))
		return "may be another build here than on the machine that was profiled";
	return !is_vdso && timespec_ns(status.st_mtim) > origin->used_by
		       ? "has been changed since it was profiled"
		       : NULL;
}

static void try_own_path(struct build_search *search)
{
	bool is_vdso = !strcmp(search->path, VDSO_PATH);
	int fd = is_vdso		? object_file_copy_vdso()
		 : *search->path == '[' ? -1
					: file_open_regular(AT_FDCWD, "%s", search->path);
	const char *doubt = search->origin && !*search->build_id
				    ? find_doubt(search->origin, fd, is_vdso)
				    : NULL;

	if (doubt) {
		error_format(&search->error, false,
			     "%s %s, and the profile has no build id to tell by", search->path,
			     doubt);
		file_close(&fd);
	}
	build_search_try(search, fd, search->path);
}

static void try_caches(struct build_search *search, const char *id)
{
	text_list paths = { 0 };

	vec_push(&paths, xasprintf("/usr/lib/.build-id/%.2s/%s", id, id + 2));
	vec_push(&paths, xasprintf("/usr/lib/debug/.build-id/%.2s/%s", id, id + 2));
	debug_places_add_cached(&paths, search->symfs, id, "");
	debug_places_add_cached(&paths, search->symfs, id,
				strcmp(search->path, VDSO_PATH) != 0 ? "/elf" : "/vdso");
	if (getenv("HOME"))
		vec_push(&paths, xasprintf("%s/.cache/debuginfod_client/%s/executable",
					   getenv("HOME"), id));
	try_paths(search, &paths);
}

bool build_search_run(struct build_search *search)
{
	const char *id = search->build_id;
	bool has_id = strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
	struct error cause;

	if (search->symfs)
		try_symfs(search, has_id ? id : NULL);
	if (!search->file)
		try_own_path(search);
	if (!search->file && has_id)
		try_caches(search, id);
	cause = search->error;
	if (!cause.message[0])
		error_format(&cause, false, "%s%s%s is not on this machine%s%s", search->path,
			     *search->build_id ? " with build id " : "", search->build_id,
			     search->symfs ? ", nor in " : "", search->symfs ?: "");
	return search->file ||
	       error_set(&search->error, "%s; give --symfs a folder that has the right file",
			 cause.message);
}
