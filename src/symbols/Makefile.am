libfunctop_a_SOURCES += \
	src/symbols/arch/arch.h \
	src/symbols/arch/calling.c src/symbols/arch/calling.h \
	src/symbols/arch/capstone_library.c src/symbols/arch/capstone_library.h \
	src/symbols/arch/disassembly.c src/symbols/arch/disassembly.h \
	src/symbols/arch/function_code.c src/symbols/arch/function_code.h \
	src/symbols/arch/operand_text.h \
	src/symbols/arch/operation.h \
	src/symbols/arch/processors.c src/symbols/arch/processors.h \
	src/symbols/arch/system_calls.c src/symbols/arch/system_calls.h \
	src/symbols/arch/user_stack.h \
	src/symbols/arch/x86_instruction.c src/symbols/arch/x86_instruction.h \
	src/symbols/build_search.c src/symbols/build_search.h \
	src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/dwarf/abbreviations.c src/symbols/dwarf/abbreviations.h \
	src/symbols/dwarf/debug_info.c src/symbols/dwarf/debug_info.h \
	src/symbols/dwarf/dwarf_file.c src/symbols/dwarf/dwarf_file.h \
	src/symbols/dwarf/dwarf_path.c src/symbols/dwarf/dwarf_path.h \
	src/symbols/dwarf/signature.c src/symbols/dwarf/signature.h \
	src/symbols/dwarf/signature_dwarf.c \
	src/symbols/dwarf/split_link.c src/symbols/dwarf/split_link.h \
	src/symbols/dwarf/split_parts.c src/symbols/dwarf/split_parts.h \
	src/symbols/dwarf/split_units.c src/symbols/dwarf/split_units.h \
	src/symbols/elf/debug_file.c src/symbols/elf/debug_file.h \
	src/symbols/elf/debug_places.c src/symbols/elf/debug_places.h \
	src/symbols/elf/debuginfod.c src/symbols/elf/debuginfod.h \
	src/symbols/elf/elf_file.c src/symbols/elf/elf_file.h \
	src/symbols/elf/elf_maker.c src/symbols/elf/elf_maker.h \
	src/symbols/elf/elf_symbols.c src/symbols/elf/elf_symbols.h \
	src/symbols/elf/elf_unwind.c src/symbols/elf/elf_unwind.h \
	src/symbols/elf/fingerprint.c src/symbols/elf/fingerprint.h \
	src/symbols/elf/go_module.c src/symbols/elf/go_module.h \
	src/symbols/elf/gopclntab.c src/symbols/elf/gopclntab.h \
	src/symbols/elf/plt.c src/symbols/elf/plt.h \
	src/symbols/elf/runtime_exports.c src/symbols/elf/runtime_exports.h \
	src/symbols/elf/static_probes.c src/symbols/elf/static_probes.h \
	src/symbols/elf/symbol_table.c src/symbols/elf/symbol_table.h \
	src/symbols/kernel_symbols.c src/symbols/kernel_symbols.h \
	src/symbols/object_file.c src/symbols/object_file.h \
	src/symbols/object_symbols.c src/symbols/object_symbols.h \
	src/symbols/perf_map.c src/symbols/perf_map.h \
	src/symbols/recorded_kernel.c src/symbols/recorded_kernel.h \
	src/symbols/static_signature.c src/symbols/static_signature.h \
	src/symbols/symbol_paths.h \
	src/symbols/unwind/cfi.c src/symbols/unwind/cfi.h \
	src/symbols/unwind/cfi_expression.c src/symbols/unwind/cfi_expression.h \
	src/symbols/unwind/cfi_program.c src/symbols/unwind/cfi_program.h \
	src/symbols/unwind/frame_chain.c src/symbols/unwind/frame_chain.h \
	src/symbols/unwind/go_frames.c src/symbols/unwind/go_frames.h \
	src/symbols/unwind/libunwind_step.c src/symbols/unwind/libunwind_step.h \
	src/symbols/unwind/other_unwinder.c src/symbols/unwind/other_unwinder.h \
	src/symbols/unwind/skid.c src/symbols/unwind/skid.h \
	src/symbols/unwind/step.h \
	src/symbols/unwind/unwind_table.c src/symbols/unwind/unwind_table.h \
	src/symbols/unwind/unwinder.c src/symbols/unwind/unwinder.h \
	src/symbols/value_path.c src/symbols/value_path.h

if ARM64
libfunctop_a_SOURCES += src/symbols/arch/arch_arm64.c src/symbols/arch/constants_arm64.h \
	src/symbols/arch/encoding_arm64.h src/symbols/arch/operation_arm64.c \
	src/symbols/arch/operand_text_arm64.c
else
libfunctop_a_SOURCES += src/symbols/arch/arch_x86_64.c src/symbols/arch/constants_x86_64.h \
	src/symbols/arch/operation_x86_64.c \
	src/symbols/arch/operand_text_x86_64.c
endif

system_call_list.h:
	$(AM_V_GEN)echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/SYSTEM_CALL(\1)/p' | sort >$@

src/symbols/arch/system_calls.$(OBJEXT) lint: system_call_list.h
CLEANFILES += system_call_list.h
