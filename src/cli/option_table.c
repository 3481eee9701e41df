#include "cli/option_table.h"

#include "format/export/exporters.h"

#define TOP (1U << SUBCOMMAND_TOP)
#define RECORD (1U << SUBCOMMAND_RECORD)
#define OPEN (1U << SUBCOMMAND_OPEN)
#define REPORT (1U << SUBCOMMAND_REPORT)
#define ANNOTATE (1U << SUBCOMMAND_ANNOTATE)
#define DIFF (1U << SUBCOMMAND_DIFF)
#define READING (OPEN | REPORT | ANNOTATE | DIFF)
#define LIVE (TOP | RECORD)
#define SHOWING (TOP | OPEN | REPORT | DIFF)

/* Tracing's settings are made in this order: choosing a tracer undoes some that come after it. */
const struct option_entry option_entries[] = {
	{ .help = "What to watch (default: the whole system, or else your own processes)" },
	{ OPTION_PID, LIVE, "pid", "PID,...",
	  "these processes, and the children that they start from now on" },
	{ OPTION_COMM, LIVE, "comm", "NAME", "processes with this name" },
	{ OPTION_CHILDREN, LIVE, "children", NULL,
	  "with -p or --comm: also the children that they have already, such as a server's "
	  "workers" },
	{ OPTION_CGROUP, LIVE, "cgroup", "PATH", "this cgroup and those below it" },
	{ OPTION_CPUS, LIVE, "cpus", "LIST", "only on these CPUs, such as 0,2-5" },
	{ OPTION_RATE, LIVE, "rate", "HZ", "samples a second (999; whole system 99; 0 is off)" },
	{ OPTION_DURATION, LIVE, "duration", "SECONDS", "stop after this long" },
	{ .help = "What to measure (default: CPU time)" },
	{ OPTION_OFF_CPU, LIVE, "off-cpu", NULL, "time spent waiting" },
	{ OPTION_WALL, LIVE, "wall", NULL, "time spent running and waiting" },
	{ OPTION_ALLOC, LIVE, "alloc", NULL, "bytes from malloc, operator new and their like" },
	{ OPTION_LEAKS, LIVE, "leaks", NULL, "those of them that have not been freed since" },
	{ OPTION_EVENT, LIVE | READING, "event", "EVENT",
	  "such as page-faults, cycles or sched:sched_switch; in a file, one of those it has" },
	{ OPTION_PERIOD, LIVE, "period", "N", "take one sample for every N of the event" },
	{ OPTION_NO_RUNTIMES, LIVE, "no-runtimes", NULL,
	  "only native stacks, without the functions of Python, Java and JavaScript" },
	{ .help = "Timing and counting calls" },
	{ OPTION_SETS + SETTING_ROOTS, LIVE, "graph", "FUNCTION",
	  "time the calls below it, or below a user IMAGE:FUNCTION; repeatable; all: no root" },
	{ OPTION_SETS + SETTING_FUNCTIONS, LIVE, "functions", NULL,
	  "count calls by function and caller instead" },
	{ OPTION_SETS + SETTING_FILTER, LIVE, "filter", "GLOB",
	  "trace only these functions; repeatable" },
	{ OPTION_SETS + SETTING_NOTRACE, LIVE, "notrace", "GLOB",
	  "do not trace these functions; repeatable" },
	{ OPTION_SETS + SETTING_DEPTH, LIVE, "depth", "N",
	  "levels of the graph (12 in the kernel, 1 in user code; 0 is no limit)" },
	{ OPTION_SETS + SETTING_THRESHOLD, LIVE, "threshold", "TIME",
	  "count only the calls of a --graph function that take this long, such as 5ms" },
	{ OPTION_SETS + SETTING_INTERRUPTS, LIVE, "irqs", NULL, "show interrupts in the graph" },
	{ OPTION_SETS + SETTING_SLEEP_TIME, LIVE, "no-sleep-time", NULL,
	  "leave time asleep out of the graph" },
	{ OPTION_SETS + SETTING_NARROW, LIVE, "no-narrow", NULL,
	  "keep every function hooked, at a higher cost" },
	{ OPTION_SETS + SETTING_TRACING, TOP, "tracing-off", NULL,
	  "set tracing up, but wait for the T key" },
	{ OPTION_SETS + SETTING_BUDGET, LIVE, "budget", "PERCENT",
	  "of one CPU that tracing may cost; 0 is no limit (20, but 0 for record -- COMMAND)" },
	{ .help = "Probes" },
	{ OPTION_SETS + SETTING_PROBE, LIVE, "probe", "SPEC",
	  "count calls by stack, and explain slow ones: [IMAGE:]POINT [until=POINT] [sum=EXPR] "
	  "[hist=EXPR] [by=EXPR] [time] [slow=TIME] [wide] [if EXPR OP VALUE]; repeatable" },
	{ .help = "Waiting for trouble" },
	{ OPTION_KEEP, RECORD, "keep", "SECONDS",
	  "hold only the last SECONDS, and write FILE.1, FILE.2 and so on when a condition holds "
	  "or SIGUSR1 comes" },
	{ OPTION_WHEN, RECORD, "when", "CONDITION",
	  "'cpu>N%' of one CPU; 'pressure:cpu>N%', also io and memory; slow, for a call that slow= "
	  "or --threshold catches; or exit; repeatable" },
	{ OPTION_AFTER, RECORD, "after", "SECONDS", "how long each file goes on after that (5)" },
	{ OPTION_MAX_FILES, RECORD, "max-files", "N",
	  "past this many of its own files, remove the oldest (10)" },
	{ .help = "Where symbols are" },
	{ OPTION_SYMFS, LIVE | READING, "symfs", "DIR", "unstripped files or debug files" },
	{ OPTION_VMLINUX, LIVE | READING, "vmlinux", "FILE", "the profiled kernel, with symbols" },
	{ OPTION_MAP, LIVE | READING, "map", "FILE", "its System.map, or a copy of its kallsyms" },
	{ OPTION_SOURCE_DIR, TOP | OPEN | REPORT | ANNOTATE, "source-dir", "DIR",
	  "source code, for annotation; repeatable" },

	{ .help = "Reading a file" },
	{ OPTION_FROM, READING, "from", "SECONDS",
	  "only what happened after this, from its start" },
	{ OPTION_TO, READING, "to", "SECONDS", "only what happened up to this" },
	{ OPTION_SOURCE, REPORT | ANNOTATE, "source", NULL, "annotate the source (default: both)" },
	{ OPTION_ASSEMBLY, REPORT | ANNOTATE, "asm", NULL, "annotate the assembly" },
	{ OPTION_RESET, REPORT, "reset", NULL, "set /proc/profile to zero after the report" },
	{ .help = "Output" },
	{ OPTION_BATCH, TOP | DIFF, "batch", NULL, "print text, as top -b does" },
	{ OPTION_DELAY, TOP, "delay", "SECONDS", "between refreshes (1)" },
	{ OPTION_COUNT, TOP, "count", "COUNT", "stop after this many refreshes" },
	{ OPTION_CUMULATIVE, TOP, "cumulative", NULL, "all samples, not those of the last 10 s" },
	{ OPTION_OUTPUT, RECORD | REPORT | ANNOTATE | DIFF, "output", "FILE",
	  "where to write; - is standard output. A report's ending chooses its format" },
	{ OPTION_FORCE, RECORD | REPORT | ANNOTATE | DIFF, "force", NULL, "overwrite that file" },
	{ OPTION_VIEW, TOP | REPORT | DIFF, "view", "VIEW", "what to print; see below" },
	{ OPTION_FORMAT, REPORT | ANNOTATE | DIFF, "format", "FORMAT",
	  "how to print it; see below" },
	{ OPTION_SYMBOL, TOP | REPORT | DIFF, "symbol", "FUNCTION",
	  "whose callers, callees or code to show" },
	{ OPTION_SORT, SHOWING, "sort", "KEY", "self, total, name or image" },
	{ OPTION_IMAGE, SHOWING | ANNOTATE, "image", "NAME", "show only this image's functions" },
	{ OPTION_HIDE_KERNEL, SHOWING, "hide-kernel", NULL, "hide kernel code" },
	{ OPTION_HIDE_USER, SHOWING, "hide-user", NULL, "hide user code" },
	{ OPTION_HIDE_NATIVE, SHOWING, "hide-native", NULL,
	  "show only the functions of Python, Java and JavaScript, each with the time of the "
	  "native code that it calls" },
	{ OPTION_HIDE_IDLE, SHOWING, "hide-idle", NULL,
	  "with --off-cpu or --wall: hide the threads that only wait for work" },
	{ OPTION_ASCII, TOP | OPEN | DIFF, "ascii", NULL, "draw with ASCII only" },
	{ OPTION_NO_COLOR, TOP | OPEN | DIFF, "no-color", NULL,
	  "draw without colour, as NO_COLOR does" },
	{ OPTION_HELP, UINT_MAX, "help", NULL, "this text" },
	{ OPTION_VERSION, UINT_MAX, "version", NULL, "the version" },
};

const size_t option_entry_count = ARRAY_SIZE(option_entries);

static void print_names(FILE *out, const char *title, text_list names)
{
	fprintf(out, "\n%s:", title);
	for (size_t i = 0; i < names.count; i++)
		fprintf(out, "%s%s", !i ? " " : i % 7 ? ", " : ",\n       ", names.items[i]);
	text_list_free(&names);
}

void options_print_help(FILE *out)
{
	enum {
		HELP_COLUMN = 27
	};

	fputs("Usage: functop [OPTIONS] [-- COMMAND...]                 live view\n"
	      "       functop record -o FILE [OPTIONS] [-- COMMAND...]  record, with no screen\n"
	      "       functop record -o FILE --keep SECONDS --when ...  write only when trouble "
	      "comes\n"
	      "       functop open FILE                                 the same view on a file\n"
	      "       functop report FILE [--view VIEW] [--format FORMAT] [-o FILE]\n"
	      "       functop annotate FILE SYMBOL [--source] [--asm]\n"
	      "       functop diff OLD NEW                              what has changed\n"
	      "       functop doctor                                    what works here\n",
	      out);
	for (const struct option_entry *entry = option_entries;
	     entry < option_entries + option_entry_count; entry++) {
		if (!entry->id) {
			fprintf(out, "\n%s:\n", entry->help);
			continue;
		}

		int column = entry->id < OPTION_LONG_ONLY ? fprintf(out, "  -%c, ", entry->id)
							  : fprintf(out, "  ");
		column += fprintf(out, "--%s %s", entry->name,
				  entry->argument ? entry->argument : "");
		fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - column, 1), "", entry->help);
	}
	print_names(out, "Views", report_view_names());
	print_names(out, "Formats", exporter_names());
	fputs("\nIn the live view, ? lists the keys.\n", out);
}
