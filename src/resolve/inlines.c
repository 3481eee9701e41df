#include "resolve/inlines.h"

#include "model/catalog.h"

#include "symbols/dwarf/debug_info.h"

_Static_assert(1 + MOST_INLINED_NAMES + 1 <= MAX_INLINE_DEPTH,
	       "a location holds all that is found");

static const struct job_queue dwarf_queue = { "dwarf", PATIENCE_WITH_A_FILE, READING_SYMBOLS };

struct inline_job {
	const atomic_bool *is_abandoned;
	bool closes_dwarf;
	struct inline_queue *queue;
	code_site_vec sites;
	struct inlined_names *found; /* for each site */
	char *problem;		     /* the first that was met, or NULL */
};

void inlines_name_site(const struct resolve_context *context, struct inline_queue *queue,
		       struct code_site *site)
{
	uint64_t function = site->function;

	site->location = emit_location(
		context->emitter, (struct location){ site->location, site->image, site->address,
						     .functions = { &function, 1 } });
	if (queue && queue->file)
		vec_push(&queue->waiting, *site);
}

uint32_t inlines_nameless_site(const struct resolve_context *context, uint32_t *location,
			       const char *name, const char *note)
{
	struct emitter *emitter = context->emitter;

	if (!*location) {
		struct code_site site = { .image = emit_image(emitter,
							      (struct image){ .kind = IMAGE_NONE,
									      .name = name }) };

		site.function = emit_function(emitter, (struct function){ .image_id = site.image,
									  .flags = FUNCTION_UNNAMED,
									  .name = name,
									  .note = note });
		inlines_name_site(context, NULL, &site);
		*location = site.location;
	}
	return *location;
}

static void find_names(void *argument)
{
	struct inline_job *job = argument;
	struct debug_info *dwarf =
		*job->is_abandoned ? NULL : object_file_borrow_inlines(job->queue->file);

	for (size_t i = 0; dwarf && i < job->sites.count && !*job->is_abandoned; i++) {
		uint64_t address = job->sites.items[i].address - job->queue->slide;

		job->found[i] = debug_info_inlined(dwarf, address);
		if (!job->problem && !job->found[i].names.count)
			text_replace(&job->problem, debug_info_problem(dwarf, address));
	}
	if (job->closes_dwarf)
		debug_info_close(dwarf);
	else
		object_file_return_dwarf(job->queue->file, dwarf);
}

static void emit_names(void *emitter, void *argument)
{
	struct inline_job *job = argument;

	for (size_t i = 0; i < job->sites.count; i++) {
		const struct code_site *site = &job->sites.items[i];
		uint64_t functions[MAX_INLINE_DEPTH] = { site->function };
		size_t count = 1;

		vec_foreach(name, &job->found[i].names)
			functions[count++] =
				emit_function(emitter, (struct function){ .image_id = site->image,
									  .flags = FUNCTION_INLINED,
									  .name = *name });
		if (job->found[i].is_cut)
			functions[count++] = emit_truncated_inlines(emitter, site->image);
		if (count > 1)
			emit_location(emitter,
				      (struct location){ site->location, site->image, site->address,
							 .functions = { functions, count } });
		text_list_free(&job->found[i].names);
	}
	if (job->problem && !job->queue->has_told_problem) {
		emit_message(emitter, MESSAGE_PROBLEM, "inlined frames of %s may be missing: %s",
			     text_basename(job->queue->file->path), job->problem);
		job->queue->has_told_problem = true;
	}
	free(job->problem);
	job->queue->is_busy = false;
	vec_free(&job->sites);
	free(job->found);
}

void inlines_resolve(const struct resolve_context *context, struct inline_queue *queue)
{
	if (queue->is_busy || !queue->waiting.count)
		return;

	struct inline_job *job = NEW(struct inline_job);
	job->is_abandoned = &context->jobs->are_abandoned;
	job->closes_dwarf = context->closes_dwarf;
	job->queue = queue;
	job->sites = queue->waiting;
	job->found = xcalloc(job->sites.count, sizeof(*job->found));
	queue->waiting = (code_site_vec){ 0 };
	queue->is_busy = true;
	jobs_submit(context->jobs, &dwarf_queue,
		    (struct job_plan){ job, find_names, context->emitter, emit_names,
				       .file = { queue->file->path,
						 object_file_dwarf_fd(queue->file), NULL } });
}
