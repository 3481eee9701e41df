#include "resolve/file_names.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "resolve/kernel_names.h"
#include "symbols/demangle.h"
#include "symbols/elf/elf_symbols.h"

#include <inttypes.h>
#include <unistd.h>

#define PYTHON_ADVICE                                                                              \
	"Python's own functions show only through a perf map: use Python 3.12 or later, with "     \
	"`python -X perf`"

const struct job_queue loader_queue = { "loader", PATIENCE_WITH_A_FILE, READING_SYMBOLS };
static const struct job_queue download_queue = { "download", PATIENCE_WITH_THE_KERNEL,
						 READING_SYMBOLS };

struct open_job {

	struct file_names *names;
	struct mapped_file file; /* a copy, with the same descriptors */
	struct mapped_file *original;
	struct code_image *image;
};

struct symbols_job {

	struct file_names *names;
	struct code_image *image;
	int debug_fd, dwarf_fd, shared_fd;
	struct symbol_table symbols;
	bool is_complete;
	struct error error;
};

static bool is_packaged(const struct code_image *image)
{
	static const char *const folders[] = { "/usr/bin/", "/usr/sbin/", "/usr/lib",
					       "/bin/",	    "/sbin/",	  "/lib" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (text_starts_with(image->path, folders[i]))
			return image->binary->build_id;
	return false;
}

/* Why there is no name, and what to type to get one on this distribution. */
static char *stripped_advice(const struct code_image *image)
{
	const char *id = image->binary->build_id;
	const char *or_download = id && !debuginfod_is_wanted() ? ", or set DEBUGINFOD_URLS" : "";

	if (image->has_all_symbols)
		return xstrdup("no symbol covers this code; it may be generated, or stripped "
			       "before linking");
	if (image->is_downloading)
		return xstrdup("stripped; its symbols are being downloaded");
	if (image->binary->is_vdso)
		return xstrdup("the vDSO's inner functions have no symbols; they come with the "
			       "kernel's debug package");
	if (!is_packaged(image))
		return xasprintf("stripped; give --symfs a folder with its debug file or an "
				 "unstripped copy%s",
				 or_download);
	if (image->is_foreign)
		return xasprintf("stripped; install its debug symbols in its container or here%s",
				 or_download);
	if (!access("/etc/debian_version", F_OK))
		return xasprintf(
			"stripped; install the package that `find-dbgsym-packages %s` names%s",
			image->path, or_download);
	if (!access("/etc/redhat-release", F_OK))
		return xasprintf("stripped; run `dnf --enablerepo='*debug*' install "
				 "/usr/lib/debug/.build-id/%.2s/%s.debug`%s",
				 id, id + 2, or_download);
	return xasprintf("stripped; install its debug symbols%s", or_download);
}

static uint32_t function_at(struct emitter *emitter, const struct code_image *image,
			    uint64_t address)
{
	struct function function = { .image_id = image->id, .flags = FUNCTION_UNNAMED };
	const struct symbol *symbol = symbol_table_find(&image->symbols, address);
	char *name = NULL, *note = NULL;

	if (!image->binary) {
		function.name = "[unknown]";
		function.note = image->problem;
	} else if (!image->has_symbols) {
		function.name = "[loading]";
		function.note = "its symbols are being read";
	} else if (symbol) {
		function.flags = 0;
		function.address = symbol->start;
		function.name = name = demangle(symbol_name(&image->symbols, symbol));
		function.note = !strcmp(name, "_PyEval_EvalFrameDefault") ? PYTHON_ADVICE : NULL;
	} else {
		/* Its unwind entry still says where the function starts. */
		const struct unwind_range *range =
			unwind_table_find_range(&image->binary->unwind, address);

		function.address = range ? range->start : address;
		function.name = name =
			xasprintf("%s+0x%" PRIx64, text_basename(image->path), function.address);
		function.note = note = stripped_advice(image);
	}

	uint32_t id = emit_function(emitter, function);
	free(name);
	free(note);
	return id;
}

uint32_t file_names_location(struct file_names *names, struct code_image *image, uint64_t address)
{
	struct map_entry *known = map_insert(&image->locations, address);

	if (!known->value) {
		struct code_site site = { 0, image->id,
					  function_at(names->context->emitter, image, address),
					  address };

		inlines_name_site(names->context, image->dwarf, &site);
		vec_push(&image->sites, site);
		known->value = site.location;
	}
	return (uint32_t)known->value;
}

static bool has_dwarf(int fd)
{
	Elf *elf = elf_file_open(fd);
	bool found = elf_file_has_dwarf(elf);

	elf_end(elf);
	return found;
}

static void read_symbols(void *argument)
{
	struct symbols_job *job = argument;
	const struct binary *binary = job->image->binary;

	if (job->names->context->jobs->are_abandoned)
		return;
	job->is_complete = elf_symbols_load(&job->symbols, binary, job->debug_fd);
	job->dwarf_fd = binary->has_dwarf	   ? binary->fd
			: has_dwarf(job->debug_fd) ? job->debug_fd
						   : -1;
}

static void rename_sites(const struct resolve_context *context, struct code_image *image)
{
	vec_foreach(site, &image->sites) {
		site->function = function_at(context->emitter, image, site->address);
		inlines_name_site(context, image->dwarf, site);
	}
}

static void adopt_symbols(struct symbols_job *job)
{
	struct code_image *image = job->image;

	symbol_table_free(&image->symbols);
	image->symbols = job->symbols;
	image->has_symbols = true;
	image->has_all_symbols = job->is_complete;
	if (job->dwarf_fd >= 0 && !image->dwarf) {
		image->dwarf = dwarf_source_create(job->dwarf_fd, 0);
		image->dwarf->path = image->path;
		image->dwarf->shared_fd = fcntl(job->shared_fd, F_DUPFD_CLOEXEC, 0);
	}
}

static struct symbols_job *symbols_job_create(struct file_names *names, struct code_image *image,
					      int debug_fd, int shared_fd)
{
	struct symbols_job *job = NEW(struct symbols_job);

	*job = (struct symbols_job){ .names = names,
				     .image = image,
				     .debug_fd = debug_fd,
				     .dwarf_fd = -1,
				     .shared_fd = shared_fd };
	return job;
}

/* -1 unless a server has a file that really is of this build. */
static int download(struct symbols_job *job, const char *wanted)
{
	int fd = debuginfod_fetch(wanted, &job->names->progress, &job->error);
	Elf *elf = elf_file_open(fd);
	char *build_id = elf ? elf_file_build_id(elf) : NULL;

	if (!build_id || strcmp(build_id, wanted) != 0)
		file_close(&fd);
	free(build_id);
	elf_end(elf);
	return fd;
}

static void download_symbols(void *argument)
{
	struct symbols_job *job = argument;

	job->debug_fd = download(job, job->image->binary->build_id);
	if (job->debug_fd < 0)
		return;

	Elf *elf = elf_file_open(job->debug_fd);
	char *shared_id = debug_file_shared_id(elf, NULL);
	if (shared_id)
		job->shared_fd = download(job, shared_id);
	free(shared_id);
	elf_end(elf);
	read_symbols(job);
}

static void finish_download(void *owner, void *argument)
{
	struct symbols_job *job = argument;
	struct file_names *names = owner;

	if (job->symbols.symbols.count)
		adopt_symbols(job);
	job->image->is_downloading = false;
	rename_sites(names->context, job->image);
	if (job->error.message[0] && !names->download_failed)
		emit_message(names->context->emitter, MESSAGE_PROBLEM, "%s", job->error.message);
	names->download_failed |= job->error.message[0];
	vec_erase(&names->downloads, 0, 1);
	file_close(&job->debug_fd);
	file_close(&job->shared_fd);
}

static void finish_symbols(void *owner, void *argument)
{
	struct symbols_job *job = argument;
	struct code_image *image = job->image;

	adopt_symbols(job);
	if (!image->dwarf && image->binary->build_id && debuginfod_is_wanted() &&
	    !job->names->context->jobs->are_abandoned) {
		image->is_downloading = true;
		vec_push(&job->names->downloads, image);
		jobs_submit(job->names->context->jobs, &download_queue,
			    (struct job_plan){ symbols_job_create(owner, image, -1, -1),
					       download_symbols, owner,
					       .finish = finish_download });
	}
	rename_sites(job->names->context, image);
}

/* A stripped copy has the same build id as its original, hence the size. */
static uint64_t identify(const struct mapped_file *file, const char *problem, Elf *elf)
{
	uint64_t identity = hash_text(0, text_basename(file->path));
	char *build_id = problem ? NULL : elf_file_build_id(elf);

	if (problem)
		return hash_text(identity, problem);
	identity = hash_mix(identity, (uint64_t)file->opened_as.st_size);
	identity = build_id ? hash_text(identity, build_id)
			    : hash_mix(hash_mix(identity, file->key),
				       timespec_ns(file->opened_as.st_mtim));
	free(build_id);
	return identity;
}

static void destroy_image(struct code_image *image)
{
	binary_close(image->binary);
	dwarf_source_destroy(image->dwarf);
	symbol_table_free(&image->symbols);
	map_free(&image->locations);
	vec_free(&image->sites);
	free(image->path);
	free(image);
}

static struct code_image *create_image(const struct resolve_context *context,
				       const struct mapped_file *file, const char *problem)
{
	struct code_image *image = NEW(struct code_image);

	image->path = xstrdup(file->path);
	image->is_foreign = file->root >= 0;
	image->problem = problem ? problem : "this file could not be read";
	if (!problem && !context->jobs->are_abandoned)
		image->binary =
			binary_open(file->fd, &(struct debug_search){ file->path, file->root,
								      context->paths->symfs });
	if (image->binary && image->binary->fd < 0) {
		binary_close(image->binary);
		image->binary = NULL;
		image->problem = OUT_OF_DESCRIPTORS;
	}
	return image;
}

/* Each keeps its symbols and descriptors for as long as the session lasts, hence the limit. */
static struct code_image *image_of(struct file_names *names, const struct mapped_file *file,
				   const char *problem, uint64_t identity)
{
	pthread_mutex_lock(&names->lock);
	if (names->by_identity.count >= LIVE_LIMITS.images &&
	    !map_find(&names->by_identity, identity))
		identity = 0;

	struct code_image *image = map_pointer(&names->by_identity, identity);
	pthread_mutex_unlock(&names->lock);
	if (image)
		return image;

	struct code_image *created =
		identity ? create_image(names->context, file, problem)
			 : create_image(names->context,
					&(struct mapped_file){ .path = OTHER_NAME, .root = -1 },
					"this session has reached its limit of programs and "
					"libraries; start functop again");
	pthread_mutex_lock(&names->lock);

	/* A copy of the file may have been loaded while this one did not answer. */
	struct map_entry *known = map_insert(&names->by_identity, identity);
	image = known->pointer = known->pointer ?: created;
	pthread_mutex_unlock(&names->lock);
	if (image != created)
		destroy_image(created);
	return image;
}

static void open_file(void *argument)
{
	struct open_job *job = argument;
	const struct mapped_file *file = &job->file;
	Elf *elf = elf_file_open(file->fd);
	const char *problem =
		file->fd < 0		    ? file->problem
		: mapped_file_changed(file) ? "this file was overwritten before it could be read"
		: !elf ? "this is not an ELF file, or it unpacks to far more than its size"
		       : NULL;
	uint64_t identity = identify(file, problem, elf);

	elf_end(elf);
	job->image = image_of(job->names, file, problem, identity);
}

static void adopt_image(struct file_names *names, struct code_image *image)
{
	const struct binary *binary = image->binary;

	if (image->id)
		return;
	image->id = emit_image(names->context->emitter,
			       (struct image){ 0, IMAGE_FILE, text_basename(image->path),
					       image->path, binary ? binary->build_id : NULL });
	vec_push(&names->images, image);
	if (binary)
		jobs_submit(names->context->jobs, &loader_queue,
			    (struct job_plan){ symbols_job_create(names, image, binary->debug_fd,
								  binary->shared_fd),
					       read_symbols,
					       names,
					       finish_symbols,
					       { image->path, binary->fd, NULL } });
}

static void adopt_file(void *owner, void *argument)
{
	struct open_job *job = argument;
	struct file_names *names = owner;
	struct code_image *image = job->original->image = job->image;

	if (!image->id && !strcmp(image->problem, NOT_ANSWERING))
		emit_message(names->context->emitter, MESSAGE_PROBLEM,
			     "cannot read %s: " NOT_ANSWERING, image->path);
	adopt_image(names, image);
	if (!names->lacks_descriptors && !strcmp(image->problem, OUT_OF_DESCRIPTORS)) {
		emit_message(names->context->emitter, MESSAGE_PROBLEM,
			     "some code has no names: " OUT_OF_DESCRIPTORS);
		names->lacks_descriptors = true;
	}
	mapped_file_release(job->original);
	names->on_loaded(names->owner);
}

/* Its samples are counted without names, until it answers after all. */
static void do_without_file(void *owner, void *argument)
{
	const struct open_job *job = argument;
	struct file_names *names = owner;

	job->original->image = image_of(names, &job->file, NOT_ANSWERING,
					identify(&job->file, NOT_ANSWERING, NULL));
	adopt_image(names, job->original->image);
	names->on_loaded(names->owner);
}

struct code_image *file_names_image(struct file_names *names, struct mapped_file *file)
{
	if (!file->is_loading) {
		struct open_job *job = NEW(struct open_job);

		file->is_loading = true;
		file->references++;
		*job = (struct open_job){ .names = names, .file = *file, .original = file };
		jobs_submit(names->context->jobs, &loader_queue,
			    (struct job_plan){ job,
					       open_file,
					       names,
					       adopt_file,
					       { file->path, file->fd, do_without_file } });
	}
	return file->image;
}

struct code_image *file_names_find(const struct file_names *names, uint32_t id)
{
	vec_foreach(image, &names->images)
		if ((*image)->id == id)
			return *image;
	return NULL;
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
			       jobs_are_pending(names->context->jobs, &kallsyms_queue)
		       ? xstrdup("loading symbols")
		       : NULL;
}

void file_names_free(struct file_names *names)
{
	vec_foreach(image, &names->images)
		destroy_image(*image);
	vec_free(&names->images);
	vec_free(&names->downloads);
	map_free(&names->by_identity);
}
