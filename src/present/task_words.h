/* What people call a process and the place that it runs in. */
#pragma once

#include "base/units.h"
#include "model/event.h"

/* Its command line, or else its name. */
const char *task_words_command(const struct task *task);
/* Its container or systemd unit, or else the end of its cgroup; "" for the root. The caller frees
 * it. */
NEVER_NULL char *task_words_unit(const struct task *task);
