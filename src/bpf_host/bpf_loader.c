#include "bpf_host/bpf_loader.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"
#include "bpf/functop.skel.h"
#include "bpf/legacy.skel.h"
#include "bpf/sleeping.skel.h"
#include "bpf_host/btf_excerpt.h"
#include "bpf_host/uprobe_link.h"
#include "symbols/arch/arch.h"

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
	if (level != LIBBPF_WARN)
		return 0;

	char *text = xvasprintf(format, arguments), *rest = text;
	for (const char *line; (line = text_next_line(&rest));) {
		bpf_note_warning(line);
		if (log_target.handle)
			log_target.handle(log_target.context, line);
	}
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
		[PROGRAM_FOLLOW_ALLOCATION] = copy->progs.follow_allocation,
		[PROGRAM_COUNT_TRACEPOINT] = copy->progs.count_tracepoint,
		[PROGRAM_COUNT_SYSCALL] = copy->progs.count_syscall,
		[PROGRAM_COUNT_SOFTWARE] = copy->progs.count_software,
		[PROGRAM_WAIT_AT_SWITCH] = copy->progs.wait_at_switch,
		[PROGRAM_WAIT_AT_WAKING] = copy->progs.wait_at_waking,
		[PROGRAM_FIND_WAITS] = copy->progs.find_waits,
		[PROGRAM_SLOW_AT_SWITCH] = copy->progs.slow_at_switch,
		[PROGRAM_SLOW_AT_WAKING] = copy->progs.slow_at_waking,
		[PROGRAM_SLOW_AT_TICK] = copy->progs.slow_at_tick,
	}[id];
}

/* One for each CPU, and more for hits that have been preempted. */
static uint32_t count_python_walks(void)
{
	enum {
		SPARE_WALKS = 32
	};

	return (uint32_t)libbpf_num_possible_cpus() + SPARE_WALKS;
}

/* An object loads all that it will at once, so each program gets a copy that shares the maps. */
static bool load_copy(const struct bpf_loader *loader, struct functop_bpf *copy,
		      struct bpf_program *wanted)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	struct bpf_program *program;
	struct bpf_map *map, *shared = NULL;

	bpf_object__for_each_program(program, copy->obj)
		bpf_program__set_autoload(program, program == wanted);
	if (!first && (bpf_map__reuse_fd(copy->maps.scope_settings, loader->scope_settings) ||
		       bpf_map__reuse_fd(copy->maps.newcomers, loader->newcomers) ||
		       !python_maps_lend(loader->python, copy->obj, count_python_walks())))
		return false;
	bpf_object__for_each_map(map, copy->obj) {
		shared = first ? bpf_object__next_map(first->obj, shared) : NULL;
		/* These are large, and no other program has them. */
		if (map == copy->maps.graph_frames || map == copy->maps.graph_logs ||
		    map == copy->maps.graph_slowest)
			bpf_map__set_autocreate(map, wanted == copy->progs.graph_user);
		else if (map == copy->maps.held_blocks || map == copy->maps.open_requests)
			bpf_map__set_autocreate(map, wanted == copy->progs.follow_allocation);
		else if (map == copy->maps.own_site)
			bpf_map__set_autocreate(map,
						bpf_program__type(wanted) == BPF_PROG_TYPE_TRACING);
		else if (shared && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return false;
	}
	if (loader->has_multi_links && bpf_program_is_uprobe(wanted))
		bpf_program__set_expected_attach_type(
			wanted, (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE);
	return !functop_bpf__load(copy);
}

static bool load(struct bpf_loader *loader, struct functop_bpf *copy, enum program_id id)
{
	struct bpf_program *wanted = program_in(copy, id);

	if (!load_copy(loader, copy, wanted))
		return false;

	struct loaded_program *loaded = &loader->programs[id];
	*loaded = (struct loaded_program){ wanted, .fd = bpf_program__fd(wanted) };
	if (id == PROGRAM_PROBE_KERNEL)
		loaded->own_misses = &loader->settings->missed_kprobes;
	if (id == PROGRAM_FOLLOW_ALLOCATION)
		loader->maps.held_blocks = bpf_map__fd(copy->maps.held_blocks);
	if (id == PROGRAM_COUNT_TRACEPOINT)
		loaded->own_misses = &loader->settings->missed_tracepoints;
	if (loader->is_legacy && bpf_program__type(wanted) == BPF_PROG_TYPE_KPROBE &&
	    !cookie_relay_open(&loaded->relay,
			       bpf_object__find_map_fd_by_name(copy->obj, "relayed_cookies"),
			       loaded->fd))
		return false;
	return id != PROGRAM_GRAPH_USER ||
	       (loader->slow_calls = bpf_share_array(copy->maps.graph_slowest));
}

/* All builds of the object have the programs and maps that we name, so one skeleton serves them. */
static struct functop_bpf *open_copy(const struct bpf_loader *loader, enum program_id id)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	struct functop_bpf *copy = NEW(struct functop_bpf);
	int failure = functop_bpf__create_skeleton(copy);
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options,
		    .btf_custom_path = loader->kernel_types < 0 ? NULL : path);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", loader->kernel_types);
	if (!failure && loader->is_legacy)
		copy->skeleton->data = (void *)legacy_bpf__elf_bytes(&copy->skeleton->data_sz);
	else if (!failure && first && bpf_program_is_uprobe(program_in(first, id)))
		copy->skeleton->data = (void *)sleeping_bpf__elf_bytes(&copy->skeleton->data_sz);
	failure = failure ?: bpf_object__open_skeleton(copy->skeleton, &options);
	if (!failure)
		return copy;
	functop_bpf__destroy(copy);
	errno = -failure;
	return NULL;
}

const struct loaded_program *bpf_loader_program(struct bpf_loader *loader, enum program_id id,
						struct error *error)
{
	if (loader->copies[id])
		return &loader->programs[id];

	struct functop_bpf *copy = open_copy(loader, id);
	bool has_room = !copy || bpf_check_descriptors(copy->obj, error);
	if (copy && has_room && load(loader, copy, id)) {
		loader->copies[id] = copy;
		return &loader->programs[id];
	}
	if (has_room)
		bpf_explain_refusal(error, errno);
	cookie_relay_close(&loader->programs[id].relay);
	functop_bpf__destroy(copy);
	return NULL;
}

static struct loaded_program *load_trampoline(const struct bpf_loader *loader, const char *function,
					      bool is_exit)
{
	struct functop_bpf *copy = open_copy(loader, PROGRAM_PROBE_KERNEL);
	struct bpf_program *wanted = !copy     ? NULL
				     : is_exit ? copy->progs.probe_fexit
					       : copy->progs.probe_fentry;
	struct loaded_program *program = NULL;
	struct error unused;

	if (wanted && bpf_check_descriptors(copy->obj, &unused) &&
	    !bpf_program__set_attach_target(wanted, 0, function) &&
	    load_copy(loader, copy, wanted)) {
		program = NEW(struct loaded_program);
		program->fd = descriptor_copy(bpf_program__fd(wanted));
		program->own_site = descriptor_copy(bpf_map__fd(copy->maps.own_site));
		program->own_misses = &loader->settings->missed_kprobes;
	}
	functop_bpf__destroy(copy);
	return program;
}

struct loaded_program *bpf_loader_trampoline(const struct bpf_loader *loader, const char *function,
					     bool is_exit)
{
	struct loaded_program *program = load_trampoline(loader, function, is_exit);
	struct probe_link trial = { 0 };
	struct error unused;

	if (program && !trampoline_link_attach(&trial, program, function, 0, &unused)) {
		bpf_trampoline_free(program);
		return NULL;
	}
	probe_link_detach(&trial);
	return program;
}

bool bpf_trampoline_renew(const struct bpf_loader *loader, const struct loaded_program *program,
			  const char *function, bool is_exit)
{
	struct loaded_program *fresh =
		loader->is_legacy ? load_trampoline(loader, function, is_exit) : NULL;
	/* The descriptors keep their numbers, which another thread may be using. */
	bool is_renewed = fresh && dup3(fresh->fd, program->fd, O_CLOEXEC) >= 0 &&
			  dup3(fresh->own_site, program->own_site, O_CLOEXEC) >= 0;

	bpf_trampoline_free(fresh);
	return is_renewed;
}

void bpf_trampoline_free(struct loaded_program *program)
{
	if (!program)
		return;
	file_close(&program->fd);
	file_close(&program->own_site);
	free(program);
}

const struct bpf_map *bpf_loader_tenant_map(const struct bpf_loader *loader, size_t index)
{
	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY],
				 *graph = loader->copies[PROGRAM_GRAPH_USER],
				 *leaks = loader->copies[PROGRAM_FOLLOW_ALLOCATION];
	const struct bpf_map *const maps[] = { first->maps.clocks,
					       first->maps.claims,
					       first->maps.open_calls,
					       first->maps.last_allocations,
					       first->maps.slow_records,
					       graph ? graph->maps.graph_frames : NULL,
					       leaks ? leaks->maps.open_requests : NULL };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		if (maps[i] && !index--)
			return maps[i];
	return NULL;
}

uint64_t bpf_program_misses(const struct loaded_program *program)
{
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(program->fd, &info, &(uint32_t){ sizeof(info) });
	return info.recursion_misses + (program->own_misses ? *program->own_misses : 0);
}

/* Returns an errno. Without an address, it notes our PID namespace and the like. */
static int run_identify(const struct bpf_loader *loader, const void *address)
{
	int program = loader->programs[PROGRAM_IDENTIFY].fd;
	const uint64_t arguments[] = { (uintptr_t)address, (uintptr_t)__builtin_frame_address(0) };
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
		    .ctx_size_in = sizeof(arguments));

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

static void find_kernel_types(struct bpf_loader *loader)
{
	loader->kernel_types = -1;

	struct functop_bpf *copy = open_copy(loader, PROGRAM_IDENTIFY);
	if (copy)
		loader->kernel_types = btf_excerpt_make(bpf_object__btf(copy->obj));
	functop_bpf__destroy(copy);
}

struct bpf_loader *bpf_loader_open(int scope_settings, int newcomers, struct python_maps *python,
				   struct error *error)
{
	if (!python_maps_open(python, error))
		return NULL;

	struct bpf_loader *loader = NEW(struct bpf_loader);
	loader->python = python;
	loader->scope_settings = scope_settings;
	loader->newcomers = newcomers;
	/* It came in Linux 6.1, which the other builds need. A version hides backports. */
	loader->is_legacy = libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) != 1;
	find_kernel_types(loader);
	if (!bpf_loader_program(loader, PROGRAM_IDENTIFY, error)) {
		file_close(&loader->kernel_types);
		free(loader);
		return NULL;
	}

	const struct functop_bpf *first = loader->copies[PROGRAM_IDENTIFY];
	loader->has_multi_links = !loader->is_legacy && uprobe_link_can_be_multi();
	loader->most_open_calls = bpf_map__max_entries(first->maps.open_calls);
	loader->most_table_blocks = bpf_map__max_entries(first->maps.table_blocks);
	loader->maps = (struct map_descriptors){
		bpf_map__fd(first->maps.new_stacks),   bpf_map__fd(first->maps.counts),
		bpf_map__fd(first->maps.buckets),      bpf_map__fd(first->maps.waits),
		bpf_map__fd(first->maps.tables),       bpf_map__fd(first->maps.table_blocks),
		bpf_map__fd(first->maps.wakings),      bpf_map__fd(first->maps.probe_keys),
		bpf_map__fd(first->maps.slow_records), bpf_map__fd(first->maps.slow_ring),
		bpf_map__fd(first->maps.jit_programs), .held_blocks = -1
	};
	loader->settings = &first->bss->settings;
	loader->events = &first->bss->events;
	loader->slow = &first->bss->slow;
	loader->settings->python_walks = count_python_walks();
	loader->settings->page_size = (unsigned)getpagesize();
	/* Bit 55 chooses the kernel's half of the addresses on arm64. */
	loader->settings->code_address_mask = arch_code_address((1ULL << 55) - 1);
	if (!(errno = run_identify(loader, NULL)) &&
	    (loader->probes = bpf_share_array(first->maps.probes)) &&
	    (loader->sites = bpf_share_array(first->maps.sites)) &&
	    (loader->call_rings = bpf_share_array(first->maps.call_rings))) {
		python_maps_report_to(python, &loader->settings->has_python);
		return loader;
	}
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
	for (size_t id = 0; id < PROGRAM_COUNT; id++) {
		cookie_relay_close(&loader->programs[id].relay);
		functop_bpf__destroy(loader->copies[id]);
	}
	file_close(&loader->kernel_types);
	free(loader);
}
