#include "bpf_host/bpf_loader.h"

#include "base/text.h"
#include "bpf/functop.skel.h"
#include "bpf/sleeping.skel.h"
#include "bpf_host/uprobe_link.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
	bpf_log_handler *handle;
	void *context;
} log_target;

PRINTF_LIKE(2, 0)
static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || !log_target.handle)
		return 0;

	char *text = xvasprintf(format, arguments), *rest = text;
	for (const char *line; (line = text_next_line(&rest));)
		log_target.handle(log_target.context, line);
	free(text);
	return 0;
}

void bpf_loader_set_log(bpf_log_handler *handle, void *context)
{
	log_target.handle = handle;
	log_target.context = context;
	libbpf_set_print(print_log);
}

static struct bpf_program *program_in(const struct functop_bpf *copy, enum program_id id)
{
	return (struct bpf_program *[PROGRAM_COUNT]){
		[PROGRAM_IDENTIFY] = copy->progs.identify,
		[PROGRAM_PROBE_USER] = copy->progs.probe_user,
		[PROGRAM_PROBE_KERNEL] = copy->progs.probe_kernel,
		[PROGRAM_GRAPH_USER] = copy->progs.graph_user,
		[PROGRAM_COUNT_ALLOCATION] = copy->progs.count_allocation,
		[PROGRAM_COUNT_TRACEPOINT] = copy->progs.count_tracepoint,
		[PROGRAM_COUNT_SYSCALL] = copy->progs.count_syscall,
		[PROGRAM_COUNT_SOFTWARE] = copy->progs.count_software,
		[PROGRAM_WAIT_AT_SWITCH] = copy->progs.wait_at_switch,
		[PROGRAM_WAIT_AT_WAKEUP] = copy->progs.wait_at_wakeup,
		[PROGRAM_FIND_WAITS] = copy->progs.find_waits,
	}[id];
}

static size_t size_of_array(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

void *bpf_share_array(const struct bpf_map *map)
{
	void *memory = mmap(NULL, size_of_array(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void bpf_unshare_array(const struct bpf_map *map, void *memory)
{
	if (memory)
		munmap(memory, size_of_array(map));
}

/* An object loads all that it will at once, so each program gets a copy that shares the maps. */
static bool load(struct bpf_loader *loader, struct functop_bpf *copy, enum program_id id)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	struct bpf_program *program, *wanted = program_in(copy, id);
	struct bpf_map *map, *shared = NULL;

	bpf_object__for_each_program(program, copy->obj)
		bpf_program__set_autoload(program, program == wanted);
	if (!first && (bpf_map__reuse_fd(copy->maps.scope_settings, loader->scope_settings) ||
		       bpf_map__reuse_fd(copy->maps.newcomers, loader->newcomers)))
		return false;
	bpf_object__for_each_map(map, copy->obj) {
		shared = first ? bpf_object__next_map(first->obj, shared) : NULL;
		/* These are large, and no other program has them. */
		if (map == copy->maps.graph_frames || map == copy->maps.graph_logs ||
		    map == copy->maps.graph_slowest)
			bpf_map__set_autocreate(map, id == PROGRAM_GRAPH_USER);
		else if (shared && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return false;
	}
	if (loader->has_multi_links && bpf_program_is_uprobe(wanted))
		bpf_program__set_expected_attach_type(
			wanted, (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE);
	return !functop_bpf__load(copy) &&
	       (id != PROGRAM_GRAPH_USER ||
		(loader->slow_calls = bpf_share_array(copy->maps.graph_slowest)));
}

/* Both builds of the object have the same maps and programs, so one skeleton serves them. */
static struct functop_bpf *open_copy(const struct bpf_loader *loader, enum program_id id)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	struct functop_bpf *copy = NEW(struct functop_bpf);
	int failure = functop_bpf__create_skeleton(copy);

	if (!failure && first && bpf_program_is_uprobe(program_in(first, id)))
		copy->skeleton->data = (void *)sleeping_bpf__elf_bytes(&copy->skeleton->data_sz);
	failure = failure ?: bpf_object__open_skeleton(copy->skeleton, NULL);
	if (!failure)
		return copy;
	functop_bpf__destroy(copy);
	errno = -failure;
	return NULL;
}

struct bpf_program *bpf_loader_program(struct bpf_loader *loader, enum program_id id,
				       struct error *error)
{
	struct functop_bpf *copy = loader->copies[id] ?: open_copy(loader, id);
	bool has_room = !copy || loader->copies[id] || bpf_check_descriptors(copy->obj, error);

	if (copy && has_room && (loader->copies[id] || load(loader, copy, id)))
		return program_in(loader->copies[id] = copy, id);
	if (has_room)
		bpf_explain_refusal(error, errno);
	functop_bpf__destroy(copy);
	return NULL;
}

const struct bpf_map *bpf_loader_tenant_map(const struct bpf_loader *loader, size_t index)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY],
				 *graph = loader->copies[PROGRAM_GRAPH_USER];
	const struct bpf_map *const maps[] = { first->maps.clocks,
					       first->maps.claims,
					       first->maps.open_calls,
					       first->maps.last_allocations,
					       graph ? graph->maps.graph_frames : NULL,
					       NULL };

	return maps[index];
}

uint64_t bpf_program_misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){ sizeof(info) });
	return info.recursion_misses;
}

bool bpf_copy_if_settled(void *copy, const void *shared, size_t size)
{
	uint64_t sequence = __atomic_load_n((const uint64_t *)shared, __ATOMIC_ACQUIRE);

	memcpy(copy, shared, size);
	memcpy(copy, &sequence, sizeof(sequence));
	return sequence % 2 == 0 &&
	       __atomic_fetch_add((uint64_t *)shared, 0, __ATOMIC_ACQ_REL) == sequence;
}

/* The program also notes our PID namespace. */
static int run_identify(const struct bpf_loader *loader, const void *address)
{
	int program = bpf_program__fd(loader->copies[PROGRAM_IDENTIFY]->progs.identify);
	uint64_t argument = (uintptr_t)address;
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument,
		    .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(program, &options) ? errno : (int)options.retval;
}

uint64_t bpf_loader_identify(const struct bpf_loader *loader, int fd)
{
	enum {
		TRIES = 1000
	};
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	int failure = EBUSY;

	if (page == MAP_FAILED)
		return 0;
	/* Another of our threads may be changing the mappings. */
	for (int try = 0; failure == EBUSY && try < TRIES; try++) {
		if (try)
			usleep(100);
		failure = run_identify(loader, page);
	}
	munmap(page, 1);
	return failure ? 0 : loader->settings->identified_file;
}

struct bpf_loader *bpf_loader_open(int scope_settings, int newcomers, struct error *error)
{
	struct bpf_loader *loader = NEW(struct bpf_loader);

	loader->scope_settings = scope_settings;
	loader->newcomers = newcomers;
	if (!bpf_loader_program(loader, PROGRAM_IDENTIFY, error)) {
		free(loader);
		return NULL;
	}

	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	loader->has_multi_links = uprobe_link_can_be_multi();
	loader->maps = (struct map_descriptors){
		bpf_map__fd(first->maps.new_stacks), bpf_map__fd(first->maps.counts),
		bpf_map__fd(first->maps.buckets),    bpf_map__fd(first->maps.waits),
		bpf_map__fd(first->maps.tables),     bpf_map__fd(first->maps.table_blocks)
	};
	loader->settings = &first->bss->settings;
	loader->events = &first->bss->events;
	loader->settings->page_size = (unsigned)getpagesize();
	run_identify(loader, NULL);
	if ((loader->probes = bpf_share_array(first->maps.probes)) &&
	    (loader->sites = bpf_share_array(first->maps.sites)) &&
	    (loader->call_rings = bpf_share_array(first->maps.call_rings)))
		return loader;
	bpf_explain_refusal(error, errno);
	bpf_loader_close(loader);
	return NULL;
}

void bpf_loader_close(struct bpf_loader *loader)
{
	if (!loader)
		return;

	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	bpf_unshare_array(first->maps.probes, loader->probes);
	bpf_unshare_array(first->maps.sites, loader->sites);
	bpf_unshare_array(first->maps.call_rings, loader->call_rings);
	bpf_unshare_array(first->maps.graph_slowest, loader->slow_calls);
	for (size_t id = 0; id < PROGRAM_COUNT; id++)
		functop_bpf__destroy(loader->copies[id]);
	free(loader);
}
