#include "bpf_host/bpf_refusal.h"

#include "base/descriptors.h"
#include "base/text.h"
#include "linux/capabilities.h"
#include "linux/lockdown.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OLDEST_KERNEL "5.10"
/* Older kernels charge maps to the limit on locked memory. */
#define FIRST_WITHOUT_MEMLOCK "5.11"

enum {
	/* For the types, the program, libbpf's tests, and the first links. */
	DESCRIPTORS_BESIDE_MAPS = 8
};

static _Thread_local char last_warning[100], complaint[sizeof(last_warning)];

void bpf_note_warning(const char *line)
{
	/* The verifier ends its log with this line. */
	if (text_starts_with(line, "processed "))
		memcpy(complaint, last_warning, sizeof(complaint));
	snprintf(last_warning, sizeof(last_warning), "%s", line);
}

bool bpf_loader_check(const char *what, struct error *error)
{
	uint64_t held = capabilities_held();

	return held & CAPABILITY(SYS_ADMIN) ||
	       (held & CAPABILITY(BPF) && held & CAPABILITY(PERFMON)) ||
	       error_set(error, "%s need root; run functop with sudo, or give it CAP_SYS_ADMIN",
			 what);
}

bool bpf_check_descriptors(const struct bpf_object *object, struct error *error)
{
	unsigned needed = DESCRIPTORS_BESIDE_MAPS;
	const struct bpf_map *map;

	complaint[0] = '\0';
	bpf_object__for_each_map(map, object)
		needed++;
	return descriptors_are_spare(needed) || error_set(error, OUT_OF_DESCRIPTORS);
}

bool bpf_lacks_locked_memory(void)
{
	struct utsname system = { 0 };
	struct rlimit locked = { 0 };

	uname(&system);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	/* libbpf lifts the limit if it may. */
	return strverscmp(system.release, FIRST_WITHOUT_MEMLOCK) < 0 &&
	       locked.rlim_max != RLIM_INFINITY &&
	       !(capabilities_held() & CAPABILITY(SYS_RESOURCE));
}

void bpf_explain_refusal(struct error *error, int cause)
{
	struct utsname system = { 0 };

	uname(&system);
	if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
		error_format(error, false, "cannot load a BPF program: %s",
			     descriptors_strerror(cause));
	else if (cause == EPERM && !bpf_loader_check("BPF programs", error))
		return;
	else if (lockdown_is_confidential())
		error_format(error, false, "BPF programs that trace are " FORBIDDEN_BY_LOCKDOWN);
	else if (cause == EPERM && bpf_lacks_locked_memory())
		error_format(error, false,
			     "the kernel refused BPF's maps, and Linux %s counts them as locked "
			     "memory, which is limited here; use ulimit -l unlimited, or give "
			     "functop CAP_SYS_RESOURCE",
			     system.release);
	else if (cause == EPERM)
		error_format(error, false,
			     "BPF programs are not permitted, though functop has the capabilities; "
			     "look for a user namespace, a seccomp filter or a security module");
	else if (cause == ENOSYS)
		error_format(error, false, "this kernel has no BPF; it needs CONFIG_BPF_SYSCALL");
	else if (access("/sys/kernel/btf/vmlinux", F_OK) && errno == ENOENT)
		error_format(error, false,
			     "this kernel does not describe its types in /sys/kernel/btf; it needs "
			     "CONFIG_DEBUG_INFO_BTF");
	else if (strverscmp(system.release, OLDEST_KERNEL) < 0)
		error_format(error, false,
			     "the kernel refused a BPF program (%s); this is Linux %s, and it "
			     "needs " OLDEST_KERNEL " or later",
			     strerror(cause), system.release);
	else if (complaint[0])
		error_format(
			error, false,
			"the verifier of Linux %s refused a BPF program, saying \"%s\"; please "
			"report this as a fault in functop",
			system.release, complaint);
	else
		error_format(error, false, "the kernel refused a BPF program: %s", strerror(cause));
}
