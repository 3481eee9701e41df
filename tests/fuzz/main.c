/* The entry points for libFuzzer. FUZZ_TARGET names the target; tests/fuzz/run sets it. */
#include "targets.h"

#include "base/vec.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target targets[] = { FUZZ_TARGETS(LIST_TARGET) }, *chosen;

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const char *name = getenv("FUZZ_TARGET") ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (!strcmp(targets[i].name, name))
			chosen = &targets[i];
	require(chosen);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	chosen->run(cursor_over(bytes, size));
	return 0;
}
