#include "symbols/elf/debug_places.h"

#include "base/descriptors.h"
#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static bool try_path(int root, const char *prefix, const char *path, struct debug_taker taker,
		     struct error *miss)
{
	int fd = file_open_regular(root, "%s%s", prefix, path);
	struct error why_not = { 0 };
	bool is_taken = false;

	if (fd >= 0)
		is_taken = taker.take(taker.owner, fd, &why_not);
	else if (errno == EINVAL)
		error_format(&why_not, false, "is not a regular file");
	else if (errno != ENOENT && errno != ENOTDIR)
		error_format(&why_not, false, "cannot be opened: %s", descriptors_strerror(errno));
	file_close(&fd);
	if (!is_taken && why_not.message[0] && !miss->message[0])
		error_format(miss, false, "%s%s %s", prefix, path, why_not.message);
	return is_taken;
}

static bool try_paths(int root, const char *prefix, const text_list *paths,
		      struct debug_taker taker, struct error *miss)
{
	vec_foreach(path, paths)
		if (try_path(root, prefix, *path, taker, miss))
			return true;
	return false;
}

static void add_once(text_list *paths, char *path)
{
	if (text_list_has(paths, path))
		free(path);
	else
		vec_push(paths, path);
}

/* --symfs is a copy of the root file system or of the debug directory, or a folder of files. */
static void add_paths_for_symfs(text_list *paths)
{
	for (size_t i = 0, count = paths->count; i < count; i++) {
		const char *path = paths->items[i];

		if (text_starts_with(path, DEBUG_DIRECTORY "/"))
			add_once(paths, xstrdup(path + strlen(DEBUG_DIRECTORY)));
		add_once(paths, xasprintf("/%s", text_basename(path)));
	}
}

bool debug_places_try(text_list *paths, const struct debug_search *search, struct debug_taker taker,
		      struct error *miss)
{
	bool is_taken = (search->root >= 0 && try_paths(search->root, "", paths, taker, miss)) ||
			try_paths(AT_FDCWD, "", paths, taker, miss);

	if (!is_taken && search->symfs) {
		add_paths_for_symfs(paths);
		is_taken = try_paths(AT_FDCWD, search->symfs, paths, taker, miss);
	}
	text_list_free(paths);
	return is_taken;
}

void debug_places_add(text_list *paths, const char *beside, const char *name)
{
	while (text_starts_with(name, "./"))
		name += 1 + strspn(name + 1, "/");
	if (*name == '/')
		add_once(paths, xstrdup(name));
	else if (*beside == '/')
		add_once(paths,
			 xasprintf("%.*s%s", (int)(text_basename(beside) - beside), beside, name));
}

char *debug_places_path_of(int fd)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, sizeof(path));
	return length > 0 ? xstrndup(path, (size_t)length) : xstrdup("");
}

void debug_places_add_cached(text_list *paths, const char *symfs, const char *build_id,
			     const char *part)
{
	const char *const caches[][2] = { { symfs, "" },
					  { symfs, "/.debug" },
					  { getenv("PERF_BUILDID_DIR"), "" },
					  { getenv("HOME"), "/.debug" } };

	if (strlen(build_id) <= 2 || build_id[strspn(build_id, "0123456789abcdef")])
		return;
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		if (caches[i][0])
			add_once(paths, xasprintf("%s%s/.build-id/%.2s/%s%s", caches[i][0],
						  caches[i][1], build_id, build_id + 2, part));
}
