#include "bpf_host/uprobe_link.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"
#include "bpf/shared.h"
#include "bpf_host/bpf_maps.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENT_SOURCES "/sys/bus/event_source/devices/"

enum {
	KERNEL_ENOTSUPP = 524,
	CONFIG_IS_RETURN_PROBE = 1 << 0,
	CONFIG_SEMAPHORE_SHIFT = 32,
};

/* The link_create and uprobe_multi parts of union bpf_attr. */
struct multi_request {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, multi_flags, pid, padding;
};

/* The perf_event.kprobe part of struct bpf_link_info. */
struct kprobe_info {
	uint32_t link_type, id, program, padding, event_type, more_padding;
	uint64_t name;
	uint32_t name_length, offset;
	uint64_t address, missed;
};

bool bpf_program_is_uprobe(const struct bpf_program *program)
{
	return text_starts_with(bpf_program__section_name(program), "uprobe");
}

bool uprobe_check(struct error *error)
{
	return !access(EVENT_SOURCES "uprobe/type", F_OK) ||
	       error_set(error, "this kernel has no uprobes; probes need CONFIG_UPROBE_EVENTS");
}

/* The other way to a kprobe is through tracefs, where a crash leaves things behind. */
bool kprobe_check(struct error *error)
{
	return !access(EVENT_SOURCES "kprobe/type", F_OK) ||
	       error_set(error, "this kernel has no kprobes; probes on its functions need "
				"CONFIG_KPROBE_EVENTS");
}

static int create_multi(int program, const char *path, const u64_vec *offsets,
			const uint64_t *semaphores, const uint64_t *cookies, uint32_t pid)
{
	struct multi_request request = { .program = (uint32_t)program,
					 .attach_type = UPROBE_MULTI_ATTACH_TYPE,
					 .path = (uintptr_t)path,
					 .offsets = (uintptr_t)offsets->items,
					 .reference_counters = (uintptr_t)semaphores,
					 .cookies = (uintptr_t)cookies,
					 .count = (uint32_t)offsets->count,
					 .pid = pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * Neither request can succeed, since / is no regular file. Kernels that take a negative pid are
 * those that filter by thread rather than by process.
 */
bool uprobe_link_can_be_multi(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE);
	u64_vec offsets = { &(uint64_t){ 0 }, .count = 1 };
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing,
				    ARRAY_SIZE(nothing), &options);
	bool works = program >= 0 && create_multi(program, "/", &offsets, NULL, NULL, 0) < 0 &&
		     errno == EBADF &&
		     create_multi(program, "/", &offsets, NULL, NULL, UINT32_MAX) < 0 &&
		     errno == EINVAL;

	file_close(&program);
	return works;
}

static bool attach_multi(struct probe_link *link, const struct loaded_program *program,
			 const char *path, const struct uprobe_places *places, uint32_t pid)
{
	u64_vec offsets = { 0 }, semaphores = { 0 }, cookies = { 0 };

	vec_foreach(place, &places->list) {
		vec_push(&offsets, place->offset);
		vec_push(&semaphores, place->semaphore);
		vec_push(&cookies, PROBE_COOKIE(pid, places->round, place->site));
	}
	link->multi_fd =
		create_multi(program->fd, path, &offsets, semaphores.items, cookies.items, pid) + 1;
	vec_free(&offsets);
	vec_free(&semaphores);
	vec_free(&cookies);
	return link->multi_fd;
}

/* Takes the event's descriptor. Returns the one that holds it and the program; or -1, with errno.
 */
static int bind_to_event(int event, const struct loaded_program *program, uint64_t cookie)
{
	int bound = -1;

	if (program->relay.target) {
		int relay = cookie_relay_load(&program->relay, cookie);

		if (relay >= 0 && !ioctl(event, PERF_EVENT_IOC_SET_BPF, relay)) {
			bound = event;
			event = -1;
		}
		file_close(&relay);
	} else {
		LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

		bound = bpf_link_create(program->fd, event, BPF_PERF_EVENT, &options);
	}
	file_close(&event);
	return bound;
}

static struct perf_event_attr event_of(const char *type_file, const char *name)
{
	return (struct perf_event_attr){ .type = (uint32_t)file_read_number(AT_FDCWD, type_file,
									    INT32_MAX),
					 .size = sizeof(struct perf_event_attr),
					 .config1 = (uintptr_t)name };
}

/* The program of an event on any one CPU runs on all. */
static bool add_single(struct probe_link *link, const struct loaded_program *program,
		       const struct perf_event_attr *attr, uint32_t pid, uint64_t cookie)
{
	int event = (int)syscall(SYS_perf_event_open, attr, pid ? (pid_t)pid : -1, pid ? -1 : 0, -1,
				 PERF_FLAG_FD_CLOEXEC);
	int single = event < 0 ? -1 : bind_to_event(event, program, cookie);

	if (single >= 0)
		vec_push(&link->singles, single);
	return single >= 0;
}

static bool attach_singly(struct probe_link *link, const struct loaded_program *program,
			  const char *path, const struct uprobe_places *places, uint32_t pid)
{
	struct perf_event_attr attr = event_of(EVENT_SOURCES "uprobe/type", path);

	vec_foreach(place, &places->list) {
		attr.probe_offset = place->offset;
		attr.config = place->semaphore << CONFIG_SEMAPHORE_SHIFT;
		if (!add_single(link, program, &attr, pid,
				PROBE_COOKIE(pid, places->round, place->site)))
			return false;
	}
	return true;
}

bool uprobe_link_attach(struct probe_link *link, const struct loaded_program *program,
			const struct uprobe_places *places, uint32_t pid, struct error *error)
{
	bool is_multi =
		(int)bpf_program__expected_attach_type(program->code) == UPROBE_MULTI_ATTACH_TYPE;
	char path[32];

	/* There was no descriptor left for a copy of the file's. */
	if (places->fd < 0 && !descriptors_sufficed(0, error))
		return false;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", places->fd);
	if ((is_multi ? attach_multi : attach_singly)(link, program, path, places, pid))
		return true;

	int cause = errno;
	probe_link_detach(link);
	*error = (struct error){ 0 };
	if (cause == EACCES || cause == EPERM)
		return error_set(error, "uprobes need root; run functop with sudo, or give it "
					"CAP_SYS_ADMIN");
	if (cause == KERNEL_ENOTSUPP || cause == EOPNOTSUPP || cause == ENOEXEC)
		return error_set(error, "the kernel cannot probe one of the instructions");
	if (cause == EIO)
		return error_set(error,
				 "the file is on a file system where nothing can be probed; copy "
				 "it to a local one");
	return cause != ESRCH &&
	       error_set(error, "cannot attach a uprobe: %s", descriptors_strerror(cause));
}

bool kprobe_link_attach(struct probe_link *link, const struct loaded_program *program,
			const char *function, bool is_return, uint32_t site, struct error *error)
{
	struct perf_event_attr attr = event_of(EVENT_SOURCES "kprobe/type", function);

	attr.config = is_return ? CONFIG_IS_RETURN_PROBE : 0;
	if (add_single(link, program, &attr, 0, PROBE_COOKIE(0, 0, site)))
		return true;
	if (errno == EINVAL)
		error_format(error, true, "the kernel allows no probe on %s; try its caller",
			     function);
	else if (errno == EADDRNOTAVAIL)
		error_format(error, true, SHARED_KERNEL_NAME, function);
	else
		error_format(error, false, "cannot attach a kprobe to %s: %s", function,
			     descriptors_strerror(errno));
	return false;
}

bool trampoline_link_attach(struct probe_link *link, const struct loaded_program *program,
			    const char *function, uint32_t site, struct error *error)
{
	int single = bpf_map_set(program->own_site, &(uint32_t){ 0 }, &site, BPF_ANY)
			     ? bpf_raw_tracepoint_open(NULL, program->fd)
			     : -1;

	if (single < 0)
		return error_set(error, "cannot attach to %s: %s", function,
				 descriptors_strerror(errno));
	vec_push(&link->singles, single);
	return true;
}

uint64_t kprobe_link_misses(const struct probe_link *link)
{
	uint64_t misses = 0;

	vec_foreach(single, &link->singles) {
		struct kprobe_info info = { 0 };

		bpf_obj_get_info_by_fd(*single, &info, &(uint32_t){ sizeof(info) });
		misses += info.missed;
	}
	return misses;
}

void probe_link_detach(struct probe_link *link)
{
	file_close(&(int){ link->multi_fd - 1 });
	link->multi_fd = 0;
	vec_foreach(single, &link->singles)
		close(*single);
	vec_free(&link->singles);
}

void uprobe_places_free(struct uprobe_places *places)
{
	vec_free(&places->list);
	file_close(&places->fd);
}
