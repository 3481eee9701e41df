/* What differs between processors. Each has one constants_*.h and one arch_*.c. */
#pragma once

#include "symbols/unwind/unwind_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "symbols/arch/constants_x86_64.h"
#elif defined(__aarch64__)
#include "symbols/arch/constants_arm64.h"
#else
#error "functop has no support for this processor"
#endif

/* The registers to ask perf for, and how to put its answer into DWARF's order. */
extern const uint64_t arch_perf_registers;
void arch_registers_from_perf(const uint64_t *sampled, uint64_t registers[REGISTER_COUNT]);
/* A bit for each register that the kernel has filled in without knowing its value. */
uint64_t arch_unknown_registers(const uint64_t registers[REGISTER_COUNT]);
/* Whether the thread is in a system call, so that its ip is past the instruction that it runs. */
bool arch_is_in_system_call(const uint64_t registers[REGISTER_COUNT]);

/* Where a direct call or jump at `address` goes, or 0. `code` has DIRECT_BRANCH_SIZE bytes. */
uint64_t arch_call_target(const uint8_t *code, uint64_t address);
uint64_t arch_jump_target(const uint8_t *code, uint64_t address);
/* The same for a conditional jump that can leave its function, of FAR_CONDITIONAL_JUMP_SIZE bytes.
 */
uint64_t arch_far_conditional_target(const uint8_t *code, uint64_t address);
/* The length of the landing pad that a function may start with, or 0. */
size_t arch_landing_pad_size(const uint8_t *code, size_t size);

/* The address of the slot that a PLT stub jumps through, or 0. */
uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address);
/* Whether a PLT starts with the stub that calls the dynamic linker. */
bool arch_plt_is_lazy(const uint8_t *code, size_t size);
/*
 * A lazy PLT stub pushes a word part-way through. If this DWARF expression says so, returns the
 * offset within a stub from which the word is on the stack; else 0.
 */
unsigned arch_plt_push_offset(const uint8_t *expression, size_t size);

/* Adds entries for the code of the vDSO, if this processor's comes without CFI. */
void arch_flatten_vdso(struct unwind_table *table, const uint8_t *code, size_t size,
		       uint64_t address);
