libfunctop_a_SOURCES += \
	src/resolve/address_space.c src/resolve/address_space.h \
	src/resolve/context.h \
	src/resolve/file_names.c src/resolve/file_names.h \
	src/resolve/inlines.c src/resolve/inlines.h \
	src/resolve/interruptions.c src/resolve/interruptions.h \
	src/resolve/kernel_frames.c src/resolve/kernel_frames.h \
	src/resolve/kernel_names.c src/resolve/kernel_names.h \
	src/resolve/known_stacks.c src/resolve/known_stacks.h \
	src/resolve/mapped_file.c src/resolve/mapped_file.h \
	src/resolve/moved_code.c src/resolve/moved_code.h \
	src/resolve/process_table.c src/resolve/process_table.h \
	src/resolve/recent_code.c src/resolve/recent_code.h \
	src/resolve/resolver.c src/resolve/resolver.h \
	src/resolve/resolver_state.h \
	src/resolve/runtime/hotspot/hotspot_blobs.c src/resolve/runtime/hotspot/hotspot_blobs.h \
	src/resolve/runtime/hotspot/hotspot_code.c src/resolve/runtime/hotspot/hotspot_code.h \
	src/resolve/runtime/hotspot/hotspot_layout.c src/resolve/runtime/hotspot/hotspot_layout.h \
	src/resolve/runtime/hotspot/hotspot_lookahead.c src/resolve/runtime/hotspot/hotspot_lookahead.h \
	src/resolve/runtime/hotspot/hotspot_methods.c src/resolve/runtime/hotspot/hotspot_methods.h \
	src/resolve/runtime/hotspot/hotspot_objects.c src/resolve/runtime/hotspot/hotspot_objects.h \
	src/resolve/runtime/hotspot/hotspot_origin.c src/resolve/runtime/hotspot/hotspot_origin.h \
	src/resolve/runtime/hotspot/hotspot_runtime.c \
	src/resolve/runtime/hotspot/hotspot_sites.c src/resolve/runtime/hotspot/hotspot_sites.h \
	src/resolve/runtime/hotspot/hotspot_step.c src/resolve/runtime/hotspot/hotspot_step.h \
	src/resolve/runtime/hotspot/hotspot_streams.c src/resolve/runtime/hotspot/hotspot_streams.h \
	src/resolve/runtime/hotspot/hotspot_stubs.c src/resolve/runtime/hotspot/hotspot_stubs.h \
	src/resolve/runtime/hotspot/hotspot_tables.c src/resolve/runtime/hotspot/hotspot_tables.h \
	src/resolve/runtime/hotspot/hotspot_text.c src/resolve/runtime/hotspot/hotspot_text.h \
	src/resolve/runtime/hotspot/hotspot_threads.c src/resolve/runtime/hotspot/hotspot_threads.h \
	src/resolve/runtime/hotspot/hotspot_vm.c src/resolve/runtime/hotspot/hotspot_vm.h \
	src/resolve/runtime/hotspot/hotspot_watch.c src/resolve/runtime/hotspot/hotspot_watch.h \
	src/resolve/runtime/hotspot/hotspot_walk.c src/resolve/runtime/hotspot/hotspot_walk.h \
	src/resolve/runtime/examiner.c src/resolve/runtime/examiner.h \
	src/resolve/runtime/inherited_map.c src/resolve/runtime/inherited_map.h \
	src/resolve/runtime/perf_map_runtime.c \
	src/resolve/runtime/python/python_build.c src/resolve/runtime/python/python_build.h \
	src/resolve/runtime/python/python_codes.c src/resolve/runtime/python/python_codes.h \
	src/resolve/runtime/python/python_interpreter.c src/resolve/runtime/python/python_interpreter.h \
	src/resolve/runtime/python/python_layout.c src/resolve/runtime/python/python_layout.h \
	src/resolve/runtime/python/python_lines.c src/resolve/runtime/python/python_lines.h \
	src/resolve/runtime/python/python_memory.c src/resolve/runtime/python/python_memory.h \
	src/resolve/runtime/python/python_programs.c src/resolve/runtime/python/python_programs.h \
	src/resolve/runtime/python/python_weave.c src/resolve/runtime/python/python_weave.h \
	src/resolve/runtime/python/python_runtime.c \
	src/resolve/runtime/runtime_file.c src/resolve/runtime/runtime_file.h \
	src/resolve/runtime/runtimes.c src/resolve/runtime/runtimes.h \
	src/resolve/runtime/script_names.c src/resolve/runtime/script_names.h \
	src/resolve/runtime/script_text.c src/resolve/runtime/script_text.h \
	src/resolve/runtime/stack_frame.h \
	src/resolve/runtime/v8/v8_build.c src/resolve/runtime/v8/v8_build.h \
	src/resolve/runtime/v8/v8_builtins.c src/resolve/runtime/v8/v8_builtins.h \
	src/resolve/runtime/v8/v8_cache.c src/resolve/runtime/v8/v8_cache.h \
	src/resolve/runtime/v8/v8_code.c src/resolve/runtime/v8/v8_code.h \
	src/resolve/runtime/v8/v8_exits.c src/resolve/runtime/v8/v8_exits.h \
	src/resolve/runtime/v8/v8_frame.h \
	src/resolve/runtime/v8/v8_functions.c src/resolve/runtime/v8/v8_functions.h \
	src/resolve/runtime/v8/v8_heap.c src/resolve/runtime/v8/v8_heap.h \
	src/resolve/runtime/v8/v8_layout.c src/resolve/runtime/v8/v8_layout.h \
	src/resolve/runtime/v8/v8_lookahead.c src/resolve/runtime/v8/v8_lookahead.h \
	src/resolve/runtime/v8/v8_positions.c src/resolve/runtime/v8/v8_positions.h \
	src/resolve/runtime/v8/v8_process.h \
	src/resolve/runtime/v8/v8_runtime.c \
	src/resolve/runtime/v8/v8_scripts.c src/resolve/runtime/v8/v8_scripts.h \
	src/resolve/runtime/v8/v8_strings.c src/resolve/runtime/v8/v8_strings.h \
	src/resolve/runtime/v8/v8_unwind.c \
	src/resolve/runtime/v8/v8_weave.c \
	src/resolve/stack_needs.h \
	src/resolve/stack_owner.c src/resolve/stack_owner.h \
	src/resolve/unused_files.c src/resolve/unused_files.h
