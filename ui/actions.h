/* The one table of what keys do. It feeds dispatch, the footer, the help and the manual page. */
#pragma once

#include "ui/keys.h"

#include <stddef.h>

/* clang-format off */
/* X(name, keys, how the keys are written, footer label, help) in groups; a group starts with G. */
#define ACTIONS(G, X) \
	G("Moving") \
	X(UP, K(KEY_ARROW_UP, 'k'), "Up k", "", "Go to the previous row.") \
	X(DOWN, K(KEY_ARROW_DOWN, 'j'), "Down j", "", "Go to the next row.") \
	X(PAGE_UP, K(KEY_PAGE_UP), "PgUp", "", "Go up a page.") \
	X(PAGE_DOWN, K(KEY_PAGE_DOWN), "PgDn", "", "Go down a page.") \
	X(FIRST, K('g', KEY_TO_START), "g Home", "", "Go to the first row.") \
	X(LAST, K('G', KEY_TO_END), "G End", "", "Go to the last row.") \
	X(PANE, K('1', '2', '3', '4', '5', '6'), "1-6", "", "Go to a pane: Symbols, Graph, Probes, Flame, Processes or Log.") \
	X(NEXT_PANE, K('\t'), "Tab", "next pane", "Go to the next pane.") \
	X(MAXIMISE, K('O'), "O", "", "Show one pane at a time, or the graph and the probes below the others.") \
	G("Trees") \
	X(EXPAND, K(KEY_ARROW_RIGHT, '+'), "Right +", "expand", "Expand the row.") \
	X(COLLAPSE, K(KEY_ARROW_LEFT, '-'), "Left -", "collapse", "Collapse the row, or go to its parent.") \
	X(EXPAND_ALL, K('E', '*'), "E *", "expand all", "Expand all rows.") \
	X(COLLAPSE_ALL, K('C'), "C", "collapse all", "Collapse all rows.") \
	X(PARENT, K('u'), "u", "", "Go to the parent.") \
	X(COSTLIEST, K('l'), "l", "costliest", "Go to the costliest callee. In code, go to the next hottest line.") \
	G("Looking closer") \
	X(ENTER, K('\r', '\n'), "Enter", "callers", "Open the row: a function's callers, callees and wakers, or a slow call. Zoom in on a process, an image or a box of the flame graph.") \
	X(RELATIVES, K('r'), "r", "callers", "Show the function's callers and callees, from any pane.") \
	X(TREE, K(FUNCTION_KEY(5)), "F5", "", "Switch between the list and the tree of callers.") \
	X(BACK, K(KEY_ESCAPE), "Esc", "back", "Go back. Then clear the filter, the search and the zoom.") \
	X(ANNOTATE, K('a'), "a", "code", "Show the function's source and instructions, with their samples.") \
	X(NEXT_VIEW, K('v'), "v", "view", "Show the pane's next view, which the footer names.") \
	X(ZOOM_TASK, K('t'), "t", "one thread", "Show only one thread or process.") \
	X(ZOOM_IMAGE, K('d'), "d", "", "Show only the functions of this program or library.") \
	X(HIDE_KERNEL, K('K'), "K", "", "Hide the kernel's functions, or show them.") \
	X(HIDE_USER, K('U'), "U", "", "Hide the programs' functions, or show them.") \
	X(HIDE_NATIVE, K('P'), "P", "hide native", "Show only Python, Java and JavaScript functions. Each gets the time of the native code that it calls.") \
	X(HIDE_IDLE, K('y'), "y", "hide idle", "Hide the threads that only wait for work, or show them.") \
	X(INVERT, K('i'), "i", "invert", "Draw the flame graph from the running functions to their callers, or back again.") \
	G("Rows") \
	X(SEARCH, K('/'), "/", "search", "Search for a name.") \
	X(SEARCH_ON, K(FUNCTION_KEY(3)), "F3", "", "Search for a name, or go to the next match.") \
	X(NEXT_MATCH, K('n'), "n", "next match", "Go to the next match.") \
	X(PREVIOUS_MATCH, K('N', FUNCTION_KEY(15)), "N", "", "Go to the previous match.") \
	X(FILTER, K('\\', FUNCTION_KEY(4)), "\\ F4", "filter", "Show only the rows that match.") \
	X(SORT, K('s'), "s", "sort", "Sort by the next column.") \
	X(SORT_MENU, K(FUNCTION_KEY(6)), "F6", "", "Choose what to sort by.") \
	X(FREEZE, K('Z'), "Z", "freeze", "Freeze the figures on the screen. Counting goes on.") \
	X(RESET, K('z'), "z", "", "Set all counts to zero.") \
	X(CUMULATIVE, K('c'), "c", "", "Show all samples since the start, or those of the last 10 s.") \
	G("Time") \
	X(EARLIER, K('['), "[", "earlier", "Step back in time, through the last ten minutes or a whole file.") \
	X(LATER, K(']'), "]", "later", "Step forward in time. Esc leaves the past.") \
	X(SHORTER, K('{'), "{", "shorter", "Look at a shorter stretch of time.") \
	X(LONGER, K('}'), "}", "longer", "Look at a longer stretch of time.") \
	X(COMPARE, K('='), "=", "compare", "Compare this time with the time before it, or stop that. In a file with a trigger, compare the trouble with the calm.") \
	X(COMPARED_EARLIER, K('<'), "<", "earlier BEFORE", "Compare with an earlier time.") \
	X(COMPARED_LATER, K('>'), ">", "later BEFORE", "Compare with a later time.") \
	G("What is watched") \
	X(SETUP, K(FUNCTION_KEY(2)), "F2", "setup", "List all settings, and change one.") \
	X(CHILDREN, K('A'), "A", "add children", "Also watch the child processes that were there before functop. The counts start again.") \
	X(PIDS, K('p'), "p", "choose processes", "Choose the processes to watch.") \
	X(EVENT, K('M'), "M", "measure", "Measure something else, such as waits, allocations or page faults. In a file, show another of its events.") \
	G("Counting and timing calls; each key asks first") \
	X(PROBE, K('b'), "b", "count calls", "Count a function's calls exactly, stack by stack, with a probe. Or stop that.") \
	X(EDIT_PROBE, K('e'), "e", "edit", "Edit the probe: time its calls, add up an argument, or count only some calls.") \
	X(SLOWEST, K('o'), "o", "why slow", "Explain the function's slowest calls. In the graph, show the slowest call as it ran.") \
	X(TRACE, K('f'), "f", "time callees", "Time the calls below a function, or stop that. On a system call, go on into the kernel.") \
	X(FUNCTIONS, K('m'), "m", "count by caller", "Count the calls of kernel functions by caller, or go back to the timed graph.") \
	X(EXCLUDE, K('x'), "x", "exclude", "Leave the kernel function out of the graph. Or remove the probe, or the program's tree.") \
	X(TRACE_FILTER, K('F'), "F", "trace only", "Choose the only kernel functions to trace (set_ftrace_filter).") \
	X(NOTRACE, K('X'), "X", "", "Choose the kernel functions to leave out (set_ftrace_notrace).") \
	X(DEPTH, K('D'), "D", "depth", "Set how many levels the graph has.") \
	X(THRESHOLD, K('L'), "L", "only slow", "Count only the calls of the graph's top function that take at least some time.") \
	X(INTERRUPTS, K('I'), "I", "", "Show interrupts in the kernel's graph, or hide them.") \
	X(SLEEP_TIME, K('S'), "S", "", "Count time asleep in the kernel's graph, or leave it out.") \
	X(NARROW, K('W'), "W", "", "Hook only the kernel functions that have been seen in the graph, or all of them.") \
	X(BUDGET, K('B'), "B", "count exactly", "Lift or set the limit on what tracing may cost. Without one, nothing is estimated.") \
	X(TRACING, K('T'), "T", "pause", "Pause or resume the graph, or the probe.") \
	G("Other") \
	X(HISTOGRAM, K('H'), "H", "histogram", "Show how long the row's calls took, or hide that.") \
	X(SAVE, K('w'), "w", "save", "Save a recording, or this view as text, JSON, CSV, SVG, pprof or for Firefox.") \
	X(NICE_OR_KILL, K(FUNCTION_KEY(7), FUNCTION_KEY(8), FUNCTION_KEY(9)), "F7-F9", "", "Show the command that renices or ends the selected process. functop itself never does either.") \
	X(REDRAW, K(CONTROL('L')), "Ctrl-L", "", "Draw the screen again.") \
	X(HELP, K('?', 'h', FUNCTION_KEY(1)), "? h F1", "help", "Show this help.") \
	X(QUIT, K('q', FUNCTION_KEY(10)), "q F10", "quit", "Quit.")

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
