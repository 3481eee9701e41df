#include "session/uprobes/scope_files.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"
#include "resolve/moved_code.h"
#include "symbols/elf/elf_file.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	USERS_LOOKED_AT = 4
};

struct search {
	struct scope_files *scope_files;
	const char *image;
	scope_file_vec *found;
	size_t program_count;
	struct mapper mapper;
	bool may_have_copies; /* of code, in the process that is being looked at */
};

/* Were one file listed under two mounts, it would get two probes, and each call count twice. */
static struct scope_file *find_same(const struct scope_files *scope_files, int fd, off_t size)
{
	map_foreach(entry, &scope_files->files) {
		struct scope_file *listed = entry->pointer;

		if (listed->size == size && file_is_same(listed->file.fd, fd))
			return listed;
	}
	return NULL;
}

struct scope_file *scope_files_add(struct scope_files *scope_files, struct code_file *file)
{
	struct stat status = { 0 };

	fstat(file->fd, &status);

	uint64_t identity = file_version_key(&status);
	struct scope_file *listed = map_pointer(&scope_files->files, identity)
					    ?: find_same(scope_files, file->fd, status.st_size);
	if (!listed) {
		listed = map_insert(&scope_files->files, identity)->pointer =
			NEW(struct scope_file);
		*listed = (struct scope_file){ *file, identity, .size = status.st_size };
		*file = (struct code_file){ .fd = -1, .root = -1 };
	}
	return listed;
}

/* "libc" names libc.so.6 and libc-2.31.so, but not libcap.so.2. */
static bool is_named(const char *path, const char *image)
{
	const char *name = text_basename(path);

	if (!image || !strcmp(path, image) || !strcmp(name, image))
		return true;
	/* bcc's users leave the lib out. */
	if (!text_starts_with(name, image) && text_starts_with(name, "lib"))
		name += strlen("lib");
	if (!text_starts_with(name, image))
		return false;
	name += strlen(image);
	return name[0] == '.' || (name[0] == '-' && name[1] >= '0' && name[1] <= '9');
}

static void note_unread(struct scope_files *scope_files, const char *path, const char *cause)
{
	if (!scope_files->unread.message[0])
		error_format(&scope_files->unread, true, "cannot read %s: %s", path, cause);
}

/* Notes why not, if it cannot. */
static int open_path(const struct search *search, const char *path)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);

	if (fd < 0)
		note_unread(search->scope_files, path,
			    errno == EINVAL ? "it is not a regular file"
					    : descriptors_strerror(errno));
	return fd;
}

/* Takes over the descriptors. */
static void add_file(struct search *search, const char *path, int fd, int root, bool is_program)
{
	struct code_file file = { xstrdup(path), fd, root, is_program };
	struct scope_file *listed = fd < 0 ? NULL : scope_files_add(search->scope_files, &file);

	code_file_close(&file);
	vec_foreach(other, search->found)
		if (*other == listed)
			return;
	if (listed)
		vec_insert(search->found,
			   is_program ? search->program_count++ : search->found->count, listed);
}

static void add_opened(struct search *search, const struct mapped_file *file)
{
	struct stat program;
	char link[32];

	snprintf(link, sizeof(link), "/proc/%u/exe", search->mapper.tid);
	if (file->fd < 0)
		note_unread(search->scope_files, file->path, file->problem);
	add_file(search, file->path, descriptor_copy(file->fd), descriptor_copy(file->root),
		 foreign_stat(AT_FDCWD, link, &program) &&
			 file_version_key(&program) == file_version_key(&file->opened_as));
}

static void add_mapped(void *context, const struct code_mapping *mapping)
{
	struct search *search = context;
	char *path = mapping_path(mapping);
	struct map cache = { 0 };

	search->may_have_copies |= moved_code_may_be_in(mapping);
	if (path[0] == '/' && mapping_has_file(mapping) && is_named(path, search->image)) {
		struct mapped_file *file = mapped_file_get(&cache, mapping, &search->mapper);

		add_opened(search, file);
		mapped_file_release(file);
	}
	map_free(&cache);
	free(path);
}

/* A probe in these cannot fire, which is better to be told than that there is no such function. */
static void add_moved(struct search *search, uint32_t pid)
{
	struct map cache = { 0 };
	code_region_vec moved = moved_code_find(&cache, pid, 0);

	vec_foreach(region, &moved)
		if (is_named(region->file->path, search->image))
			add_opened(search, region->file);
	moved_code_free(&moved);
	map_free(&cache);
}

static void add_process(struct search *search, uint32_t pid)
{
	char path[32];

	search->may_have_copies = false;

	bool is_listed = procfs_mappings(pid, add_mapped, search, &search->mapper.tid);
	if (search->may_have_copies)
		add_moved(search, pid);
	if (is_listed || search->scope_files->search.is_whole_system)
		return;
	snprintf(path, sizeof(path), "/proc/%u/maps", pid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno != ENOENT)
		note_unread(search->scope_files, path, descriptors_strerror(errno));
	file_close(&fd);
}

static void add_by_path(struct search *search, const char *path, bool is_program)
{
	char *real = realpath(path, NULL);

	if (real && (is_named(path, search->image) || is_named(real, search->image)))
		add_file(search, real, open_path(search, real), -1, is_program);
	free(real);
}

/* The program's own dynamic linker knows best which libraries it will get. This runs none of them.
 */
static char *list_libraries(char *linker, char *program)
{
	posix_spawn_file_actions_t actions;
	char *text = NULL;
	int output[2];
	pid_t child;

	if (descriptor_noted(pipe2(output, O_CLOEXEC)))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);

	bool started = !posix_spawn(&child, linker, &actions, NULL,
				    (char *[]){ linker, "--list", program, NULL }, environ);
	file_close(&output[1]);
	if (started) {
		text = file_read_rest(output[0], NULL);
		waitpid(child, NULL, 0);
	}
	file_close(&output[0]);
	posix_spawn_file_actions_destroy(&actions);
	return text;
}

/* The file itself, or the interpreter that a script names. */
static char *real_program(const char *path)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);
	char line[256] = "", *rest;

	if (fd >= 0 && read(fd, line, sizeof(line) - 1) > 2 && text_starts_with(line, "#!")) {
		line[strcspn(line, "\n")] = '\0';
		path = strtok_r(line + 2, " \t", &rest) ?: path;
		if (!strcmp(text_basename(path), "env"))
			path = strtok_r(NULL, " \t", &rest) ?: path;
	}
	file_close(&fd);

	char *found = code_files_search_path(path), *real = found ? realpath(found, NULL) : NULL;
	free(found);
	return real;
}

static void add_program(struct search *search, const char *path)
{
	char *program = real_program(path);
	int fd = program ? open_path(search, program) : -1;
	Elf *elf = elf_file_open(fd);
	char *linker = elf ? elf_file_interpreter(elf) : NULL;
	char *listing = linker ? list_libraries(linker, program) : NULL, *rest = listing;

	if (program && elf) {
		add_by_path(search, program, true);
		if (search->image && is_named(path, search->image))
			add_file(search, program, open_path(search, program), -1, true);
	}
	/* Lines read "name => /path (0x...)" or "/path (0x...)". */
	for (char *line; (line = text_next_line(&rest));) {
		char *arrow = strstr(line, " => "), *address = strstr(line, " (0x");

		if (address) {
			*address = '\0';
			add_by_path(search, text_trim(arrow ? arrow + strlen(" => ") : line),
				    false);
		}
	}
	free(listing);
	free(linker);
	elf_end(elf);
	file_close(&fd);
	free(program);
}

static u32_vec users_of_files(const struct scope_files *scope_files)
{
	map_foreach(entry, &scope_files->files) {
		const struct scope_file *file = entry->pointer;
		u32_vec users = code_files_users(file->file.fd, &(u32_vec){ 0 }, USERS_LOOKED_AT);

		if (users.count)
			return users;
	}
	return (u32_vec){ 0 };
}

static void find_files(struct scope_files *scope_files, const char *image, scope_file_vec *found)
{
	const struct file_search *where = &scope_files->search;
	struct search search = { scope_files, image, .found = found };
	u32_vec chosen = !where->is_whole_system ? (u32_vec){ 0 }
			 : image		 ? procfs_processes()
						 : users_of_files(scope_files);

	found->count = 0;
	if (where->program)
		add_program(&search, where->program);
	else
		vec_foreach(pid, where->is_whole_system ? &chosen : &where->pids)
			add_process(&search, *pid);
	vec_free(&chosen);

	/* Not mapped yet, but it may be later. */
	if (image && !found->count) {
		char *path = strchr(image, '/') || !access(image, F_OK)
				     ? xstrdup(image)
				     : code_files_search_path(image);

		if (path && access(path, F_OK))
			note_unread(scope_files, path, strerror(errno));
		else if (path)
			add_by_path(&search, path, true);
		free(path);
	}
}

const scope_file_vec *scope_files_list(struct scope_files *scope_files, const char *image)
{
	scope_file_vec *list = image ? &scope_files->named : &scope_files->all;

	if (image || !list->count)
		find_files(scope_files, image, list);
	return list;
}

void scope_files_search(struct scope_files *scope_files, struct file_search search)
{
	vec_free(&scope_files->all);
	vec_free(&scope_files->named);
	vec_free(&scope_files->search.pids);
	free(scope_files->search.program);
	scope_files->search = search;
	scope_files->unread = (struct error){ 0 };
}

struct object_file *scope_files_open(struct scope_files *scope_files, struct scope_file *listed)
{
	const struct code_file *file = &listed->file;

	if (!listed->has_been_opened)
		listed->examined = object_file_examine(
			file->fd, &(struct debug_search){ file->path, file->root,
							  scope_files->search.symfs });
	if (!listed->has_been_opened && !listed->examined)
		note_unread(scope_files, file->path, "it is not an ELF file");
	listed->has_been_opened = true;
	return listed->examined;
}

void scope_files_free(struct scope_files *scope_files)
{
	map_foreach(entry, &scope_files->files) {
		struct scope_file *listed = entry->pointer;

		object_file_close(listed->examined);
		code_file_close(&listed->file);
	}
	map_free_pointers(&scope_files->files);
	scope_files_search(scope_files, (struct file_search){ 0 });
}
