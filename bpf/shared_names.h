/* What the programs that name kernel addresses are asked, and what they answer. */
#pragma once

#include <linux/types.h>

struct kernel_text {
	__u64 start, end;
};

struct name_request {
	__u64 address;
	char answer[256]; /* "NAME+OFFSET/SIZE", and then " [MODULE]" if there is one */
};
