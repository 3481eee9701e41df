/* The wording that the screen and the text reports share. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "model/snapshot.h"

struct durations {
	struct figure average, p99, max;
};

/* "~" before an estimate, ">" before a count that may be too low, both, or "". */
const char *summary_count_mark(uint32_t flags);
/* The same, but only for an estimate. */
const char *summary_estimate_mark(uint32_t flags);
/* All the samples, time or bytes, with the unit. These three are marked if they are not exact. */
struct figure summary_whole(const struct snapshot *snapshot);
struct figure summary_amount(const struct snapshot *snapshot, uint64_t amount);
struct figure summary_weighed_calls(const struct snapshot *snapshot, uint64_t calls);
/* An amount of samples in percent of one CPU, where the snapshot has `cpu_of_sample`. */
struct figure summary_cpu(const struct snapshot *snapshot, uint64_t amount);
struct figure summary_growth(const struct snapshot *snapshot, double bytes_a_second);
struct figure summary_calls(const struct tree_node *node);
struct figure summary_rate(const struct tree_node *node);
/* How many calls took longer than that; empty for none. It is exact for a power of ten. */
struct figure summary_calls_over(const struct timing *timing, uint64_t duration);
/*
 * What is odd about a row, and its source lines; `with_markers`, after its marker counts, such as
 * "+12" and " !3". Each piece has its separator, so that a narrow screen can drop the last.
 */
text_list summary_remarks(const struct timing *timing, bool with_markers);
/*
 * Each is `none` if no call has finished. It has a "?" where probes dominate that very time, or is
 * an upper bound with "<". The longest has a ">" if some calls were not seen.
 */
struct durations summary_durations(const struct timing *timing, const char *none);
/* What the probes took of each call; empty in the kernel. */
struct figure summary_overhead(const struct timing *timing);
/* Who made a kept call, when and where. The caller frees it. */
NEVER_NULL char *summary_kept_call(const struct tree_node *root);
/* " [inlined]" or "". */
const char *summary_inline_mark(const struct function *function);

/* For VIEW_ANNOTATION: whose code it is, and its samples. The caller frees it. */
NEVER_NULL char *summary_code(const struct snapshot *snapshot);
/* " (app.py:12)" for a frame that has a line, and else "". The caller frees it. */
NEVER_NULL char *summary_frame_line(const struct tree_node *frame);
/* A row's address or line number. */
struct figure summary_code_position(const struct tree_node *node);
const char *summary_code_text(const struct snapshot *snapshot, const struct tree_node *node);
/* Where a row's code is from, unless that is plain from the rows around it. The caller frees it. */
NEVER_NULL char *summary_code_place(const struct snapshot *snapshot, const struct tree_node *node);
