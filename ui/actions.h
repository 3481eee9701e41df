/* The one table of what keys do. It feeds dispatch, the footer, the help and the manual page. */
#pragma once

#include "ui/keys.h"

#include <stddef.h>

/* clang-format off */
/* X(name, keys, how the keys are written, footer label, help) in groups; a group starts with G. */
#define ACTIONS(G, X) \
	G("Moving") \
	X(UP, K(KEY_ARROW_UP, 'k'), "Up k", "", "previous row") \
	X(DOWN, K(KEY_ARROW_DOWN, 'j'), "Down j", "", "next row") \
	X(PAGE_UP, K(KEY_PAGE_UP), "PgUp", "", "previous page") \
	X(PAGE_DOWN, K(KEY_PAGE_DOWN), "PgDn", "", "next page") \
	X(FIRST, K('g', KEY_TO_START), "g Home", "", "first row") \
	X(LAST, K('G', KEY_TO_END), "G End", "", "last row") \
	X(PANE, K('1', '2', '3', '4', '5', '6'), "1-6", "", "symbols, graph, probes, flame, processes, log") \
	X(NEXT_PANE, K('\t'), "Tab", "pane", "next pane") \
	X(MAXIMISE, K('O'), "O", "", "give the pane the whole screen") \
	G("Trees") \
	X(EXPAND, K(KEY_ARROW_RIGHT), "Right", "expand", "expand") \
	X(COLLAPSE, K(KEY_ARROW_LEFT), "Left", "collapse", "collapse, or go to the parent") \
	X(EXPAND_ALL, K('E'), "E", "", "expand all") \
	X(COLLAPSE_ALL, K('C'), "C", "", "collapse all") \
	X(PARENT, K('u'), "u", "", "parent") \
	X(COSTLIEST, K('l'), "l", "costliest", "costliest child; in code, the next hottest line") \
	G("Drilling") \
	X(ENTER, K('\r', '\n'), "Enter", "callers", "callers, callees and wakers; open a slow call; zoom in on a flame, process or image") \
	X(RELATIVES, K('r'), "r", "callers", "callers and callees, in the flame pane too") \
	X(BACK, K(KEY_ESCAPE), "Esc", "back", "go back; then clear the filter, search and zoom") \
	X(ANNOTATE, K('a'), "a", "annotate", "source and assembly of the function, with their samples") \
	X(NEXT_VIEW, K('v'), "v", "view", "group by symbol, image, process or thread; single calls; callers; slow calls") \
	X(ZOOM_TASK, K('t'), "t", "zoom", "zoom to the thread or process") \
	X(ZOOM_IMAGE, K('d'), "d", "", "zoom to the image") \
	X(HIDE_KERNEL, K('K'), "K", "", "hide kernel code") \
	X(HIDE_USER, K('U'), "U", "", "hide user code") \
	X(HIDE_NATIVE, K('P'), "P", "no native", "only functions of Python, Java and JavaScript, with the time of the native code that they call") \
	X(HIDE_IDLE, K('y'), "y", "hide idle", "hide the threads that only wait for work, or show them") \
	X(INVERT, K('i'), "i", "invert", "turn the flame graph leaf first") \
	G("Rows") \
	X(SEARCH, K('/'), "/", "search", "search") \
	X(NEXT_MATCH, K('n'), "n", "next", "next match") \
	X(PREVIOUS_MATCH, K('N'), "N", "", "previous match") \
	X(FILTER, K('\\'), "\\", "filter", "show only the rows that match") \
	X(SORT, K('s'), "s", "sort", "next sort order") \
	X(FREEZE, K('Z'), "Z", "freeze", "freeze the figures; counting goes on") \
	X(RESET, K('z'), "z", "", "reset all counts") \
	X(CUMULATIVE, K('c'), "c", "", "samples of the last 10 s, or all of them") \
	G("Time") \
	X(EARLIER, K('['), "[", "earlier", "step back, through the last ten minutes or a whole file") \
	X(LATER, K(']'), "]", "later", "step forward; Esc leaves the past") \
	X(SHORTER, K('{'), "{", "", "look at a shorter stretch of time") \
	X(LONGER, K('}'), "}", "", "look at a longer one") \
	X(COMPARE, K('='), "=", "compare", "compare this time with the time before it, or stop that; in a file with a trigger, the trouble with the calm") \
	X(COMPARED_EARLIER, K('<'), "<", "", "compare with an earlier time") \
	X(COMPARED_LATER, K('>'), ">", "", "compare with a later time") \
	G("Changing the kernel; each asks first") \
	X(PIDS, K('p'), "p", "pids", "choose the processes to watch") \
	X(EVENT, K('M'), "M", "measure", "measure another event: off-cpu, wall, alloc, leaks, page-faults...; in a file, show another") \
	X(PROBE, K('b'), "b", "probe", "count a function's calls by stack, or stop that") \
	X(EDIT_PROBE, K('e'), "e", "edit", "edit the probe") \
	X(TRACE, K('f'), "f", "trace", "time the calls below a function, or stop that; go on into a system call") \
	X(FUNCTIONS, K('m'), "m", "count calls", "count kernel functions by caller, with the flat tracer") \
	X(EXCLUDE, K('x'), "x", "exclude", "exclude the function from tracing; remove the probe or the user root") \
	X(TRACE_FILTER, K('F'), "F", "filters", "edit the functions to trace (set_ftrace_filter)") \
	X(NOTRACE, K('X'), "X", "", "edit the functions to exclude (set_ftrace_notrace)") \
	X(DEPTH, K('D'), "D", "", "depth of the graph") \
	X(THRESHOLD, K('L'), "L", "", "keep only calls of a root that take this long") \
	X(INTERRUPTS, K('I'), "I", "", "interrupts in the graph") \
	X(SLEEP_TIME, K('S'), "S", "", "time asleep in the graph") \
	X(NARROW, K('W'), "W", "", "hook only known callees, or everything") \
	X(BUDGET, K('B'), "B", "exact", "lift or set the limit on the cost of tracing") \
	X(TRACING, K('T'), "T", "on/off", "tracing on or off; pause or resume the probe") \
	G("In the graph and the probes") \
	X(SLOWEST, K('o'), "o", "slowest", "why a function's slowest calls were slow; in the graph, the root's slowest call") \
	X(HISTOGRAM, K('H'), "H", "histogram", "histograms of the row") \
	G("Other") \
	X(SAVE, K('w'), "w", "save", "save a recording, or this view as text, JSON, CSV, SVG, pprof or for Firefox") \
	X(REDRAW, K(CONTROL('L')), "Ctrl-L", "", "redraw") \
	X(HELP, K('?', 'h'), "? h", "help", "this help") \
	X(QUIT, K('q'), "q", "quit", "quit")

/* clang-format on */

#define ACTION_SKIP(...)
#define ACTION_ID(name, ...) ACTION_##name,
enum action {
	ACTIONS(ACTION_SKIP, ACTION_ID) ACTION_NONE
};

struct action_entry {
	const char *group; /* set only in a heading, which has nothing else */
	enum action action;
	int keys[7];
	const char *key_names, *label, *help;
};

extern const struct action_entry action_entries[];
extern const size_t action_entry_count;

/* How far down it moves a cursor, or up if negative; 0 for an action that does not. */
long action_rows(enum action action, int page);
enum action action_for_key(int key);
const struct action_entry *action_entry(enum action action);
