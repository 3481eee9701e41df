libfunctop_a_SOURCES += \
	ui/actions.c ui/actions.h \
	ui/code_page.c \
	ui/dispatch.c ui/dispatch.h \
	ui/events.h \
	ui/flame_layout.c ui/flame_layout.h \
	ui/footer.c ui/footer.h \
	ui/header.c ui/header.h \
	ui/help.c ui/help.h \
	ui/histogram.c ui/histogram.h \
	ui/keys.c ui/keys.h \
	ui/labels.c ui/labels.h \
	ui/layout.c ui/layout.h \
	ui/legend.c ui/legend.h \
	ui/line.c ui/line.h \
	ui/pane_flame.c \
	ui/pane_graph.c \
	ui/pane_log.c \
	ui/pane_probes.c \
	ui/pane_processes.c \
	ui/pane_symbols.c \
	ui/picker.c ui/picker.h \
	ui/prompt.c ui/prompt.h \
	ui/questions.c ui/questions.h \
	ui/screen.c ui/screen.h \
	ui/setup_menu.c ui/setup_menu.h \
	ui/slow_pages.c \
	ui/sorting.c ui/sorting.h \
	ui/state.c ui/state.h \
	ui/table.c ui/table.h \
	ui/terminal.c ui/terminal.h \
	ui/timeline.c ui/timeline.h \
	ui/timeline_rows.c ui/timeline_rows.h \
	ui/tree_list.c ui/tree_list.h \
	ui/ui.c ui/ui.h \
	ui/waits_page.c

ui/terminals.txt:
	$(AM_V_GEN)$(MKDIR_P) ui && for name in xterm screen linux vt100; do \
		hex=$$($(INFOCMP) -0 -q -Q1 $$name) && echo $$name $$hex || exit; \
	done >$@.part && mv $@.part $@
ui/terminal.$(OBJEXT): ui/terminals.txt
CLEANFILES += ui/terminals.txt
