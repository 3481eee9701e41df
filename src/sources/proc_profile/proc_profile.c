#include "sources/proc_profile/proc_profile.h"

#include "base/clock.h"
#include "base/file.h"
#include "session/scope_watch.h"
#include "symbols/elf/elf_file.h"

#include <errno.h>
#include <unistd.h>

static const struct job_queue reading_queue = { .thread_name = "files" };

struct profile_reader {
	struct session *session;
	struct kernel_map map;
	struct proc_profile_decoder *source;
	struct proc_profile_file last;
	bool is_alone, is_reading, has_ended;
};

struct read_job {
	const struct kernel_map *map;
	struct proc_profile_file profile;
	struct error error;
	bool was_read;
};

static int in_order_of_nm(const void *left, const void *right)
{
	const struct map_symbol *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: strcmp(a->name, b->name);
}

static void add_symbols(struct kernel_map *map, Elf *elf, const struct elf_section *table)
{
	Elf_Data *data = elf_getdata(table->handle, NULL);
	GElf_Ehdr header;
	GElf_Shdr home;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getehdr(elf, &header) && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, table->header.sh_link, symbol.st_name);
		bool is_thumb =
			header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;

		if (!name || !*name || symbol_is_mapping_mark(name) || !symbol.st_shndx ||
		    symbol.st_shndx >= SHN_LORESERVE ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home))
			continue;
		kernel_map_add(map, symbol.st_value & ~(uint64_t)is_thumb,
			       home.sh_flags & SHF_EXECINSTR ? 'T' : 'D', name);
	}
	vec_sort(&map->symbols, in_order_of_nm);
}

static bool read_vmlinux(struct kernel_map *map, const char *path, struct error *error)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);
	struct elf_section table;

	if (fd < 0)
		return error_set(error, "cannot open %s: %s", path, strerror(errno));

	Elf *elf = elf_file_open(fd);
	bool has_symbols = elf_file_find_section(elf, ".symtab", &table);
	char *build_id = elf ? elf_file_build_id(elf) : NULL;

	map->path = path;
	map->build_id = build_id ? arena_text(&map->arena, build_id) : NULL;
	if (has_symbols)
		add_symbols(map, elf, &table);
	else
		error_format(error, false,
			     elf ? "%s has no symbols; use the one from the kernel's debug package"
				 : "%s is not an ELF file; --vmlinux needs the uncompressed "
				   "kernel, not vmlinuz",
			     path);
	free(build_id);
	elf_end(elf);
	file_close(&fd);
	return has_symbols && kernel_map_finish(map, error);
}

bool proc_profile_load_map(struct kernel_map *map, const struct kernel_symbol_files *files,
			   bool is_running, struct error *error)
{
	if (!files->map && !files->vmlinux && !is_running)
		return error_set(error,
				 "a copy of /proc/profile has no names in it; give --map the "
				 "System.map or /proc/kallsyms of its kernel, or give --vmlinux");

	char *running = is_running ? kernel_build_id() : NULL;
	bool loaded = files->vmlinux && !files->map
			      ? read_vmlinux(map, files->vmlinux, error)
			      : kernel_map_read(map, files->map ?: "/proc/kallsyms", error);
	if (loaded && running && map->build_id && strcmp(running, map->build_id) != 0)
		loaded =
			error_set(error, "%s is not the running kernel: its build id is %s, not %s",
				  map->path, map->build_id, running);
	if (running)
		map->build_id = arena_text(&map->arena, running);
	free(running);
	return loaded;
}

bool proc_profile_reset_kernel(struct error *error)
{
	int fd = open(PROC_PROFILE_PATH, O_WRONLY | O_CLOEXEC);
	/* One byte: four would be taken as a multiplier for the timer. */
	bool was_reset = fd >= 0 && file_write_all(fd, "", 1);

	file_close(&fd);
	return was_reset || error_set(error, "cannot reset " PROC_PROFILE_PATH ": %s%s",
				      strerror(errno), errno == EACCES ? "; that needs root" : "");
}

static void read_counters(void *data)
{
	struct read_job *job = data;
	struct input input;

	if (!input_open(&input, PROC_PROFILE_PATH, &job->error))
		return;
	job->was_read = proc_profile_file_read(&job->profile, &input, job->map, &job->error);
	input_close(&input);
}

static void adopt_counters(void *owner, void *data)
{
	struct profile_reader *reader = owner;
	struct read_job *job = data;
	uint64_t now = session_now(reader->session);

	reader->is_reading = false;
	if (reader->has_ended || !job->was_read) {
		if (!reader->has_ended)
			session_say(reader->session, MESSAGE_PROBLEM, "%s", job->error.message);
		reader->has_ended = true;
		vec_free(&job->profile.buckets);
		return;
	}
	proc_profile_decoder_emit(reader->source, now, &reader->last, &job->profile);
	vec_free(&reader->last.buckets);
	reader->last = job->profile;
	if (reader->is_alone)
		emit(&reader->session->emitter, (struct event){ EVENT_TICK, .time = now });
}

/* The ticks so far are dated long enough ago to be out of the sliding window. */
static void count_the_past(struct profile_reader *reader)
{
	struct session *session = reader->session;

	session->emitter.origin = clock_now() - (WINDOW_SECONDS + 1) * SECOND;
	session_status(session, (struct status){ SOURCE_SCOPE, STATE_RUNNING, STATUS_IMPORTED,
						 .summary = PROC_PROFILE_PATH });
	proc_profile_decoder_emit(reader->source, 1, NULL, &reader->last);
	emit(&session->emitter, (struct event){ EVENT_TICK, .time = session_now(session) });
}

static void destroy(void *self)
{
	struct profile_reader *reader = self;

	proc_profile_decoder_destroy(reader->source);
	kernel_map_free(&reader->map);
	vec_free(&reader->last.buckets);
	free(reader);
}

static struct profile_reader *open_profile(struct session *session, bool is_alone,
					   struct error *error)
{
	struct profile_reader *reader = NEW(struct profile_reader);
	struct read_job first = { .map = &reader->map };

	*reader = (struct profile_reader){ session, .is_alone = is_alone };
	if (proc_profile_load_map(&reader->map, &session->config->paths.kernel_files, true,
				  &first.error))
		read_counters(&first);
	if (!first.was_read) {
		*error = first.error;
		destroy(reader);
		return NULL;
	}
	if (first.error.message[0])
		session_say(session, MESSAGE_PROBLEM, "%s", first.error.message);
	reader->last = first.profile;
	reader->source = proc_profile_decoder_create(&session->emitter, &reader->map);
	session_status(session, proc_profile_decoder_status(reader->source, &reader->last));
	if (is_alone)
		count_the_past(reader);
	/* There is a stack for each bucket, and no more. */
	session->pins_ids = true;
	return reader;
}

/* Ticks are not told apart by process or CPU, so they can stand in only for the whole system. */
static void *create(struct session *session)
{
	const struct session_config *config = session->config;
	struct error error;

	if (session->watch->is_supported || !config->rate || config->event ||
	    session->watch->scope.kind != SCOPE_SYSTEM || config->cpus.count ||
	    access(PROC_PROFILE_PATH, F_OK))
		return NULL;

	struct profile_reader *reader = open_profile(session, false, &error);
	session_say(
		session, reader ? MESSAGE_INFO : MESSAGE_PROBLEM, "%s",
		reader ? "there are no perf events, so these are the ticks of " PROC_PROFILE_PATH
			 ": kernel code only, and no callers"
		       : error.message);
	return reader;
}

static void *create_alone(struct session *session)
{
	return open_profile(session, true, &session->rejection);
}

/* Only starts to read them, so they come a moment later. */
static void flush(void *self, UNUSED uint64_t time)
{
	struct profile_reader *reader = self;
	struct read_job job = { .map = &reader->map };

	if (reader->is_reading || reader->has_ended)
		return;
	reader->is_reading = true;
	jobs_submit(&reader->session->jobs, &reading_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), read_counters, reader,
				       .finish = adopt_counters });
}

static void reset_alone(void *self)
{
	struct session *session = ((struct profile_reader *)self)->session;
	struct error error;

	if (proc_profile_reset_kernel(&error))
		profile_reset(session->profile, session->profile->counts.now);
	else
		session_refuse(session, &error);
}

static void stop(void *self)
{
	struct profile_reader *reader = self;
	struct read_job last = { .map = &reader->map };

	read_counters(&last);
	adopt_counters(reader, &last);
	reader->has_ended = true;
}

const struct source_ops proc_profile_source = {
	.create = create,
	.flush = flush,
	.stop = stop,
	.destroy = destroy,
};

const struct source_ops proc_profile_alone = {
	.create = create_alone,
	.flush = flush,
	.reset = reset_alone,
	.destroy = destroy,
};
