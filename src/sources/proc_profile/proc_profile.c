#include "sources/proc_profile/proc_profile.h"

#include "base/clock.h"
#include "base/file.h"
#include "symbols/elf/elf_file.h"

#include <errno.h>

struct ticks {
	struct core *core;
	struct kernel_map map;
	struct proc_profile_decoder *source;
	struct proc_profile_file last;
	bool is_alone, is_reading, has_ended;
};

struct read_job {
	struct core_job job;
	struct ticks *ticks;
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

bool ticks_load_map(struct kernel_map *map, const struct kernel_symbol_files *files,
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

bool ticks_reset_kernel(struct error *error)
{
	int fd = open(PROC_PROFILE_PATH, O_WRONLY | O_CLOEXEC);
	/* One byte: four would be taken as a multiplier for the timer. */
	bool was_reset = fd >= 0 && file_write_all(fd, "", 1);

	file_close(&fd);
	return was_reset || error_set(error, "cannot reset " PROC_PROFILE_PATH ": %s%s",
				      strerror(errno), errno == EACCES ? "; that needs root" : "");
}

static void read_counters(void *argument)
{
	struct read_job *job = argument;
	struct input input;

	if (!input_open(&input, PROC_PROFILE_PATH, &job->error))
		return;
	job->was_read =
		proc_profile_file_read(&job->profile, &input, &job->ticks->map, &job->error);
	input_close(&input);
}

static void adopt_counters(void *argument)
{
	struct read_job *job = argument;
	struct ticks *ticks = job->ticks;
	uint64_t now = core_now(ticks->core);

	ticks->is_reading = false;
	if (ticks->has_ended || !job->was_read) {
		if (!ticks->has_ended)
			core_say(ticks->core, MESSAGE_PROBLEM, "%s", job->error.message);
		ticks->has_ended = true;
		vec_free(&job->profile.buckets);
		return;
	}
	proc_profile_decoder_emit(ticks->source, now, &ticks->last, &job->profile);
	vec_free(&ticks->last.buckets);
	ticks->last = job->profile;
	if (ticks->is_alone)
		emit(&ticks->core->emitter, (struct event){ EVENT_TICK, .time = now });
}

/* The ticks so far are dated long enough ago to be out of the sliding window. */
static void count_the_past(struct ticks *ticks)
{
	struct core *core = ticks->core;

	core->emitter.origin = clock_now() - (WINDOW_SECONDS + 1) * SECOND;
	core_status(core, (struct status){ SOURCE_SCOPE, STATE_RUNNING, STATUS_IMPORTED,
					   .summary = PROC_PROFILE_PATH });
	proc_profile_decoder_emit(ticks->source, 1, NULL, &ticks->last);
	emit(&core->emitter, (struct event){ EVENT_TICK, .time = core_now(core) });
}

struct ticks *ticks_open(struct core *core, bool is_alone, struct error *error)
{
	struct ticks *ticks = NEW(struct ticks);
	struct read_job first = { .ticks = ticks };

	*ticks = (struct ticks){ core, .is_alone = is_alone };
	if (ticks_load_map(&ticks->map, &core->config->paths.kernel_files, true, &first.error))
		read_counters(&first);
	if (!first.was_read) {
		*error = first.error;
		ticks_destroy(ticks);
		return NULL;
	}
	if (first.error.message[0])
		core_say(core, MESSAGE_PROBLEM, "%s", first.error.message);
	ticks->last = first.profile;
	ticks->source = proc_profile_decoder_create(&core->emitter, &ticks->map);
	core_status(core, proc_profile_decoder_status(ticks->source, &ticks->last));
	if (is_alone)
		count_the_past(ticks);
	return ticks;
}

void ticks_update(struct ticks *ticks)
{
	if (ticks->is_reading || ticks->has_ended)
		return;

	struct read_job *job = NEW(struct read_job);
	job->ticks = ticks;
	ticks->is_reading = true;
	core_submit(ticks->core, WORKER_FILES, job, read_counters, adopt_counters);
}

void ticks_stop(struct ticks *ticks)
{
	struct read_job last = { .ticks = ticks };

	read_counters(&last);
	adopt_counters(&last);
	ticks->has_ended = true;
}

void ticks_destroy(struct ticks *ticks)
{
	if (!ticks)
		return;
	proc_profile_decoder_destroy(ticks->source);
	kernel_map_free(&ticks->map);
	vec_free(&ticks->last.buckets);
	free(ticks);
}
