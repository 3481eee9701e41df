#include "resolve/file_names.h"

#include "base/descriptors.h"
#include "base/foreign_file.h"
#include "resolve/kernel_names.h"
#include "symbols/build_search.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define PYTHON_LOOP_NOTE                                                                           \
	"it runs Python functions, which take its place in the stacks for which functop could "    \
	"read them"

const struct job_queue loader_queue = { "loader", PATIENCE_WITH_A_FILE, READING_SYMBOLS };
/* Apart, since stacks wait for the next file's unwind table and not for this one's names. */
static const struct job_queue symbols_queue = { "symbols", PATIENCE_WITH_A_FILE, READING_SYMBOLS };
static const struct job_queue download_queue = { "download", PATIENCE_WITH_THE_KERNEL,
						 READING_SYMBOLS };

struct open_job {
	const struct resolve_context *context;
	struct mapped_file *mapped; /* only what never changes is read */
	bool is_past_limit;
	struct file_origin origin; /* of a recorded one */
	struct object_file *object;
	struct error problem;
};

struct symbols_job {
	const atomic_bool *is_abandoned;
	struct download_progress *progress;
	struct sampled_file *file;
	struct error error;
};

static bool is_packaged(const struct sampled_file *file)
{
	static const char *const folders[] = { "/usr/bin/", "/usr/sbin/", "/usr/lib",
					       "/bin/",	    "/sbin/",	  "/lib" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (text_starts_with(file->path, folders[i]))
			return file->object->build_id;
	return false;
}

/* Why there is no name, and what to type to get one on this distribution. */
static char *stripped_advice(const struct resolve_context *context, const struct sampled_file *file)
{
	const char *id = file->object->build_id;
	const char *or_download = id && !debuginfod_is_wanted() ? ", or set DEBUGINFOD_URLS" : "";

	if (!file->names->has_symbols)
		return xstrdup("its symbols had not been read when functop was told to stop");
	if (file->names->has_all_symbols)
		return xstrdup("no symbol covers this code; it may be generated, or stripped "
			       "before linking");
	if (file->is_downloading)
		return xstrdup("stripped; its symbols are being downloaded");
	if (file->object->is_vdso)
		return xstrdup("the vDSO's inner functions have no symbols; they come with the "
			       "kernel's debug package");
	if (context->recorded || !is_packaged(file))
		return xasprintf("stripped; give --symfs a folder with its debug file or an "
				 "unstripped copy%s",
				 or_download);
	if (file->object->is_foreign)
		return xasprintf("stripped; install its debug symbols in its container or here%s",
				 or_download);
	if (!access("/etc/debian_version", F_OK))
		return xasprintf(
			"stripped; install the package that `find-dbgsym-packages %s` names%s",
			file->path, or_download);
	if (!access("/etc/redhat-release", F_OK))
		return xasprintf("stripped; run `dnf --enablerepo='*debug*' install "
				 "/usr/lib/debug/.build-id/%.2s/%s.debug`%s",
				 id, id + 2, or_download);
	return xasprintf("stripped; install its debug symbols%s", or_download);
}

static uint32_t define_function(const struct resolve_context *context,
				const struct sampled_file *file, const struct symbol *symbol,
				uint64_t address)
{
	struct function function = { .image_id = file->image, .flags = FUNCTION_UNNAMED };
	char *name = NULL, *note = NULL;

	if (!file->object) {
		function.name = "[unknown]";
		function.note = file->problem;
	} else if (!file->names) {
		function.name = "[loading]";
		function.note = "its symbols are being read";
	} else if (symbol) {
		function.flags = 0;
		function.address = symbol->start;
		function.name = name = demangle(symbol_name(&file->names->symbols, symbol));
		function.note = !strcmp(name, PYTHON_LOOP_NAME)
					? file->loop_note ?: PYTHON_LOOP_NOTE
					: NULL;
	} else {
		function.address = address;
		function.name = name =
			xasprintf("%s+0x%" PRIx64, text_basename(file->path), function.address);
		function.note = note = stripped_advice(context, file);
	}

	uint32_t id = emit_function(context->emitter, function);
	free(name);
	free(note);
	return id;
}

/* A function has many addresses, and its name can take microseconds to demangle. */
static uint32_t function_at(const struct resolve_context *context, struct sampled_file *file,
			    uint64_t address)
{
	const struct symbol *symbol =
		file->names ? symbol_table_find(&file->names->symbols, address) : NULL;
	/* Its unwind entry still says where the function starts. */
	const struct unwind_range *range =
		file->names && !symbol ? unwind_table_find_range(&file->object->unwind, address)
				       : NULL;

	if (!symbol && !range)
		return define_function(context, file, NULL, address);

	uint64_t start = symbol ? symbol->start : range->start;
	struct map_entry *known = map_insert(symbol ? &file->functions : &file->nameless, start);
	if (!known->value)
		known->value = define_function(context, file, symbol, start);
	return (uint32_t)known->value;
}

static uint32_t add_location(struct file_names *names, struct sampled_file *file, uint64_t address)
{
	struct code_site site = { 0, file->image, function_at(names->context, file, address),
				  address };

	inlines_name_site(names->context, &file->inlines, &site);
	vec_push(&file->sites, site);
	map_insert(&file->locations, address)->value = site.location;
	return site.location;
}

uint32_t file_names_location(struct file_names *names, struct sampled_file *file, uint64_t address)
{
	return (uint32_t)map_value(&file->locations, address) ?: add_location(names, file, address);
}

static void read_symbols(void *argument)
{
	const struct symbols_job *job = argument;

	if (!*job->is_abandoned)
		object_file_read_symbols(job->file->object);
}

static void download_symbols(void *argument)
{
	struct symbols_job *job = argument;

	object_file_download(job->file->object, job->progress, &job->error);
}

static void adopt_symbols(const struct resolve_context *context, struct sampled_file *file)
{
	static const struct object_file unread;
	struct object_file *best = object_file_best_names(file->object);

	file->names = best->has_symbols ? best : &unread;
	if (!file->inlines.file && best->has_dwarf)
		file->inlines.file = best;
	map_free(&file->functions);
	map_free(&file->nameless);
	vec_foreach(site, &file->sites) {
		site->function = function_at(context, file, site->address);
		inlines_name_site(context, &file->inlines, site);
	}
}

void file_names_explain_loop(const struct resolve_context *context, struct sampled_file *file,
			     const char *note)
{
	text_replace(&file->loop_note, note);
	if (file->names)
		adopt_symbols(context, file);
}

static struct symbols_job *symbols_job_create(struct file_names *names, struct sampled_file *file)
{
	const struct symbols_job job = { &names->context->jobs->are_abandoned, &names->progress,
					 .file = file };

	return xmemdup(&job, sizeof(job));
}

static void finish_download(void *owner, void *argument)
{
	struct symbols_job *job = argument;
	struct file_names *names = owner;

	job->file->is_downloading = false;
	adopt_symbols(names->context, job->file);
	if (job->error.message[0] && !names->download_failed)
		emit_message(names->context->emitter, MESSAGE_PROBLEM, "%s", job->error.message);
	names->download_failed |= job->error.message[0];
	vec_erase(&names->downloads, 0, 1);
}

static void finish_symbols(void *owner, void *argument)
{
	const struct symbols_job *job = argument;
	struct file_names *names = owner;

	job->file->is_downloading =
		!*job->is_abandoned && object_file_wants_download(job->file->object);
	if (job->file->is_downloading) {
		vec_push(&names->downloads, job->file);
		jobs_submit(names->context->jobs, &download_queue,
			    (struct job_plan){ symbols_job_create(names, job->file),
					       download_symbols, names,
					       .finish = finish_download });
	}
	adopt_symbols(names->context, job->file);
	names->on_loaded(names->owner);
}

/* Takes over `object`. Each stays open for as long as the session lasts, hence the limit. */
static struct sampled_file *add_file(struct file_names *names, const char *path,
				     struct object_file *object, const char *problem)
{
	uint64_t identity =
		object ? (uintptr_t)object : hash_text(hash_text(0, text_basename(path)), problem);
	struct sampled_file *file = map_pointer(&names->by_identity, identity);

	if (!file && names->files.count >= LIVE_LIMITS.images) {
		object_file_close(object);
		object = NULL;
		identity = 0;
		path = OTHER_NAME;
		problem = "this session has reached its limit of programs and libraries; start "
			  "functop again";
		file = map_pointer(&names->by_identity, identity);
	}
	if (file) {
		file->is_let_go = false;
		object_file_close(object);
		return file;
	}
	file = map_insert(&names->by_identity, identity)->pointer = NEW(struct sampled_file);
	*file = (struct sampled_file){ xstrdup(path), .object = object,
				       .problem = xstrdup(object ? "" : problem) };
	file->image = emit_image(names->context->emitter,
				 (struct image){ 0, IMAGE_FILE, text_basename(path), path,
						 .build_id = object ? object->build_id : NULL });
	vec_push(&names->files, file);
	if (object)
		jobs_submit(names->context->jobs, &symbols_queue,
			    (struct job_plan){ symbols_job_create(names, file), read_symbols, names,
					       finish_symbols,
					       .file = { file->path, object->fd, NULL } });
	return file;
}

/* Returns the problem, in case it fails. */
static const char *open_mapped(struct open_job *job)
{
	const struct mapped_file *mapped = job->mapped;
	const struct debug_search search = { mapped->path, mapped->root,
					     job->context->paths->symfs };
	bool is_unwanted = job->is_past_limit || job->context->jobs->are_abandoned;

	if (mapped->fd < 0)
		return mapped->problem;
	if (mapped_file_changed(mapped))
		return "this file was overwritten before it could be read";
	job->object = object_file_open(mapped->fd, &search,
				       is_unwanted ? OBJECT_ALREADY_OPEN : OBJECT_SAME_BUILD);
	if (errno == ENOEXEC)
		return "this is not an ELF file, or it unpacks to far more than its size";
	return errno == EMFILE ? OUT_OF_DESCRIPTORS : "this file could not be read";
}

static void open_file(void *argument)
{
	struct open_job *job = argument;
	const struct mapped_file *mapped = job->mapped;

	if (!job->context->recorded) {
		error_format(&job->problem, false, "%s", open_mapped(job));
		return;
	}

	struct build_search search = { mapped->path, text_basename(mapped->path), mapped->build_id,
				       job->context->paths->symfs, .origin = &job->origin };
	build_search_run(&search);
	job->object = search.file;
	job->problem = search.error;
	free(search.found_at);
}

static void adopt_file(void *owner, void *argument)
{
	struct open_job *job = argument;
	struct file_names *names = owner;
	size_t known = names->files.count;
	struct sampled_file *file =
		add_file(names, job->mapped->path, job->object, job->problem.message);

	if (names->files.count > known && !strcmp(file->problem, NOT_ANSWERING))
		emit_message(names->context->emitter, MESSAGE_PROBLEM,
			     "cannot read %s: " NOT_ANSWERING, file->path);
	if (!names->lacks_descriptors && !strcmp(file->problem, OUT_OF_DESCRIPTORS)) {
		emit_message(names->context->emitter, MESSAGE_PROBLEM,
			     "some code has no names: " OUT_OF_DESCRIPTORS);
		names->lacks_descriptors = true;
	}
	file->is_on_trust |= file->object && names->context->recorded && !*job->mapped->build_id;
	job->mapped->sampled = file;
	mapped_file_release(job->mapped);
	names->on_loaded(names->owner);
}

/* Its samples are counted without names, until it answers after all. */
static void do_without_file(void *owner, void *argument)
{
	const struct open_job *job = argument;
	struct file_names *names = owner;

	job->mapped->sampled = add_file(names, job->mapped->path, NULL, NOT_ANSWERING);
	names->on_loaded(names->owner);
}

struct sampled_file *file_names_load(struct file_names *names, struct mapped_file *file)
{
	if (!file->is_loading) {
		const struct recorded_machine *recorded = names->context->recorded;
		struct open_job job = { names->context, file,
					.is_past_limit = names->files.count >= LIVE_LIMITS.images };

		if (recorded)
			job.origin =
				(struct file_origin){ recorded->is_this_machine,
						      file->opened_as.st_ino, recorded->ended_by };
		/* In a pipe it is announced only before the file's first sample. */
		if (recorded && !*file->build_id)
			text_replace(&file->build_id,
				     map_pointer(&recorded->build_ids, hash_text(0, file->path))
					     ?: "");
		file->is_loading = true;
		file->references++;
		jobs_submit(names->context->jobs, &loader_queue,
			    (struct job_plan){ xmemdup(&job, sizeof(job)), open_file, names,
					       adopt_file,
					       .file = { file->path, file->fd, do_without_file } });
	}
	return file->sampled;
}

static bool has_function(const struct sampled_file *file, uint32_t function)
{
	vec_foreach(site, &file->sites)
		if (site->function == function)
			return true;
	return false;
}

/* Builds with one path and one build id are one image. */
const struct object_file *file_names_find(const struct file_names *names,
					  const struct function *function)
{
	const struct object_file *found = NULL;

	vec_foreach(file, &names->files)
		if ((*file)->image == function->image_id &&
		    (!found || has_function(*file, function->id)))
			found = (*file)->object;
	return found;
}

char *file_names_progress(const struct file_names *names)
{
	uint64_t bytes = names->progress.bytes, total = names->progress.total;

	if (names->downloads.count) {
		const char *name = text_basename(names->downloads.items[0]->path);

		return total ? xasprintf("downloading symbols of %s: %.0f%%", name,
					 100 * (double)bytes / (double)total)
			     : xasprintf("downloading symbols of %s: %" PRIu64 " kB", name,
					 bytes / 1024);
	}
	return jobs_are_pending(names->context->jobs, &loader_queue) ||
			       jobs_are_pending(names->context->jobs, &symbols_queue) ||
			       jobs_are_pending(names->context->jobs, &kallsyms_queue)
		       ? xstrdup("loading symbols")
		       : NULL;
}

void file_names_free(struct file_names *names)
{
	vec_foreach(file, &names->files) {
		object_file_close((*file)->object);
		vec_free(&(*file)->inlines.waiting);
		map_free(&(*file)->locations);
		map_free(&(*file)->functions);
		map_free(&(*file)->nameless);
		vec_free(&(*file)->sites);
		free((*file)->problem);
		free((*file)->loop_note);
		free((*file)->path);
	}
	vec_free(&names->files);
	vec_free(&names->downloads);
	map_free_pointers(&names->by_identity);
}
