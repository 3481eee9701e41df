/* The running kernel's /proc/profile as a source of samples. functop never switches it on. */
#pragma once

#include "format/import/proc_profile_file.h"
#include "session/source.h"

/* Stands in for sampling, where there are no perf events. */
extern const struct source_ops proc_profile_source;
/* For engine_watch_alone(). It counts the past too, and a reset clears the kernel's counters. */
extern const struct source_ops proc_profile_alone;

/* From the files if any is given; else, for the running kernel only, from /proc/kallsyms. */
bool proc_profile_load_map(struct kernel_map *map, const struct kernel_symbol_files *files,
			   bool is_running, struct error *error);
/* Sets the kernel's counters to zero, for everybody. */
bool proc_profile_reset_kernel(struct error *error);
