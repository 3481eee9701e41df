/* Makes a record of a sample in a file, with whichever kind of stack that has. */
#pragma once

#include "linux/perf_record.h"
#include "symbols/arch/processors.h"

/* `architecture` is that of the file's machine. Its innermost frame is the one that perf reports.
 */
NEVER_NULL struct record *perf_stack_record(const struct perf_sample *sample, uint16_t misc,
					    const struct perf_event_attr *attr,
					    const char *architecture);
/* NULL if functop cannot unwind its copied stacks. */
const struct processor *perf_stack_processor(const struct perf_sample *sample,
					     const char *architecture);
