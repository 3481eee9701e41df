#include "resolve/inlines.h"

#include "base/file.h"

enum {
	MAX_INLINED = 64
};

static const struct job_queue dwarf_queue = { "dwarf", PATIENCE_WITH_A_FILE, READING_SYMBOLS };

struct inline_job {
	const atomic_bool *is_abandoned;
	struct dwarf_source *source;
	code_site_vec sites;
	text_list *names; /* for each site */
};

struct dwarf_source *dwarf_source_create(int fd, uint64_t slide)
{
	struct dwarf_source *source = NEW(struct dwarf_source);

	source->path = "the kernel's debug file";
	source->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	source->shared_fd = -1;
	source->slide = slide;
	return source;
}

void dwarf_source_destroy(struct dwarf_source *source)
{
	if (!source)
		return;
	debug_info_close(source->info);
	file_close(&source->fd);
	file_close(&source->shared_fd);
	vec_free(&source->waiting);
	free(source);
}

struct debug_info *dwarf_source_info(struct dwarf_source *source)
{
	if (source && !source->is_opened) {
		source->info = debug_info_open(source->fd);
		if (source->info)
			debug_info_add_shared(source->info, source->shared_fd);
		source->is_opened = true;
	}
	return source ? source->info : NULL;
}

void inlines_name_site(const struct resolve_context *context, struct dwarf_source *source,
		       struct code_site *site)
{
	uint64_t function = site->function;

	site->location = emit_location(
		context->emitter,
		(struct location){ site->location, site->image, site->address, { &function, 1 } });
	if (source)
		vec_push(&source->waiting, *site);
}

static void find_names(void *argument)
{
	struct inline_job *job = argument;

	for (size_t i = 0;
	     i < job->sites.count && !*job->is_abandoned && dwarf_source_info(job->source); i++)
		debug_info_inlined(job->source->info,
				   job->sites.items[i].address - job->source->slide,
				   &job->names[i]);
}

static void emit_names(void *emitter, void *argument)
{
	struct inline_job *job = argument;

	for (size_t i = 0; i < job->sites.count; i++) {
		const struct code_site *site = &job->sites.items[i];
		uint64_t functions[1 + MAX_INLINED] = { site->function };
		size_t count = 1;

		vec_foreach(name, &job->names[i])
			if (count < ARRAY_SIZE(functions))
				functions[count++] = emit_function(
					emitter, (struct function){ .image_id = site->image,
								    .flags = FUNCTION_INLINED,
								    .name = *name });
		if (count > 1)
			emit_location(emitter, (struct location){ site->location,
								  site->image,
								  site->address,
								  { functions, count } });
		text_list_free(&job->names[i]);
	}
	job->source->is_busy = false;
	vec_free(&job->sites);
	free(job->names);
}

void inlines_resolve(const struct resolve_context *context, struct dwarf_source *source)
{
	if (!source || source->is_busy || !source->waiting.count)
		return;

	struct inline_job *job = NEW(struct inline_job);
	job->is_abandoned = &context->jobs->are_abandoned;
	job->source = source;
	job->sites = source->waiting;
	job->names = xcalloc(job->sites.count, sizeof(*job->names));
	source->waiting = (code_site_vec){ 0 };
	source->is_busy = true;
	jobs_submit(context->jobs, &dwarf_queue,
		    (struct job_plan){ job,
				       find_names,
				       context->emitter,
				       emit_names,
				       { source->path, source->fd, NULL } });
}
