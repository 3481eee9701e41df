#include "session/frame_readers.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "bpf/shared_python.h"
#include "bpf_host/bpf_refusal.h"
#include "session/code_files.h"
#include "session/scope_watch.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

/* The rest are found by their first stacks. */
enum {
	MOST_SEARCHED = 5000,
	MOST_FOUND = 256,
	LONGEST_FIRST_LINE = 256,
};

static bool watch(void *owner, uint64_t key, const void *program, struct error *error)
{
	struct frame_readers *readers = owner;
	const struct roster *roster = &readers->session->watch->roster;

	if (!bpf_loader_check("the BPF programs that read them", error))
		return false;
	if (!roster->filter)
		return error_set(error, "%s", roster->filter_problem.message);
	if (!python_maps_open(&readers->python, error))
		return false;
	readers->are_needed = true;
	python_maps_expect_program(&readers->python);
	if (bpf_map_set(readers->python.programs, &key, program, BPF_ANY))
		return true;
	if (errno == E2BIG)
		return error_set(error, "more than %d Python programs are running",
				 PYTHON_MAX_PROGRAMS);
	return error_set(error, "cannot describe the program to BPF: %s", strerror(errno));
}

static void forget(void *owner, uint64_t key)
{
	const struct frame_readers *readers = owner;

	bpf_map_delete_elem(readers->python.programs, &key);
}

static void collect(void *owner, python_code_handler *handle, void *context)
{
	struct frame_readers *readers = owner;

	python_maps_collect(&readers->python, handle, context);
}

struct frame_reader_ops frame_readers_ops(struct frame_readers *readers)
{
	return readers->session->config->skips_runtimes
		       ? (struct frame_reader_ops){ 0 }
		       : (struct frame_reader_ops){ readers, watch, forget, collect };
}

/* It may be a runtime, or a script that names one on its first line. Returns as runtimes_expect().
 */
static bool expect_command(struct runtimes *runtimes, const char *path)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);
	char line[LONGEST_FIRST_LINE] = "";
	text_list words = { 0 };
	struct stat status;
	bool needs_reader = runtimes_expect(runtimes, path);

	if (fd >= 0 && foreign_stat(fd, "", &status) &&
	    foreign_read(fd, line, MIN((size_t)status.st_size, sizeof(line) - 1), 0) &&
	    text_starts_with(line, "#!")) {
		line[strcspn(line, "\n")] = '\0';
		text_list_split(&words, line + strlen("#!"), " \t");
	}
	vec_foreach(word, &words) {
		char *program = runtimes_are_likely(*word) ? code_files_search_path(*word) : NULL;

		needs_reader |= program && runtimes_expect(runtimes, program);
		free(program);
	}
	text_list_free(&words);
	foreign_close(&fd);
	return needs_reader;
}

static void search(void *data)
{
	u32_vec *found = data, pids = procfs_processes();

	for (size_t i = 0; i < MIN(pids.count, MOST_SEARCHED) && found->count < MOST_FOUND; i++) {
		char link[32], program[PATH_MAX];

		snprintf(link, sizeof(link), "/proc/%u/exe", pids.items[i]);
		program[MAX(readlink(link, program, sizeof(program) - 1), 0)] = '\0';
		if (runtimes_are_likely(program))
			vec_push(found, pids.items[i]);
	}
	vec_free(&pids);
}

static void meet_processes(void *owner, void *data)
{
	struct session *session = owner;
	u32_vec *found = data;

	vec_foreach(pid, found)
		if (!session->is_stopping && scope_watch_covers(session->watch, *pid))
			process_table_get(&session->resolver.processes, *pid);
	vec_free(found);
}

/* The members of any other scope are looked at in any case. */
void frame_readers_look_ahead(struct frame_readers *readers)
{
	struct session *session = readers->session;
	const struct scope *scope = &session->watch->scope;

	if (session->config->skips_runtimes || !session->watch->roster.filter)
		return;
	if (scope->kind == SCOPE_COMMAND)
		readers->are_needed |=
			expect_command(&session->resolver.processes.runtimes, scope->name);
	if (scope->kind == SCOPE_SYSTEM)
		jobs_submit(&session->jobs, &runtime_queue,
			    (struct job_plan){ NEW(u32_vec), search, session,
					       .finish = meet_processes });
}

void frame_readers_free(struct frame_readers *readers)
{
	python_maps_close(&readers->python);
}
