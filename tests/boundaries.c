/* boundaries FILE: prints where functop takes each instruction to start, for comparing with
 * objdump. */
#include "base/file.h"
#include "symbols/arch/function_code.h"

#include <inttypes.h>

int main(int argc, char **argv)
{
	int fd = argc == 2 ? file_open_regular(AT_FDCWD, "%s", argv[1]) : -1;
	struct object_file *file =
		fd < 0 ? NULL
		       : object_file_examine(fd, &(struct debug_search){ argv[1], .root = -1 });

	if (!file)
		return 2;
	vec_foreach(range, &file->unwind.ranges) {
		struct function_code code = function_code_read(file, range->start);

		printf("%s", code.doubt ? "doubt" : "sure");
		vec_foreach(operation, &code.operations)
			printf(" %" PRIx64, operation->address);
		putchar('\n');
		function_code_free(&code);
	}
	object_file_close(file);
	file_close(&fd);
	return 0;
}
