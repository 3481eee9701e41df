libfunctop_a_SOURCES += \
	src/bpf_host/bpf_loader.c src/bpf_host/bpf_loader.h \
	src/bpf_host/bpf_maps.c src/bpf_host/bpf_maps.h \
	src/bpf_host/bpf_refusal.c src/bpf_host/bpf_refusal.h \
	src/bpf_host/bpf_unwind_tables.c src/bpf_host/bpf_unwind_tables.h \
	src/bpf_host/btf_excerpt.c src/bpf_host/btf_excerpt.h \
	src/bpf_host/cookie_relay.c src/bpf_host/cookie_relay.h \
	src/bpf_host/count_maps.c src/bpf_host/count_maps.h \
	src/bpf_host/frame_programs.c src/bpf_host/frame_programs.h \
	src/bpf_host/kernel_lookup.c src/bpf_host/kernel_lookup.h \
	src/bpf_host/loaded_program.h \
	src/bpf_host/link_closing.c src/bpf_host/link_closing.h \
	src/bpf_host/python_maps.c src/bpf_host/python_maps.h \
	src/bpf_host/scope_filter.c src/bpf_host/scope_filter.h \
	src/bpf_host/tenants.c src/bpf_host/tenants.h \
	src/bpf_host/trap_cost.c src/bpf_host/trap_cost.h \
	src/bpf_host/uprobe_link.c src/bpf_host/uprobe_link.h
