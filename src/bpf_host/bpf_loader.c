#include "bpf_host/bpf_loader.h"

#include "base/text.h"
#include "bpf_host/uprobe_link.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

EMBED_BPF_OBJECT(bpf_bytes, "bpf/functop.bpf.o");

/* The maps with such a name are large, and only the program with such a name has them. */
#define GRAPH_PREFIX "graph_"
#define NEEDS_ROOT "%s need root; run functop with sudo, or give it CAP_SYS_ADMIN"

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

static bool has_capability(unsigned number)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number);
}

bool bpf_loader_check(const char *what, struct error *error)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)) ||
	       error_set(error, NEEDS_ROOT, what);
}

static void explain_refusal(struct error *error, int cause)
{
	if (cause == EPERM)
		error_format(error, false, NEEDS_ROOT, "BPF programs");
	else if (cause == ENOSYS)
		error_format(error, false, "this kernel has no BPF; it needs CONFIG_BPF_SYSCALL");
	else if (access("/sys/kernel/btf/vmlinux", R_OK))
		error_format(error, false,
			     "this kernel does not describe its types in /sys/kernel/btf; it needs "
			     "CONFIG_DEBUG_INFO_BTF");
	else
		error_format(error, false,
			     "the kernel refused a BPF program (%s); it needs Linux 6.1 or later "
			     "with CONFIG_BPF_EVENTS",
			     strerror(cause));
}

/* An object loads all that it will at once, so each program gets a copy that shares the maps. */
static struct bpf_program *load(struct bpf_loader *loader, const char *name, struct error *error)
{
	struct bpf_object *object = bpf_object__open_mem(
		bpf_bytes, (uintptr_t)bpf_bytes_end - (uintptr_t)bpf_bytes, NULL);
	struct bpf_program *program, *wanted = NULL;
	struct bpf_map *map;

	if (!object) {
		explain_refusal(error, errno);
		return NULL;
	}
	bpf_object__for_each_program(program, object) {
		if (!strcmp(bpf_program__name(program), name))
			wanted = program;
		bpf_program__set_autoload(program, program == wanted);
	}
	bpf_object__for_each_map(map, object) {
		if (text_starts_with(bpf_map__name(map), GRAPH_PREFIX))
			bpf_map__set_autocreate(map, text_starts_with(name, GRAPH_PREFIX));
		else if (loader->maps && !bpf_map__is_internal(map))
			bpf_map__reuse_fd(map, bpf_loader_map(loader, bpf_map__name(map)));
	}
	bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.page"),
				   &(uint64_t){ (uint64_t)getpagesize() }, sizeof(uint64_t));
	if (loader->has_multi_links && bpf_program_is_uprobe(wanted))
		bpf_program__set_expected_attach_type(
			wanted, (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE);
	if (bpf_object__load(object)) {
		explain_refusal(error, errno);
		bpf_object__close(object);
		return NULL;
	}
	vec_push(&loader->objects, object);
	return wanted;
}

static const struct bpf_map *find_map(const struct bpf_loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(
		text_starts_with(name, GRAPH_PREFIX) ? loader->graph_maps : loader->maps, name);
}

int bpf_loader_map(const struct bpf_loader *loader, const char *name)
{
	return bpf_map__fd(find_map(loader, name));
}

bool bpf_map_set(int map, const void *key, const void *value, uint64_t flags)
{
	return !bpf_map_update_elem(map, key, value, flags);
}

static size_t size_of_array(const struct bpf_loader *loader, const char *name)
{
	return (size_t)bpf_map__value_size(find_map(loader, name)) *
	       bpf_map__max_entries(find_map(loader, name));
}

static void *share_array(const struct bpf_loader *loader, const char *name)
{
	void *memory = mmap(NULL, size_of_array(loader, name), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_loader_map(loader, name), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void unshare_array(const struct bpf_loader *loader, const char *name, void *memory)
{
	if (memory)
		munmap(memory, size_of_array(loader, name));
}

struct bpf_program *bpf_loader_program(struct bpf_loader *loader, const char *name,
				       struct error *error)
{
	struct bpf_program *program;

	vec_foreach(object, &loader->objects)
		if (bpf_program__autoload(program =
						  bpf_object__find_program_by_name(*object, name)))
			return program;
	if (!(program = load(loader, name, error)) || !text_starts_with(name, GRAPH_PREFIX))
		return program;
	loader->graph_maps = *vec_last(&loader->objects);
	if ((loader->slow_calls = share_array(loader, "graph_slowest")))
		return program;
	explain_refusal(error, errno);
	bpf_object__close(loader->objects.items[--loader->objects.count]);
	return NULL;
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
	uint64_t argument = (uintptr_t)address;
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &argument,
		    .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(loader->identify, &options) ? errno : (int)options.retval;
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

struct bpf_loader *bpf_loader_open(struct error *error)
{
	struct bpf_loader *loader = NEW(struct bpf_loader);

	const struct bpf_program *identify = load(loader, "identify", error);
	if (identify) {
		loader->maps = loader->objects.items[0];
		loader->identify = bpf_program__fd(identify);
		loader->has_multi_links = uprobe_link_can_be_multi();
		loader->settings = share_array(loader, "settings");
		loader->events = share_array(loader, "event_settings");
		loader->probes = share_array(loader, "probes");
		loader->sites = share_array(loader, "sites");
		loader->call_rings = share_array(loader, "call_rings");
		if (loader->settings && loader->events && loader->probes && loader->sites &&
		    loader->call_rings) {
			run_identify(loader, NULL);
			return loader;
		}
		explain_refusal(error, errno);
	}
	bpf_loader_close(loader);
	return NULL;
}

void bpf_loader_close(struct bpf_loader *loader)
{
	if (!loader)
		return;
	unshare_array(loader, "settings", loader->settings);
	unshare_array(loader, "event_settings", loader->events);
	unshare_array(loader, "probes", loader->probes);
	unshare_array(loader, "graph_slowest", loader->slow_calls);
	unshare_array(loader, "sites", loader->sites);
	unshare_array(loader, "call_rings", loader->call_rings);
	vec_foreach(object, &loader->objects)
		bpf_object__close(*object);
	vec_free(&loader->objects);
	free(loader);
}
