#include "session/uprobes/static_target.h"

#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"
#include "base/suggest.h"
#include "symbols/elf/static_probes.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

struct search {
	struct scope_files *scope_files;
	const char *wanted; /* a glob, with the prefix */
	probe_target_vec *targets;
	text_list names;  /* of all that it has met */
	text_list images; /* of the programs in which it has met what is wanted */
};

/* Returns the whole name, which lasts as long as the search. */
static const char *meet(struct search *search, const struct static_probe *probe)
{
	char *name = xasprintf(STATIC_PROBE_PREFIX "%s", probe->name);

	vec_foreach(known, &search->names) {
		if (!strcmp(*known, name)) {
			free(name);
			return *known;
		}
	}
	vec_push(&search->names, name);
	return name;
}

static struct probe_target *target_named(probe_target_vec *targets, const char *name)
{
	vec_foreach(target, targets)
		if (!strcmp(target->name, name))
			return target;
	vec_push(targets, { .name = xstrdup(name) });
	return vec_last(targets);
}

static void search_files(struct search *search, const char *image)
{
	const scope_file_vec *files = scope_files_list(search->scope_files, image);

	vec_foreach(listed, files) {
		static_probe_vec probes = static_probes_read((*listed)->file.fd);

		vec_foreach(probe, &probes) {
			const char *name = meet(search, probe);
			struct object_file *file =
				fnmatch(search->wanted, name, 0)
					? NULL
					: scope_files_open(search->scope_files, *listed);

			if (!file || !file->is_native)
				continue;

			struct probe_target *target = target_named(search->targets, name);
			vec_push(&target->entries,
				 { file, probe->address, xstrdup(name),
				   .operands = xstrdup(probe->arguments), probe->semaphore });
		}
		static_probes_free(&probes);
	}
}

static void search_program(struct search *search, const char *link)
{
	int fd = file_open_regular(AT_FDCWD, "%s", link);
	static_probe_vec probes = static_probes_read(fd);
	char path[PATH_MAX] = "";

	vec_foreach(probe, &probes)
		if (!fnmatch(search->wanted, meet(search, probe), 0) && !*path &&
		    readlink(link, path, sizeof(path) - 1) > 0 &&
		    !text_list_has(&search->images, path))
			text_list_add(&search->images, path);
	static_probes_free(&probes);
	file_close(&fd);
}

/* A whole system maps too many libraries to open them all. */
static void search_programs(struct search *search)
{
	u32_vec pids = procfs_processes();
	struct map seen = { 0 };
	struct stat status;
	char link[32];

	vec_foreach(pid, &pids) {
		snprintf(link, sizeof(link), "/proc/%u/exe", *pid);
		if (foreign_stat(AT_FDCWD, link, &status) &&
		    !map_insert(&seen, file_version_key(&status))->value++)
			search_program(search, link);
	}
	map_free(&seen);
	vec_free(&pids);
	vec_foreach(image, &search->images)
		search_files(search, *image);
	text_list_free(&search->images);
}

static void search_scope(struct search *search, const char *image)
{
	if (!image && search->scope_files->search.is_whole_system)
		search_programs(search);
	else
		search_files(search, image);
}

static bool refuse_unknown(const struct search *search, const char *image, struct error *error)
{
	const char *where =
		image
			?: search->scope_files->search.is_whole_system
			   ? "any running program (for a library's, write IMAGE: before it)"
			   : "the program or its libraries";
	const char *own = strrchr(search->wanted, ':');
	struct suggestions near = { .wanted = search->wanted };

	if (search->scope_files->unread.message[0])
		return error_reject(error, "cannot find '%s': %s", search->wanted,
				    search->scope_files->unread.message);
	if (!search->names.count)
		return error_reject(error, "there is no static probe at all in %s", where);
	vec_foreach(name, &search->names) {
		if (text_ends_with(*name, own))
			return error_reject(error, "no static probe '%s' in %s; did you mean %s?",
					    search->wanted, where, *name);
		suggest_consider(&near, *name);
	}
	if (near.count)
		return error_reject(error, "no static probe '%s' in %s%s", search->wanted, where,
				    suggest_phrase(&near));
	return error_reject(error, "no static probe '%s' in %s; there are %zu others, such as %s",
			    search->wanted, where, search->names.count, search->names.items[0]);
}

bool static_targets_find(probe_target_vec *targets, struct scope_files *scope_files,
			 const struct probe_spec *spec, struct error *error)
{
	struct search search = { scope_files, spec->function, .targets = targets };

	search_scope(&search, spec->image);

	bool is_found = targets->count || refuse_unknown(&search, spec->image, error);
	text_list_free(&search.names);
	return is_found &&
	       (targets->count <= MOST_GLOB_MATCHES ||
		error_reject(error, "'%s' matches more than %d static probes; narrow it",
			     spec->function, MOST_GLOB_MATCHES));
}

text_list static_targets_list(struct scope_files *scope_files)
{
	struct search search = { scope_files, "", .targets = &(probe_target_vec){ 0 } };

	search_scope(&search, NULL);
	return search.names;
}
