/* Options that are valid, and must stay so for scripts, but have no effect beside the others. */
#pragma once

#include "cli/options.h"

/* Of a live session without a screen: says so on standard error. */
void idle_options_tell(const struct options *options);
