/* These are attached to nothing: they run when functop calls them. */
#include "shared.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";
__u64 text_start, text_end;

/* It fails for whoever would see only zeros in /proc/kallsyms. */
SEC("syscall")
int find_text(void)
{
	static const char first[] = "_stext", last[] = "_etext";

	return bpf_kallsyms_lookup_name(first, sizeof(first), 0, &text_start) ||
	       bpf_kallsyms_lookup_name(last, sizeof(last), 0, &text_end);
}

SEC("syscall")
int name_address(struct name_request *request)
{
	static const char format[] = "%pS";
	struct name_request copy = { request->address };
	long size = bpf_snprintf(copy.answer, sizeof(copy.answer), format, &copy.address,
				 sizeof(copy.address));

	*request = copy;
	return size <= 0 || size > (long)sizeof(copy.answer);
}
