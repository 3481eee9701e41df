#include "engine/annotation.h"

#include "base/file.h"
#include "model/views.h"

enum {
	LONGEST_FUNCTION = 1 << 20
};

struct listing_job {
	struct core_job job;
	struct annotation *annotation, result;
	const struct binary *binary; /* NULL for the kernel */
	int vmlinux;
	struct dwarf_source *dwarf;
	uint64_t start, size, slide;
};

/* The running code if it can be read, since the kernel patches itself; else that of --vmlinux. */
static bool read_kernel(const struct listing_job *job, uint8_t *code)
{
	int kcore = file_open_regular(AT_FDCWD, "/proc/kcore");
	const struct {
		int fd;
		uint64_t slide;
	} files[] = { { kcore, 0 }, { job->vmlinux, job->slide } };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(files) && !found; i++) {
		struct binary *binary =
			binary_open(files[i].fd, &(struct debug_search){ "", -1, NULL });

		found = binary && binary_read(binary, job->start - files[i].slide, code, job->size);
		binary_close(binary);
	}
	file_close(&kcore);
	return found;
}

static void make_listing(void *argument)
{
	struct listing_job *job = argument;
	struct debug_info *info = dwarf_source_info(job->dwarf);
	uint8_t *code = xmalloc(job->size);

	if (job->binary ? binary_read(job->binary, job->start, code, job->size)
			: read_kernel(job, code))
		job->result.instructions = disassemble(code, job->size, job->start);
	free(code);
	vec_foreach(instruction, &job->result.instructions) {
		int line;
		const char *file =
			info ? debug_info_line(info, instruction->address - job->slide, &line)
			     : NULL;
		char *place = file ? xasprintf("%s:%d", text_basename(file), line) : NULL;

		vec_push(&job->result.source_lines, text_sanitize(place ? place : ""));
		free(place);
	}
}

static void adopt_listing(void *argument)
{
	struct listing_job *job = argument;

	job->result.function = job->annotation->function;
	job->result.has_changed = true;
	*job->annotation = job->result;
}

static bool locate(struct listing_job *job, struct stacks *stacks, const struct function *function)
{
	const struct code_image *image = file_names_find(&stacks->files, function->image_id);
	const struct symbol *symbol = NULL;

	if (function->image->kind == IMAGE_KERNEL) {
		symbol = symbol_table_find_name(&stacks->kernel.symbols.table, function->name);
		job->vmlinux = stacks->kernel.vmlinux;
		job->dwarf = stacks->kernel.dwarf;
		job->slide = stacks->kernel.symbols.slide;
	} else if (image && image->binary && image->binary->is_native) {
		const struct unwind_range *range =
			unwind_table_find_range(&image->binary->unwind, function->address);

		symbol = symbol_table_find(&image->symbols, function->address);
		job->binary = image->binary;
		job->dwarf = image->dwarf;
		job->start = range ? range->start : 0;
		job->size = range ? range->size : 0;
	}
	if (symbol) {
		job->start = symbol->start;
		job->size = symbol->size;
	}
	return job->size && job->size <= LONGEST_FUNCTION;
}

void annotation_prepare(struct annotation *annotation, struct stacks *stacks,
			const struct function *function)
{
	struct listing_job job = { .annotation = annotation };

	if (annotation->is_busy || annotation->function == function->id)
		return;
	annotation_free(annotation);
	annotation->function = function->id;
	annotation->is_busy =
		!(function->flags & FUNCTION_INLINED) && locate(&job, stacks, function);
	if (annotation->is_busy)
		core_submit(stacks->core, WORKER_DWARF, xmemdup(&job, sizeof(job)), make_listing,
			    adopt_listing);
}

static struct tree_node *address_row(struct tree *tree, uint64_t address)
{
	uint32_t row = tree_child(tree, 0, address);

	tree_at(tree, row)->time = address;
	if (!tree_at(tree, row)->remark)
		tree_at(tree, row)->remark = "";
	return tree_at(tree, row);
}

static int by_address(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(a->time, b->time);
}

void annotation_build_view(const struct annotation *annotation, const struct profile *profile,
			   struct snapshot *snapshot)
{
	struct tree *tree = view_wanted(snapshot, VIEW_ANNOTATION);
	const struct catalog *catalog = &profile->catalog;
	struct view_input input;

	if (!tree || !snapshot->focus || annotation->is_busy)
		return;
	for (size_t i = 0;
	     annotation->function == snapshot->focus->id && i < annotation->instructions.count;
	     i++) {
		struct tree_node *node =
			address_row(tree, annotation->instructions.items[i].address);

		node->label = arena_text(&snapshot->arena, annotation->instructions.items[i].text);
		node->remark = arena_text(&snapshot->arena, annotation->source_lines.items[i]);
	}
	view_input_init(&input, profile, &snapshot->query);
	vec_foreach(group, view_samples(&input)) {
		const struct location *leaf =
			&catalog->locations.items[catalog->stacks.items[group->stack].location];
		bool is_inside = false;

		for (size_t i = 0; i < leaf->functions.count; i++)
			is_inside |= leaf->functions.items[i] == snapshot->focus->id;
		if (!is_inside)
			continue;
		address_row(tree, leaf->address)->self += group->count;
		/* The root holds the function's own total. */
		tree_at(tree, 0)->self += group->count;
	}
	view_input_free(&input);
	tree_sort(tree, by_address);
}

void annotation_free(struct annotation *annotation)
{
	vec_foreach(instruction, &annotation->instructions)
		free(instruction->text);
	vec_free(&annotation->instructions);
	text_list_free(&annotation->source_lines);
}
