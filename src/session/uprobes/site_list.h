/* The instructions that are to be probed, each with what the BPF program must know there. */
#pragma once

#include "base/text.h"
#include "bpf/shared.h"
#include "bpf_host/loaded_program.h"
#include "session/uprobes/probe_target.h"
#include "symbols/arch/function_code.h"

struct planned_site {
	struct object_file *file; /* NULL in the kernel */
	uint64_t address;
	const char *kernel_function;
	enum probe_fit fit;
	struct probe_site settings; /* its `probe` counts from 0 until it is attached */
	uint64_t semaphore;	    /* its address, or 0 */
	/* In the kernel: its own program, which its attachment takes over; or NULL, for a kprobe.
	 */
	struct loaded_program *trampoline;
};

typedef VEC(struct planned_site) site_list;

/* The site of `probe` at an instruction, which is added if it is new. */
struct probe_site *site_list_at(site_list *sites, uint32_t probe, struct object_file *file,
				const struct operation *operation);
struct probe_span site_span(uint64_t site, struct code_span span);
/* `frame_size` is how far the stack pointer has moved since `place` held. */
struct probe_operand site_operand(struct place place, uint32_t frame_size);
/* Has the site read where an indirect jump or call goes, and tell that from the function's own
 * code. */
void site_watch_target(struct probe_site *site, const struct function_code *code,
		       const struct operation *operation, struct place target);

#define NO_ENTRY_SITE                                                                              \
	"%s starts with instructions that the kernel cannot run under a probe; try its caller"
#define LATE_ENTRY_SITE                                                                            \
	"%s starts with an instruction that cannot be probed and may be slow; "                    \
	"its times leave that out"

/*
 * Adds the exits of a function, and of those that it goes on in by a jump. Says in `notes` where
 * times will be short or missing. Fails if the function's own instructions are in doubt.
 */
bool site_list_add_exits(site_list *sites, uint32_t probe, struct scope_files *scope_files,
			 const struct function_code *code, text_list *notes, struct error *error);
/* Adds a note, unless it is there. */
PRINTF_LIKE(2, 3) void notes_add(text_list *notes, const char *format, ...);
