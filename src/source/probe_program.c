#include "source/probe_program.h"

#include "base/file.h"
#include "bpf/probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The object is built into the binary; the assembler finds it in the build directory. */
__asm__(".pushsection .rodata\n"
	".balign 8\n"
	"probe_object: .incbin \"bpf/probe.bpf.o\"\n"
	"probe_object_end:\n"
	".popsection");
extern const char probe_object[] __attribute__((visibility("hidden")));
extern const char probe_object_end[] __attribute__((visibility("hidden")));

#define NEEDS_ROOT "probes need root; run functop with sudo, or give it CAP_SYS_ADMIN"

struct probe_program {
	struct bpf_object *object;
	struct bpf_program *count_hit;
	struct ring_buffer *new_stacks;
	int counts;
	record_vec *drain_into;
};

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

void probe_program_set_log(bpf_log_handler *handle, void *context)
{
	log_target.handle = handle;
	log_target.context = context;
}

static int take_stack(void *context, void *data, size_t size)
{
	const struct probe_program *program = context;
	const struct probe_stack *stack = data;

	if (size < sizeof(*stack))
		return 0;

	size_t count = MIN(stack->frame_count, PROBE_MAX_FRAMES), bytes = count * sizeof(uint64_t);
	struct record *record =
		record_create(&(struct record){ RECORD_PROBE_STACK, stack->time, .pid = stack->pid,
						.tid = stack->tid },
			      bytes);
	record->probe_stack = (struct probe_stack_record){
		stack->key, stack->probe, { memcpy(record->payload, stack->frames, bytes), count }
	};
	vec_push(program->drain_into, record);
	return 0;
}

static bool write_settings(const struct probe_program *program, const u32_vec *cpus)
{
	struct probe_settings settings = { .own_pid = (uint32_t)getpid() };
	struct stat namespace;
	uint32_t first = 0;

	if (!procfs_in_initial_pid_namespace() && !stat("/proc/self/ns/pid", &namespace)) {
		/* In the kernel's own encoding. */
		settings.namespace_device = major(namespace.st_dev) << 20 | minor(namespace.st_dev);
		settings.namespace_inode = namespace.st_ino;
	}
	memset(settings.ignored_cpus, cpus->count > 0, sizeof(settings.ignored_cpus));
	vec_foreach(cpu, cpus)
		settings.ignored_cpus[*cpu % PROBE_MAX_CPUS] = 0;
	return !bpf_map_update_elem(bpf_object__find_map_fd_by_name(program->object, "settings"),
				    &first, &settings, BPF_ANY);
}

static bool load(struct probe_program *program, const u32_vec *cpus)
{
	program->object = bpf_object__open_mem(
		probe_object, (uintptr_t)probe_object_end - (uintptr_t)probe_object, NULL);
	if (!program->object || bpf_object__load(program->object))
		return false;
	program->count_hit = bpf_object__find_program_by_name(program->object, "count_hit");
	program->counts = bpf_object__find_map_fd_by_name(program->object, "counts");
	program->new_stacks =
		ring_buffer__new(bpf_object__find_map_fd_by_name(program->object, "new_stacks"),
				 take_stack, program, NULL);
	return program->new_stacks && write_settings(program, cpus);
}

struct probe_program *probe_program_load(const u32_vec *cpus, struct error *error)
{
	struct probe_program *program = NEW(struct probe_program);

	libbpf_set_print(print_log);
	if (load(program, cpus))
		return program;
	if (errno == EPERM)
		error_format(error, false, NEEDS_ROOT);
	else if (errno == ENOSYS)
		error_format(error, false,
			     "this kernel has no BPF; probes need CONFIG_BPF_SYSCALL");
	else
		error_format(error, false,
			     "the kernel refused the probe program (%s); probes need Linux 5.15 or "
			     "later with CONFIG_BPF_EVENTS",
			     strerror(errno));
	probe_program_unload(program);
	return NULL;
}

void probe_program_unload(struct probe_program *program)
{
	if (!program)
		return;
	ring_buffer__free(program->new_stacks);
	bpf_object__close(program->object);
	free(program);
}

static bool has_capability(unsigned number)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number);
}

bool probe_program_check(struct error *error)
{
	if (access("/sys/bus/event_source/devices/uprobe/type", F_OK))
		return error_set(error,
				 "this kernel has no uprobes; probes need CONFIG_UPROBE_EVENTS");
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)) ||
	       error_set(error, NEEDS_ROOT);
}

struct bpf_link *probe_program_attach(struct probe_program *program, uint32_t probe, int fd,
				      uint64_t offset, uint32_t pid, struct error *error)
{
	enum {
		KERNEL_ENOTSUPP = 524
	};
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = PROBE_COOKIE(pid, probe));
	uint64_t key = probe, zero = 0;
	char path[32];

	/* The count of last resort, which keeps the total exact when the map is full. */
	if (bpf_map_update_elem(program->counts, &key, &zero, BPF_NOEXIST) && errno != EEXIST) {
		error_format(error, false,
			     "the probes' table of stacks is full; remove a probe first");
		return NULL;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	struct bpf_link *link = bpf_program__attach_uprobe_opts(
		program->count_hit, pid ? (pid_t)pid : -1, path, offset, &options);
	if (link)
		return link;
	if (errno == ESRCH)
		*error = (struct error){ 0 };
	else if (errno == EACCES || errno == EPERM)
		error_format(error, false, NEEDS_ROOT);
	else if (errno == KERNEL_ENOTSUPP || errno == EOPNOTSUPP || errno == ENOEXEC)
		error_format(error, false,
			     "the kernel cannot probe the function's first instruction");
	else
		error_format(error, false, "cannot attach a uprobe: %s", strerror(errno));
	return NULL;
}

void probe_program_detach(struct bpf_link *link)
{
	bpf_link__destroy(link);
}

int probe_program_fd(const struct probe_program *program)
{
	return bpf_object__find_map_fd_by_name(program->object, "new_stacks");
}

void probe_program_drain(void *source, record_vec *records)
{
	struct probe_program *program = source;

	program->drain_into = records;
	ring_buffer__consume(program->new_stacks);
}

struct map probe_program_counts(const struct probe_program *program)
{
	enum {
		BATCH = 1024
	};
	uint64_t keys[BATCH], values[BATCH], position = 0;
	struct map counts = { 0 };

	/* The last batch fails with ENOENT, and still holds entries. */
	for (bool more = true, first = true; more; first = false) {
		uint32_t count = BATCH;

		more = !bpf_map_lookup_batch(program->counts, first ? NULL : &position, &position,
					     keys, values, &count, NULL);
		for (uint32_t i = 0; (more || errno == ENOENT) && i < count; i++)
			map_insert(&counts, keys[i])->value = values[i];
	}
	return counts;
}

void probe_program_forget(struct probe_program *program, uint64_t key)
{
	bpf_map_delete_elem(program->counts, &key);
}

bool probe_key_is_stack(uint64_t key)
{
	return key >= PROBE_FIRST_STACK_KEY;
}
