#include "bpf_host/kernel_lookup.h"

#include "bpf/shared_names.h"
#include "bpf_host/bpf_loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

EMBED_BPF_OBJECT(names_object, "bpf/names.bpf.o");

struct kernel_lookup {
	struct bpf_object *object;
	int name_address;
	struct kernel_text text;
};

static int find_program(const struct kernel_lookup *lookup, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(lookup->object, name));
}

static bool call(int program, void *request, uint32_t size)
{
	struct bpf_test_run_opts run = { sizeof(run), .ctx_in = request, .ctx_size_in = size };

	return !bpf_prog_test_run_opts(program, &run) && !run.retval;
}

struct kernel_lookup *kernel_lookup_open(void)
{
	struct error error;

	if (!bpf_loader_check("names", &error))
		return NULL;

	struct kernel_lookup *lookup = NEW(struct kernel_lookup);
	lookup->object = bpf_object__open_mem(
		names_object, (uintptr_t)names_object_end - (uintptr_t)names_object, NULL);
	if (lookup->object && !bpf_object__load(lookup->object) &&
	    call(find_program(lookup, "find_text"), &lookup->text, sizeof(lookup->text))) {
		lookup->name_address = find_program(lookup, "name_address");
		return lookup;
	}
	kernel_lookup_close(lookup);
	return NULL;
}

void kernel_lookup_close(struct kernel_lookup *lookup)
{
	if (lookup)
		bpf_object__close(lookup->object);
	free(lookup);
}

void kernel_lookup_learn(const struct kernel_lookup *lookup, uint64_t address,
			 struct kernel_symbols *known)
{
	struct name_request request = { .address = address };
	char *rest = request.answer;

	if (!call(lookup->name_address, &request, sizeof(request)))
		return;

	const char *name = strsep(&rest, "+");
	uint64_t offset = rest ? strtoull(rest, &rest, 16) : 0;
	uint64_t size = rest && *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	if (offset >= size || size > UINT32_MAX)
		return;

	bool is_built_in = address >= lookup->text.start && address < lookup->text.end;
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
