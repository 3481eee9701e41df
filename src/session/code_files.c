#include "session/code_files.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "symbols/elf/elf_file.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct search {
	const char *image;
	code_file_vec files;
	struct map seen;
	struct mapper mapper;
};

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

/* Takes over the descriptors. */
static void add_file(struct search *search, const char *path, int fd, int root, bool is_program)
{
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) &&
	    !map_insert(&search->seen, hash_mix(status.st_dev, status.st_ino))->value++) {
		vec_push(&search->files, { xstrdup(path), fd, root, is_program });
		return;
	}
	file_close(&fd);
	file_close(&root);
}

static void add_mapped(void *context, const struct code_mapping *mapping)
{
	struct search *search = context;
	char *path = mapping_path(mapping), link[32];
	struct map cache = { 0 };
	struct stat program;

	snprintf(link, sizeof(link), "/proc/%u/exe", search->mapper.tid);
	if (path[0] == '/' && mapping_has_file(mapping) && is_named(path, search->image)) {
		struct mapped_file *file = mapped_file_get(&cache, mapping, &search->mapper);

		add_file(search, path, file->fd, file->root,
			 foreign_stat(AT_FDCWD, link, &program) &&
				 program.st_ino == mapping->inode);
		file->fd = file->root = -1;
		mapped_file_release(file);
	}
	map_free(&cache);
	free(path);
}

static void add_by_path(struct search *search, const char *path, bool is_program)
{
	char *real = realpath(path, NULL);

	if (real && (is_named(path, search->image) || is_named(real, search->image)))
		add_file(search, real, file_open_regular(AT_FDCWD, "%s", real), -1, is_program);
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

	if (pipe2(output, O_CLOEXEC))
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
	int fd = program ? file_open_regular(AT_FDCWD, "%s", program) : -1;
	Elf *elf = elf_file_open(fd);
	char *linker = elf ? elf_file_interpreter(elf) : NULL;
	char *listing = linker ? list_libraries(linker, program) : NULL, *rest = listing;

	if (program && elf) {
		add_by_path(search, program, true);
		if (search->image && is_named(path, search->image))
			add_file(search, program, file_open_regular(AT_FDCWD, "%s", program), -1,
				 true);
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

code_file_vec code_files_find(const u32_vec *pids, const char *program, const char *image)
{
	struct search search = { .image = image };

	if (program)
		add_program(&search, program);
	for (size_t i = 0; !program && i < pids->count; i++)
		procfs_mappings(pids->items[i], add_mapped, &search, &search.mapper.tid);

	/* Not mapped yet, but it may be later. */
	if (image && !search.files.count) {
		char *path = strchr(image, '/') || !access(image, F_OK)
				     ? xstrdup(image)
				     : code_files_search_path(image);

		if (path)
			add_by_path(&search, path, true);
		free(path);
	}
	map_free(&search.seen);
	return search.files;
}

struct code_file code_file_of(const struct mapped_file *file)
{
	return (struct code_file){ xstrdup(file->path), fcntl(file->fd, F_DUPFD_CLOEXEC, 0),
				   .root = fcntl(file->root, F_DUPFD_CLOEXEC, 0) };
}

void code_file_close(struct code_file *file)
{
	text_replace(&file->path, NULL);
	foreign_close(&file->fd);
	file_close(&file->root);
}

void code_files_free(code_file_vec *files)
{
	vec_foreach(file, files)
		code_file_close(file);
	vec_free(files);
}

struct inode_search {
	uint64_t inode;
	bool is_found;
};

/* Under overlayfs the device differs between containers that share a file. */
static void compare_inode(void *context, const struct code_mapping *mapping)
{
	struct inode_search *search = context;

	search->is_found |= mapping->inode == search->inode;
}

u32_vec code_files_users(int fd, const u32_vec *ignored, size_t most)
{
	u32_vec everyone = procfs_processes(), users = { 0 };
	struct stat status = { 0 };
	uint32_t reader;

	foreign_stat(fd, "", &status);
	vec_foreach(pid, &everyone) {
		struct inode_search search = { .inode = status.st_ino };

		if (users.count < most && !u32_vec_has(ignored, *pid))
			procfs_mappings(*pid, compare_inode, &search, &reader);
		if (search.is_found)
			vec_push(&users, *pid);
	}
	vec_free(&everyone);
	return users;
}

static bool is_runnable(const char *path)
{
	struct stat status;

	if (access(path, X_OK) || stat(path, &status))
		return false;
	errno = EISDIR;
	return !S_ISDIR(status.st_mode);
}

char *code_files_search_path(const char *command)
{
	if (strchr(command, '/'))
		return is_runnable(command) ? xstrdup(command) : NULL;

	char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin"), *rest = folders,
	     *path = NULL;
	for (const char *folder; !path && (folder = strsep(&rest, ":"));) {
		path = xasprintf("%s/%s", *folder ? folder : ".", command);
		if (!is_runnable(path))
			text_replace(&path, NULL);
	}
	free(folders);
	errno = ENOENT;
	return path;
}
