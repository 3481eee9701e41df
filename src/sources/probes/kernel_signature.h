/* What the running kernel's BTF says of its functions. */
#pragma once

#include "symbols/value_path.h"

/* From the running kernel's BTF, or else guessed. `module` is "" or a module's name. */
struct signature kernel_signature_of(const char *module, const char *symbol);
/* value_path_follow() from one of its parameters. */
bool kernel_path_follow(struct value_path *found, const char *module, const char *symbol,
			size_t parameter, const char *start, const char *path, struct error *error);
bool kernel_has_structure(const char *name);
