/* Replays the fuzzer's seeds and all that it has ever found. A target aborts if it fails. */
#include "base/file.h"
#include "tests/fuzz/targets.h"
#include "unit.h"

#include <glob.h>
#include <unistd.h>

static void replay(const char *name, void (*run)(struct cursor bytes))
{
	char *pattern = xasprintf("fuzz/inputs/%s/*", name);
	glob_t found;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		size_t size;
		char *bytes = file_read_rest(fd, &size);

		assert_non_null(bytes);
		run(cursor_over(bytes, size));
		free(bytes);
		close(fd);
	}
	globfree(&found);
	free(pattern);
}

#define REPLAY(name)                                                                               \
	TEST(fuzzed_##name)                                                                        \
	{                                                                                          \
		replay(#name, fuzz_##name);                                                        \
	}
FUZZ_TARGETS(REPLAY)
