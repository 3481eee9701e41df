#include "linux/event_spec.h"

#include "base/file.h"
#include "base/suggest.h"
#include "linux/tracefs.h"

#include <linux/perf_event.h>

#define PERIOD_CLAUSE "period="

enum {
	/* The kernel's timer is never set closer, in nanoseconds. */
	SHORTEST_TIMER_PERIOD = 10000,
};

struct named_event {
	const char *name, *alias;
	enum event_family family;
	uint32_t config;
	bool is_of_kernel;
};

static const struct named_event named_events[] = {
	{ "cpu", .family = FAMILY_CPU },
	{ "off-cpu", .family = FAMILY_OFF_CPU },
	{ "wall", NULL, FAMILY_WALL, .config = PERF_COUNT_SW_CPU_CLOCK },
	{ "alloc", .family = FAMILY_ALLOC },
	{ "leaks", .family = FAMILY_LEAKS },
	{ "cpu-clock", NULL, FAMILY_TIMER, .config = PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", NULL, FAMILY_TIMER, .config = PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", "faults", FAMILY_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", NULL, FAMILY_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", NULL, FAMILY_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "alignment-faults", NULL, FAMILY_SOFTWARE, .config = PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", NULL, FAMILY_SOFTWARE, .config = PERF_COUNT_SW_EMULATION_FAULTS },
	{ "context-switches", "cs", FAMILY_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
	  true },
	{ "cpu-migrations", "migrations", FAMILY_SOFTWARE, .config = PERF_COUNT_SW_CPU_MIGRATIONS,
	  true },
	{ "cgroup-switches", NULL, FAMILY_SOFTWARE, .config = PERF_COUNT_SW_CGROUP_SWITCHES, true },
	{ "cycles", "cpu-cycles", FAMILY_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", FAMILY_HARDWARE,
	  .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", NULL, FAMILY_HARDWARE, .config = PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", FAMILY_HARDWARE,
	  .config = PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", "idle-cycles-backend", FAMILY_HARDWARE,
	  .config = PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
};

/* By the kernel's numbers. An event's config has the cache, the operation and the result. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const cache_accesses[][2] = { { "loads", "load-misses" },
						 { "stores", "store-misses" },
						 { "prefetches", "prefetch-misses" } };

#define CACHE_EVENT_COUNT (ARRAY_SIZE(caches) * ARRAY_SIZE(cache_accesses) * 2)

static char *cache_event(size_t index, uint64_t *config)
{
	size_t result = index % 2, operation = index / 2 % ARRAY_SIZE(cache_accesses),
	       cache = index / 2 / ARRAY_SIZE(cache_accesses);

	*config = cache | operation << 8 | result << 16;
	return xasprintf("%s-%s", caches[cache], cache_accesses[operation][result]);
}

static bool find_named(struct event_spec *spec, const char *name)
{
	for (const struct named_event *event = named_events;
	     event < named_events + ARRAY_SIZE(named_events); event++) {
		if (strcmp(name, event->name) != 0 &&
		    strcmp(name, event->alias ?: event->name) != 0)
			continue;
		text_copy(spec->name, event->name);
		spec->family = event->family;
		spec->type =
			event->family == FAMILY_HARDWARE ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
		spec->config = event->config;
		spec->is_of_kernel = event->is_of_kernel;
		return true;
	}
	return false;
}

const char *event_spec_name_of(uint32_t type, uint64_t config)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct named_event *event = &named_events[i];
		bool is_software =
			event->family == FAMILY_TIMER || event->family == FAMILY_SOFTWARE;

		/* On a hybrid CPU, the upper half says which kind of core it is for. */
		if (event->config == (uint32_t)config &&
		    (event->family == FAMILY_HARDWARE ? type == PERF_TYPE_HARDWARE
						      : is_software && type == PERF_TYPE_SOFTWARE))
			return event->name;
	}
	return NULL;
}

/* A cache's event, or one by its number in the CPU's manual, such as r01c4. */
static bool find_counter(struct event_spec *spec, const char *name)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
	bool is_found = digits && digits <= 16 && !name[1 + digits];

	spec->family = FAMILY_HARDWARE;
	spec->type = is_found ? PERF_TYPE_RAW : PERF_TYPE_HW_CACHE;
	spec->config = is_found ? strtoull(name + 1, NULL, 16) : 0;
	for (size_t i = 0; !is_found && i < CACHE_EVENT_COUNT; i++) {
		char *known = cache_event(i, &spec->config);

		is_found = !strcasecmp(known, name);
		free(known);
	}
	text_copy(spec->name, name);
	return is_found;
}

static void add_tracepoints(text_list *names)
{
	struct error unused;
	int root = tracefs_open(&unused);
	char *list = root < 0 ? NULL : tracefs_read(root, NULL, "available_events"), *rest = list;

	for (const char *line; list && (line = text_next_line(&rest));)
		text_list_add(names, line);
	free(list);
	file_close(&root);
}

text_list event_spec_names(void)
{
	text_list names = { 0 };
	uint64_t unused;

	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++)
		text_list_add(&names, named_events[i].name);
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++)
		vec_push(&names, cache_event(i, &unused));
	add_tracepoints(&names);
	return names;
}

static bool refuse_unknown(const char *name, struct error *error)
{
	struct suggestions near = { .wanted = name };
	text_list names = event_spec_names();
	const char *whole = NULL;

	vec_foreach(known, &names) {
		const char *colon = strchr(*known, ':');

		suggest_consider(&near, *known);
		if (colon && !strcmp(colon + 1, name))
			whole = *known;
	}
	if (whole)
		error_format(error, true, "there is no event '%s'; did you mean %s?", name, whole);
	else
		error_format(error, true,
			     strchr(name, ':') ? "this kernel has no tracepoint '%s'%s"
					       : "there is no event '%s'%s",
			     name,
			     near.count ? suggest_phrase(&near)
					: "; try page-faults, cycles or a tracepoint such as "
					  "sched:sched_switch");
	text_list_free(&names);
	return false;
}

static bool find_tracepoint(struct event_spec *spec, const char *name, struct error *error)
{
	const char *colon = strchr(name, ':');

	if (!colon || strpbrk(name, "/."))
		return refuse_unknown(name, error);

	spec->family = FAMILY_TRACEPOINT;

	struct error cause;
	int root = tracefs_open(&cause);
	if (root < 0)
		return error_set(error, "cannot look for the tracepoint '%s': %s", name,
				 cause.message);

	char *id =
		tracefs_read(root, NULL, "events/%.*s/%s/id", (int)(colon - name), name, colon + 1);
	bool may_read = !faccessat(root, "available_events", R_OK, AT_EACCESS);
	bool is_found = id && text_to_number(id, UINT32_MAX, &spec->config);
	free(id);
	file_close(&root);
	text_copy(spec->name, name);
	spec->type = PERF_TYPE_TRACEPOINT;
	spec->is_of_kernel = true;
	if (!is_found && !may_read)
		return error_set(error, "tracepoints need root; run functop with sudo");
	return is_found || refuse_unknown(name, error);
}

static bool parse_name(struct event_spec *spec, char *name, struct error *error)
{
	spec->excludes_kernel = text_ends_with(name, ":u");
	spec->excludes_user = text_ends_with(name, ":k");

	bool has_modifier = spec->excludes_kernel || spec->excludes_user;
	if (has_modifier)
		name[strlen(name) - 2] = '\0';
	if (!find_named(spec, name) && !find_counter(spec, name) &&
	    !find_tracepoint(spec, name, error))
		return false;
	if (!has_modifier)
		return true;
	if (spec->is_of_kernel || spec->family < FAMILY_TIMER)
		return error_reject(error, "%s takes no :u or :k", name);

	size_t length = strlen(spec->name);
	snprintf(spec->name + length, sizeof(spec->name) - length, ":%c",
		 spec->excludes_kernel ? 'u' : 'k');
	return true;
}

static bool parse_period(struct event_spec *spec, const char *clause, struct error *error)
{
	if (!*clause)
		return true;
	if (!text_starts_with(clause, PERIOD_CLAUSE))
		return error_reject(error,
				    "give one event, and at most " PERIOD_CLAUSE "N after it");
	clause += strlen(PERIOD_CLAUSE);
	if (!text_to_number(clause, INT64_MAX, &spec->period) || !spec->period)
		return error_reject(error, "'%s' is not a period of 1 or more", clause);
	if (spec->family == FAMILY_CPU)
		return error_reject(error, "a period needs an event, such as cycles or cpu-clock");
	if (spec->family < FAMILY_TIMER)
		return error_reject(error, "%s takes no period", spec->name);
	return spec->family != FAMILY_TIMER || spec->period >= SHORTEST_TIMER_PERIOD ||
	       error_reject(error, "the period of %s is in nanoseconds, and at least %d",
			    spec->name, SHORTEST_TIMER_PERIOD);
}

bool event_spec_parse(struct event_spec *spec, const char *text, struct error *error)
{
	char *copy = xstrdup(text), *name = text_trim(copy), *clause = name + strcspn(name, " ");

	*spec = (struct event_spec){ 0 };
	if (*clause)
		*clause++ = '\0';

	bool is_valid = (!*name || parse_name(spec, name, error)) &&
			parse_period(spec, text_trim(clause), error);
	free(copy);
	return is_valid;
}

const char *event_spec_meaning(const struct event_spec *spec)
{
	static const char *const meanings[] = {
		[FAMILY_CPU] = "samples of CPU time",
		[FAMILY_OFF_CPU] = "time spent waiting",
		[FAMILY_WALL] = "time spent running and waiting",
		[FAMILY_ALLOC] = "bytes allocated",
		[FAMILY_LEAKS] = "bytes allocated and not freed since",
		[FAMILY_TIMER] = "samples of CPU time, by a timer",
		[FAMILY_SOFTWARE] = "every hit; add period=N to sample",
		[FAMILY_TRACEPOINT] = "every hit; add period=N to sample",
		[FAMILY_HARDWARE] = "samples of a hardware counter",
	};

	return spec->period ? "a sample for each period" : meanings[spec->family];
}
