/* The running kernel's /proc/profile as a source of samples. functop never switches it on. */
#pragma once

#include "format/import/proc_profile_file.h"
#include "session/core.h"

/* From the files if any is given; else, for the running kernel only, from /proc/kallsyms. */
bool ticks_load_map(struct kernel_map *map, const struct kernel_symbol_files *files,
		    bool is_running, struct error *error);
/* Sets the kernel's counters to zero, for everybody. */
bool ticks_reset_kernel(struct error *error);

/* `is_alone`: it is the session's only source, so it counts the ticks so far and moves the clock.
 */
struct ticks *ticks_open(struct core *core, bool is_alone, struct error *error);
/* Starts reading the counters, unless that is going on. */
void ticks_update(struct ticks *ticks);
/* Reads them a last time, and waits for that. */
void ticks_stop(struct ticks *ticks);
/* Takes NULL. No job may be left. */
void ticks_destroy(struct ticks *ticks);
