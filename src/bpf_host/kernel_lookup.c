#include "bpf_host/kernel_lookup.h"

#include "bpf/names.skel.h"
#include "bpf_host/bpf_loader.h"

struct kernel_lookup {
	struct names_bpf *object;
};

static bool call(const struct bpf_program *program, void *request, uint32_t size)
{
	struct bpf_test_run_opts run = { sizeof(run), .ctx_in = request, .ctx_size_in = size };

	return !bpf_prog_test_run_opts(bpf_program__fd(program), &run) && !run.retval;
}

struct kernel_lookup *kernel_lookup_open(void)
{
	struct error error;

	if (!bpf_loader_check("names", &error))
		return NULL;

	struct kernel_lookup *lookup = NEW(struct kernel_lookup);
	lookup->object = names_bpf__open();
	if (lookup->object && bpf_check_descriptors(lookup->object->obj, &error) &&
	    !names_bpf__load(lookup->object) && call(lookup->object->progs.find_text, NULL, 0))
		return lookup;
	kernel_lookup_close(lookup);
	return NULL;
}

void kernel_lookup_close(struct kernel_lookup *lookup)
{
	if (lookup)
		names_bpf__destroy(lookup->object);
	free(lookup);
}

void kernel_lookup_learn(const struct kernel_lookup *lookup, uint64_t address,
			 struct kernel_symbols *known)
{
	struct name_request request = { .address = address };
	char *rest = request.answer;

	if (!call(lookup->object->progs.name_address, &request, sizeof(request)))
		return;

	const char *name = strsep(&rest, "+");
	uint64_t offset = rest ? strtoull(rest, &rest, 16) : 0;
	uint64_t size = rest && *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	if (offset >= size || size > UINT32_MAX)
		return;

	bool is_built_in = address >= lookup->object->bss->text_start &&
			   address < lookup->object->bss->text_end;
	bool has_module = text_starts_with(rest, " [");
	/* Only BPF programs come with no owner. Anything else is left to the whole list. */
	if (!is_built_in && !has_module && !text_starts_with(name, "bpf_"))
		return;
	rest += has_module ? strlen(" [") : 0;
	kernel_symbols_insert(known, (struct symbol){ address - offset, .size = (uint32_t)size },
			      name,
			      has_module    ? strsep(&rest, " ]")
			      : is_built_in ? NULL
					    : "bpf");
}
