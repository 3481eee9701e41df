#include "ui/legend.h"

#define OF(view) VIEW_BIT(VIEW_##view)
#define OF_TASKS (OF(PROCESSES) | OF(THREADS))
#define OF_TIMINGS (OF(GRAPH) | PROBE_TOTAL_VIEWS)
#define OF_SLOW_CALLS (OF(SLOW_CALL) | OF(SLOW_SUM))
#define OF_ALL UINT32_MAX

struct entry {
	uint32_t views;
	struct term term;
};

/* clang-format off */
static const char *const pages[VIEW_COUNT] = {
	[VIEW_SYMBOLS] = "Each row is a function. Those that cost the most are on top.",
	[VIEW_IMAGES] = "Each row is a program, a library or the kernel.",
	[VIEW_PROCESSES] = "Each row is a process. Those that cost the most are on top.",
	[VIEW_THREADS] = "Each row is a thread. Those that cost the most are on top.",
	[VIEW_WAITS] = "Each row is something that threads wait for, with the functions that wait for it.",
	[VIEW_STACKS] = "Each box is a function, below the one that has called it. The wider it is, the more it costs. Left to right is not time.",
	[VIEW_RELATIVES] = "These are the callers of one function, each with its own callers below it, and then the functions that it calls.",
	[VIEW_GRAPH] = "Each row is a function, timed at every call. Below it are the functions that it calls.",
	[VIEW_SLOWEST] = "These are the slowest calls, each exactly as it ran.",
	[VIEW_FUNCTIONS] = "Each row is a kernel function with the exact number of its calls. Below it are its callers.",
	[VIEW_EVENTS] = "These are the latest calls of the kernel functions, each with its caller.",
	[VIEW_PROBES] = "Each top row is a function whose calls are counted. Below it is each stack that has called it.",
	[VIEW_PROBE_CALLERS] = "Each top row is a function whose calls are counted. Below it are its callers, and theirs.",
	[VIEW_PROBED_CALLS] = "These are the latest calls, each with its arguments and its callers.",
	[VIEW_SLOW_CALLS] = "Each row is one slow call, with what it spent most of its time on.",
	[VIEW_SLOW_CALL] = "This is one slow call: where its thread ran, what it waited for, and who ended each wait.",
	[VIEW_SLOW_SUM] = "These are all slow calls added up, which shows whether they have one cause.",
	[VIEW_ANNOTATION] = "These are the lines and instructions of one function.",
	[VIEW_LOG] = "These are functop's messages, and the output of a command that it has started.",
};

/* By their titles. The first that fits a column explains it. */
static const struct entry columns[] = {
	{ OF_ALL, { "CPU%", "Its own CPU time. 100 is one whole CPU, as in top and htop." } },
	{ OF(GRAPH), { "SELF", "The part of its time that is not in the rows below it." } },
	{ OF(SLOWEST), { "SELF", "The time that is not in the rows below it." } },
	{ OF_ALL, { "SELF", "Its share of all that is measured, in its own code only." } },
	{ OF_ALL, { "TOTAL", "Its share of all, together with everything that it calls." } },
	{ OF(RELATIVES), { "SHARE", "How much of the chosen function's total goes this way." } },
	{ OF(ANNOTATION), { "SHARE", "Its share of the function's samples." } },
	{ PROBE_TOTAL_VIEWS, { "SHARE", "Its share of the probe's calls." } },
	{ OF_SLOW_CALLS, { "SHARE", "Its share of the time." } },
	{ OF_ALL, { "SHARE", "Its share of all that is measured." } },
	{ OF_ALL, { "TREND", "The last 10 s, oldest first. Each row is scaled to its own peak." } },
	{ OF_ALL, { "IMAGE", "The program, library or source file that it is in." } },
	{ OF(WAITS), { "THREADS", "How many threads are in this state at a time, on average." } },
	{ OF_ALL, { "WAITS", "How often a thread has begun to wait." } },
	{ OF(SLOWEST) | OF_SLOW_CALLS, { "TIME", "How long it took." } },
	{ OF(PROBED_CALLS) | OF(LOG), { "TIME", "When it happened, in seconds since the start." } },
	{ OF_ALL, { "TIME", "The time of all threads added up, so it can exceed the clock's." } },
	{ OF_ALL, { "BYTES", "The memory allocated in or below it. With --leaks, what of that is still held." } },
	{ OF_ALL, { "BLOCKS", "How many allocations are still held." } },
	{ OF_ALL, { "GROWTH/s", "How fast the held memory grows. A leak keeps growing." } },
	{ OF_ALL, { "HITS", "How often the event has happened in or below it." } },
	{ OF_ALL, { "COUNT", "What the file has counted in or below it." } },
	{ OF_ALL, { "ALL SAMPLES", "How many samples the time is made of." } },
	{ OF_ALL, { "TICKS", "How often the kernel's timer has found it running." } },
	{ OF_ALL, { "PER BYTE", "Those ticks divided by the size of the function." } },
	{ OF(EVENTS), { "PID", "The id of the thread." } },
	{ OF_ALL, { "PID", "The id of the process." } },
	{ OF_ALL, { "TID", "The id of the thread." } },
	{ OF_ALL, { "THREAD", "The name of the thread." } },
	{ OF_ALL, { "TASK", "The name of the thread." } },
	{ OF_ALL, { "UNIT", "Its container or systemd unit, or else the end of its cgroup." } },
	{ OF_ALL, { "CALLS", "How often it has been called since counting began." } },
	{ OF_ALL, { "CALLS/s", "Its calls a second, over the last 10 s." } },
	{ OF_ALL, { "SUM", "What the probe's sum= has added up." } },
	{ OF_ALL, { "SUM/s", "The same for each second, over the last 10 s." } },
	{ OF_ALL, { "AVG", "How long a call takes on average." } },
	{ OF_ALL, { "P99", "99 calls in 100 take at most this long." } },
	{ OF_ALL, { "MAX", "The longest call so far." } },
	{ OF_ALL, { ">10us", "How many calls took over 10 microseconds." } },
	{ OF_ALL, { ">100us", "How many of those took over 100 microseconds." } },
	{ OF_ALL, { ">1ms", "How many of those took over a millisecond." } },
	{ OF_ALL, { "PROBES", "The time that measuring adds to a call. It is left out of the times." } },
	{ OF(SLOWEST), { "AFTER", "When it began, from the start of the whole call." } },
	{ OF_ALL, { "CPU", "The CPU that it ran on." } },
	{ OF_ALL, { "FLAGS", "As in ftrace: d is interrupts off, n a pending switch, h and s in an interrupt." } },
	{ OF_ALL, { "TIMESTAMP", "The kernel's clock, in seconds." } },
	{ OF_ALL, { "TOOK", "How long the call took. With > it has not finished." } },
	{ OF_ALL, { "START", "When it began, in seconds since the start." } },
	{ OF_ALL, { "PER CALL", "The time that this takes of an average slow call." } },
	{ OF_ALL, { "BEFORE", "Its cost in the old file or the earlier time. 350 ms/s is 35% of a CPU." } },
	{ OF_ALL, { "AFTER", "The same in the new file or the later time." } },
	{ OF_ALL, { "CHANGE", "The difference. One in ( ) could be chance." } },
	{ OF_ALL, { "OLD %", "Its share of all before." } },
	{ OF_ALL, { "NEW %", "Its share of all after." } },
	{ OF_ALL, { "CHANGE %", "The difference of those shares." } },
	{ OF_ALL, { "OF TOTAL", "The change, with everything that it calls." } },
	{ OF_ALL, { "OLD CALLS", "Its calls before." } },
	{ OF_ALL, { "NEW CALLS", "Its calls after." } },
	{ OF_ALL, { "OLD TIME", "The time in its calls before, for each second." } },
	{ OF_ALL, { "NEW TIME", "The same after." } },
	{ OF_ALL, { "OLD AVG", "How long a call took on average before." } },
	{ OF_ALL, { "NEW AVG", "The same after." } },
	{ OF_ALL, { "OLD SUM", "What the probe's sum= has added up before." } },
	{ OF_ALL, { "NEW SUM", "The same after." } },
};

static const struct entry marks[] = {
	{ OF_TIMINGS, { "+ ! #", "On the left: its calls in the last 10 s took over 10 us, 100 us or 1 ms on average." } },
	{ OF(SLOWEST), { "+ ! #", "On the left: the call took over 10 us, 100 us or 1 ms." } },
	{ OF_TIMINGS | OF(SLOWEST), { "* @ $", "The same for 10 ms, 100 ms and 1 s." } },
	{ OF_TIMINGS | OF(FUNCTIONS) | OF(WAITS), { "~", "An estimate. Counting rests now and then to keep to its budget, which B lifts." } },
	{ OF_TIMINGS | OF(FUNCTIONS), { ">", "Before a figure: the true one may be higher." } },
	{ OF_TIMINGS, { "? <", "Before a time: it is too short to be measured well." } },
	{ OF(STACKS), { "colours", "Orange or yellow is native code, purple the kernel, blue Python, green Java and turquoise JavaScript. Shades only tell neighbours apart." } },
	{ OF(STACKS), { "7 callers", "Frames that nearly all samples pass through, folded into one row. Enter unfolds them." } },
	{ OF(STACKS), { "12 more", "Functions that are too narrow to name; also +12. Right steps through the widest, and Enter zooms in." } },
	{ OF(STACKS), { "a gap", "Below a box: the time in that function's own code." } },
	{ OF(SYMBOLS), { "a+0x12", "Code that has no name. Select it, and the line below says why." } },
	{ OF(SYMBOLS) | OF(RELATIVES), { "[inlined]", "The compiler has copied it into its caller." } },
};

static const struct term header[] = {
	{ "CPU", "The CPU time of all that is watched. 100% is one whole CPU." },
	{ "samples", "Each is a look at what a CPU is running. Hz is how often it looks, each second." },
	{ "truncated", "The share of stacks whose outer callers could not be found." },
	{ "lost", "Records that could not be kept, and are missing from the figures." },
	{ "own cost", "The CPU time of functop itself, in percent of one CPU." },
	{ "target cost", "How much of the watched processes' CPU time is functop's doing." },
	{ "narrowed", "Only the kernel functions that the graph has met are hooked, which costs less." },
	{ "tracing cost", "What counting and timing calls takes, in percent of one CPU." },
};
/* clang-format on */

const char *legend_of_page(struct ui *ui)
{
	return pages[ui_page(ui)->table->view];
}

static const struct term *column_term(enum view view, const char *title)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (columns[i].views & VIEW_BIT(view) && !strcmp(columns[i].term.name, title))
			return &columns[i].term;
	return NULL;
}

term_vec legend_terms(struct ui *ui)
{
	const struct page *page = ui_page(ui);
	term_vec terms = { 0 };

	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		/* A page that has had no rows has drawn no columns. */
		const char *title = !page->titles[0]  ? page->table->columns[i].title
				    : page->widths[i] ? page->titles[i]
						      : NULL;
		const struct term *term = title ? column_term(page->table->view, title) : NULL;

		if (term)
			vec_push(&terms, *term);
	}
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (marks[i].views & VIEW_BIT(page->table->view))
			vec_push(&terms, marks[i].term);
	return terms;
}

term_vec legend_of_header(void)
{
	term_vec terms = { 0 };

	vec_append(&terms, header, ARRAY_SIZE(header));
	return terms;
}
