/* These are attached to nothing: they run when functop calls them. */
#include "shared_names.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* It fails for whoever would see only zeros in /proc/kallsyms. */
SEC("syscall")
int find_text(struct kernel_text *text)
{
	static const char first[] = "_stext", last[] = "_etext";
	__u64 start = 0, end = 0;

	if (bpf_kallsyms_lookup_name(first, sizeof(first), 0, &start) ||
	    bpf_kallsyms_lookup_name(last, sizeof(last), 0, &end))
		return 1;
	text->start = start;
	text->end = end;
	return 0;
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
