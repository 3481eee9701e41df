#include "bpf_host/bpf_refusal.h"

#include "base/descriptors.h"
#include "linux/capabilities.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OLDEST_KERNEL "6.1"

enum {
	/* For the types, the program, libbpf's tests, and the first links. */
	DESCRIPTORS_BESIDE_MAPS = 8
};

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

	bpf_object__for_each_map(map, object)
		needed++;
	return descriptors_are_spare(needed) || error_set(error, OUT_OF_DESCRIPTORS);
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
	else if (cause == EPERM)
		error_format(error, false,
			     "BPF programs are not permitted, though functop has the capabilities; "
			     "look for a user namespace, a seccomp filter or a kernel in lockdown");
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
	else
		error_format(error, false, "the kernel refused a BPF program: %s", strerror(cause));
}
