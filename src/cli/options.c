#include "cli/options.h"

#include "base/clock.h"
#include "base/suggest.h"
#include "base/units.h"
#include "cli/keep_options.h"
#include "format/export/exporters.h"
#include "linux/event_spec.h"
#include "linux/procfs.h"
#include "model/probe_spec.h"
#include "sources/ftrace/ftrace.h"
#include "sources/ftrace/trace_settings.h"

#include <getopt.h>
#include <sys/stat.h>

#define SHORTEST_DELAY (10 * MILLISECOND)

static const char *const subcommand_names[] = { "",	    "record", "open",  "report",
						"annotate", "diff",   "doctor" };
static const char *const sort_names[SORT_KEY_COUNT] = { "self", "total", "name", "image" };

struct parser {
	struct options *options;
	text_buffer values[SETTING_COUNT]; /* a repeated option adds to a list */
	const char *tracing_option;	   /* one that means nothing without a tracer */
	const char *keep_option;	   /* likewise without --keep */
	const char *event, *period;
	uint64_t given; /* SETTING_BIT */
	bool wants_source, wants_assembly;
};

static size_t find_name(const char *const *names, size_t count, const char *name)
{
	size_t index = 0;

	while (index < count && strcmp(names[index], name) != 0)
		index++;
	return index;
}

static bool reads_file(const struct options *options)
{
	return options->subcommand >= SUBCOMMAND_OPEN && options->subcommand <= SUBCOMMAND_DIFF;
}

static bool set(struct parser *parser, const struct option_entry *entry, const char *text,
		struct error *error)
{
	enum setting setting = entry->id - OPTION_SETS;

	if (!text)
		text = setting == SETTING_FUNCTIONS    ? ""
		       : setting == SETTING_INTERRUPTS ? "on"
						       : "off";
	if (setting == SETTING_ROOTS && probe_spec_names_user_code(text))
		setting = SETTING_USER_ROOT;

	text_buffer *value = &parser->values[setting];
	parser->given |= SETTING_BIT(setting);
	if (setting == SETTING_PROBE && !*text)
		return error_reject(error, "it names no function");
	if (setting != SETTING_PROBE && entry->argument && !text[strspn(text, " ,")])
		return error_reject(error, "it is empty");
	if (!(ftrace_source.settings & SETTING_BIT(setting))) {
		vec_push(&parser->options->engine.requests, { setting, .text = text });
		return setting != SETTING_BUDGET || budget_parse(text, &(double){ 0 }, error);
	}
	if (setting != SETTING_ROOTS && setting != SETTING_FILTER && setting != SETTING_NOTRACE)
		value->count = 0;
	text_append(value, "%s%s", value->count ? " " : "", text);
	if (setting != SETTING_ROOTS && setting != SETTING_FUNCTIONS)
		parser->tracing_option = entry->name;

	struct trace_settings scratch = trace_settings_default();
	bool valid = trace_settings_set(&scratch, setting, value->items, error);
	trace_settings_free(&scratch);
	return valid;
}

static bool parse_seconds(const char *text, uint64_t least, uint64_t *ns, struct error *error)
{
	return (units_parse_duration(text, SECOND, ns) && *ns >= least) ||
	       error_reject(error,
			    "'%s' is not a time of %s or more; write it like 2, 0.5 or 250ms", text,
			    units_duration(least).text);
}

static bool check_pids(const char *list, struct error *error)
{
	return (*list && !list[strspn(list, "0123456789, \n")]) ||
	       error_reject(error, "'%s' is not a list of PIDs; to choose by name, use --comm",
			    list);
}

static bool choose_event(struct parser *parser, const char *name, struct error *error)
{
	if (!name[strspn(name, " ")])
		return error_reject(error, "it names no event");
	if ((strchr(name, ',') && !reads_file(parser->options)) ||
	    (parser->event && strcmp(parser->event, name) != 0))
		return error_reject(error, "a profile has one event; give only one of -e EVENT, "
					   "--off-cpu, --wall, --alloc and --leaks");
	parser->event = name;
	return true;
}

static bool apply_source_option(struct parser *parser, const struct option_entry *entry,
				const char *text, struct error *error)
{
	struct engine_config *engine = &parser->options->engine;
	struct stat status;
	uint64_t number;

	switch (entry->id) {
	case OPTION_CPUS:
		return units_parse_ranges(text, LARGEST_CPU, &engine->session.cpus) ||
		       error_reject(error, "'%s' is not a list of CPUs; write it like 0,2-5", text);
	case OPTION_RATE:
		if (!text_to_number(text, INT32_MAX, &number))
			return error_reject(error, "'%s' is not a number of samples a second",
					    text);
		engine->session.rate = (uint32_t)number;
		return true;
	case OPTION_EVENT:
		return choose_event(parser, text, error);
	case OPTION_OFF_CPU:
	case OPTION_WALL:
	case OPTION_ALLOC:
	case OPTION_LEAKS:
		return choose_event(parser, entry->name, error);
	case OPTION_PERIOD:
		parser->period = text;
		return (text_to_number(text, INT64_MAX, &number) && number) ||
		       error_reject(error, "'%s' is not a period of 1 or more", text);
	default:
		if (entry->id == OPTION_SOURCE_DIR)
			text_list_add(&engine->session.paths.source_folders, text);
		else
			engine->session.paths.symfs = text;
		return (!stat(text, &status) && S_ISDIR(status.st_mode)) ||
		       error_reject(error, "'%s' is not a directory", text);
	}
}

/* The options that only store their argument, or that they were given. */
static bool store(struct parser *parser, enum option_id id, const char *text)
{
	struct options *options = parser->options;
	struct query *query = &options->engine.query;
	const struct {
		enum option_id id;
		bool *flag;
		const char **text;
	} slots[] = {
		{ OPTION_BATCH, &options->batch, NULL },
		{ OPTION_FORCE, &options->force, NULL },
		{ OPTION_RESET, &options->resets, NULL },
		{ OPTION_SOURCE, &parser->wants_source, NULL },
		{ OPTION_ASSEMBLY, &parser->wants_assembly, NULL },
		{ OPTION_ASCII, &options->ascii, NULL },
		{ OPTION_NO_COLOR, &options->no_colour, NULL },
		{ OPTION_HELP, &options->wants_help, NULL },
		{ OPTION_VERSION, &options->wants_version, NULL },
		{ OPTION_CUMULATIVE, &query->cumulative, NULL },
		{ OPTION_HIDE_KERNEL, &query->zoom.hide_kernel, NULL },
		{ OPTION_HIDE_USER, &query->zoom.hide_user, NULL },
		{ OPTION_HIDE_NATIVE, &query->zoom.hide_native, NULL },
		{ OPTION_HIDE_IDLE, &query->zoom.hide_idle, NULL },
		{ OPTION_NO_RUNTIMES, &options->engine.session.skips_runtimes, NULL },
		{ OPTION_CHILDREN, &options->engine.session.scope.has_children, NULL },
		{ OPTION_COMM, NULL, &options->comm },
		{ OPTION_CGROUP, NULL, &options->cgroup },
		{ OPTION_OUTPUT, NULL, &options->output },
		{ OPTION_SYMBOL, NULL, &options->symbol },
		{ OPTION_IMAGE, NULL, &query->zoom.image },
		{ OPTION_VMLINUX, NULL, &options->engine.session.paths.kernel_files.vmlinux },
		{ OPTION_MAP, NULL, &options->engine.session.paths.kernel_files.map },
	};

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		if (slots[i].id != id)
			continue;
		if (slots[i].flag)
			*slots[i].flag = true;
		else
			*slots[i].text = text;
		return true;
	}
	return false;
}

static bool apply(struct parser *parser, const struct option_entry *entry, const char *text,
		  struct error *error)
{
	struct options *options = parser->options;
	text_list names;

	switch (entry->id) {
	case OPTION_PID:
		text_append(&options->pids, "%s,", text);
		return check_pids(text, error);
	case OPTION_DURATION:
		return parse_seconds(text, MILLISECOND, &options->duration, error);
	case OPTION_FROM:
		return parse_seconds(text, 0, &options->from, error);
	case OPTION_TO:
		return parse_seconds(text, MICROSECOND, &options->to, error);
	case OPTION_DELAY:
		return parse_seconds(text, SHORTEST_DELAY, &options->engine.refresh_interval,
				     error);
	case OPTION_COUNT:
		return (text_to_number(text, UINT32_MAX, &options->refresh_limit) &&
			options->refresh_limit) ||
		       error_reject(error, "'%s' is not a count of 1 or more", text);
	case OPTION_SORT:
		options->engine.query.sort =
			(enum sort_key)find_name(sort_names, SORT_KEY_COUNT, text);
		return options->engine.query.sort < SORT_KEY_COUNT ||
		       error_reject(error, "'%s' is not one of self, total, name and image", text);
	case OPTION_VIEW:
		options->view = text;
		names = report_view_names();
		return suggest_among(&names, text, error);
	case OPTION_FORMAT:
		options->format = exporter_named(text);
		names = exporter_names();
		return suggest_among(&names, text, error);
	default:
		if (entry->id >= OPTION_SETS)
			return set(parser, entry, text, error);
		if (keep_options_have(entry->id)) {
			parser->keep_option = entry->name;
			return keep_options_apply(&options->engine.recorder, entry->id, text,
						  error);
		}
		return store(parser, entry->id, text) ||
		       apply_source_option(parser, entry, text, error);
	}
}

static const struct option_entry *find_entry(int id)
{
	for (size_t i = 0; id && i < option_entry_count; i++)
		if ((int)option_entries[i].id == id)
			return &option_entries[i];
	return NULL;
}

static bool explain_bad_option(int result, const char *word, struct error *error)
{
	const struct option_entry *entry = find_entry(optopt);
	char *name = xstrndup(word, strcspn(word, "="));
	struct suggestions near = { .wanted = name };

	for (size_t i = 0; i < option_entry_count; i++) {
		char *known =
			option_entries[i].id ? xasprintf("--%s", option_entries[i].name) : NULL;

		if (known)
			suggest_consider(&near, known);
		free(known);
	}
	if (entry && result == ':')
		error_format(error, true, "%s needs a value: %s", name, entry->argument);
	else if (entry)
		error_format(error, true, "%s takes no value", name);
	else if (optopt)
		error_format(error, true, "unknown option -%c; see functop --help", optopt);
	else
		error_format(error, true, "unknown option %s%s", name,
			     near.count ? suggest_phrase(&near) : "; see functop --help");
	free(name);
	return false;
}

static bool take_operand(struct options *options, const char *word, struct error *error)
{
	struct suggestions near = { .wanted = word };

	const char **slot = !options->file				 ? &options->file
			    : options->subcommand == SUBCOMMAND_ANNOTATE ? &options->symbol
			    : options->subcommand == SUBCOMMAND_DIFF	 ? &options->new_file
									 : NULL;

	if (reads_file(options) && slot && !*slot) {
		*slot = word;
		return true;
	}
	if (options->subcommand > SUBCOMMAND_RECORD)
		return error_reject(error, "unexpected argument '%s'", word);
	if (options->subcommand == SUBCOMMAND_TOP && *word &&
	    find_name(subcommand_names, ARRAY_SIZE(subcommand_names), word) <
		    ARRAY_SIZE(subcommand_names))
		return error_reject(
			error, "put %s first and the options after it, as in: functop %s OPTIONS",
			word, word);
	for (size_t i = 1;
	     options->subcommand == SUBCOMMAND_TOP && i < ARRAY_SIZE(subcommand_names); i++)
		suggest_consider(&near, subcommand_names[i]);
	return error_reject(error, "unexpected argument '%s'%s", word,
			    near.count ? suggest_phrase(&near)
				       : "; a command to run goes after --");
}

static void explain_wrong_subcommand(const struct option_entry *entry, enum subcommand given,
				     struct error *error)
{
	text_list takers = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(subcommand_names); i++)
		if (entry->subcommands >> i & 1)
			text_list_add(&takers, i ? subcommand_names[i] : "the live view");

	char *phrase = text_list_phrase(&takers, " and ");
	error_format(error, true, "it does not go with %s, only with %s",
		     given ? subcommand_names[given] : "the live view", phrase);
	free(phrase);
}

static bool read_words(struct parser *parser, int count, char **words, const struct option *longs,
		       const char *shorts, struct error *error)
{
	struct options *options = parser->options;

	optind = 0;
	for (int id, long_index = -1;
	     (id = getopt_long(count, words, shorts, longs, &long_index)) != -1; long_index = -1) {
		const struct option_entry *entry = find_entry(id);

		if (id == 1) {
			if (!take_operand(options, optarg, error))
				return false;
			continue;
		}
		if (!entry)
			return explain_bad_option(id, words[optind - 1], error);
		if (!(entry->subcommands >> options->subcommand & 1))
			explain_wrong_subcommand(entry, options->subcommand, error);
		else if (apply(parser, entry, optarg, error))
			continue;
		return long_index < 0
			       ? error_reject(error, "-%c: %s", id, error->message)
			       : error_reject(error, "--%s: %s", entry->name, error->message);
	}
	if (options->subcommand <= SUBCOMMAND_RECORD && optind < count)
		options->command = words + optind;
	for (; !options->command && optind < count; optind++)
		if (!take_operand(options, words[optind], error))
			return false;
	return true;
}

static bool read_options(struct parser *parser, int count, char **words, struct error *error)
{
	VEC(struct option) longs = { 0 };
	text_buffer shorts = { 0 };

	/* Operands come in order, and errors are ours to word. */
	text_append(&shorts, "-:");
	for (const struct option_entry *entry = option_entries;
	     entry < option_entries + option_entry_count; entry++) {
		if (entry->id)
			vec_push(&longs,
				 { entry->name, entry->argument ? required_argument : no_argument,
				   NULL, (int)entry->id });
		if (entry->id && entry->id < OPTION_LONG_ONLY)
			text_append(&shorts, "%c%s", entry->id, entry->argument ? ":" : "");
	}
	vec_extend(&longs, longs.count + 1);

	bool valid = read_words(parser, count, words, longs.items, shorts.items, error);
	vec_free(&longs);
	vec_free(&shorts);
	return valid;
}

static bool check_combination(const struct parser *parser, struct error *error)
{
	const struct options *options = parser->options;
	const struct report_view *view = options->view ? report_view_named(options->view) : NULL;
	bool has_graph =
		     parser->given & (SETTING_BIT(SETTING_ROOTS) | SETTING_BIT(SETTING_USER_ROOT)),
	     is_flat = parser->given & SETTING_BIT(SETTING_FUNCTIONS),
	     needs_symbol = view && (view->branch || view->view == VIEW_ANNOTATION);

	if (!!options->pids.count + !!options->comm + !!options->cgroup + !!options->command > 1)
		return error_reject(error, "give only one of -p, --comm, --cgroup and a command");
	if (options->engine.session.scope.has_children && !options->pids.count && !options->comm)
		return error_reject(error, "--children goes with -p or --comm; a command, a cgroup "
					   "and the whole system have all their children already");
	if (parser->period && !parser->event)
		return error_reject(error, "--period needs -e EVENT");
	if (parser->period && options->engine.session.rate &&
	    options->engine.session.rate != DEFAULT_RATE)
		return error_reject(error, "give only one of -F and --period");
	if (has_graph && is_flat)
		return error_reject(error, "give only one of --graph and --functions");
	if (parser->tracing_option && !has_graph && !is_flat &&
	    (options->batch || options->subcommand == SUBCOMMAND_RECORD))
		return error_reject(error, "--%s needs --graph or --functions",
				    parser->tracing_option);
	if (options->subcommand == SUBCOMMAND_RECORD && !options->output)
		return error_reject(error, "record needs -o FILE");
	if (parser->keep_option && !options->engine.recorder.keep)
		return error_reject(error, "--%s needs --keep SECONDS", parser->keep_option);
	if (parser->keep_option && options->force)
		return error_reject(error,
				    "--keep never overwrites a file, so it takes no --force");
	if (options->subcommand == SUBCOMMAND_ANNOTATE && !options->symbol)
		return error_reject(error, "annotate needs a file and the name of a function");
	if (options->subcommand == SUBCOMMAND_DIFF && !options->new_file)
		return error_reject(error, "diff needs two files, the old and the new");
	if (options->subcommand == SUBCOMMAND_DIFF &&
	    !report_check_diff(options->format, view, error))
		return false;
	if (options->force && !options->output && reads_file(options))
		return error_reject(error, "--force needs -o FILE");
	if (options->format == &readprofile_exporter &&
	    (options->subcommand != SUBCOMMAND_REPORT || (view && view->view != VIEW_SYMBOLS)))
		return error_reject(error,
				    "--format readprofile shows only the symbols of a report");
	if (options->to && options->to <= options->from)
		return error_reject(error, "--to must be later than --from");
	if (reads_file(options) && !options->file)
		return error_reject(error, "%s needs the file of a recording",
				    subcommand_names[options->subcommand]);
	if (options->subcommand == SUBCOMMAND_TOP && view && view->view == VIEW_ANNOTATION)
		return error_reject(error, "-b cannot show code; record first and use functop "
					   "annotate, or press a in the live view");
	if (needs_symbol && !options->symbol)
		return error_reject(error, "--view %s needs --symbol FUNCTION", view->name);
	if (options->symbol && !needs_symbol)
		return error_reject(error, "--symbol needs --view callers, callees or annotation");
	return true;
}

static void add_requests(struct parser *parser)
{
	struct options *options = parser->options;

	*(reads_file(options) ? &options->event : &options->engine.session.event) = parser->event;
	if (parser->event && parser->period) {
		vec_push(&options->owned, xasprintf("%s period=%s", parser->event, parser->period));
		options->engine.session.event = *vec_last(&options->owned);
	}
	/* A command that is being recorded was started to be measured, and exact counts matter
	 * more. */
	if (options->subcommand == SUBCOMMAND_RECORD && options->command &&
	    !(parser->given & SETTING_BIT(SETTING_BUDGET)))
		vec_push(&options->engine.requests, { SETTING_BUDGET, .text = "0" });
	for (size_t i = 0; i < option_entry_count; i++) {
		enum setting setting = option_entries[i].id - OPTION_SETS;

		if (option_entries[i].id < OPTION_SETS || !parser->values[setting].items)
			continue;
		vec_push(&options->owned, text_finish(&parser->values[setting]));
		vec_push(&options->engine.requests,
			 { setting, .text = *vec_last(&options->owned) });
	}
}

/* Whether this kernel has a tracepoint is no matter of usage. */
static bool check_event(const char *text, struct error *error)
{
	struct event_spec spec;

	return !text || event_spec_parse(&spec, text, error) || spec.family == FAMILY_TRACEPOINT;
}

bool options_parse(struct options *options, int count, char **arguments, struct error *error)
{
	struct parser parser = { .options = options };
	size_t subcommand = count > 1 ? find_name(subcommand_names, ARRAY_SIZE(subcommand_names),
						  arguments[1]) %
						ARRAY_SIZE(subcommand_names)
				      : 0;

	*options =
		(struct options){ (enum subcommand)subcommand,
				  .view = subcommand == SUBCOMMAND_ANNOTATE ? "annotation" : NULL,
				  .engine = { .session.rate = DEFAULT_RATE,
					      .refresh_interval = SECOND,
					      .recorder = { .after = DEFAULT_AFTER,
							    .most_files = DEFAULT_MOST_FILES },
					      .command_output = -1 } };

	bool valid = read_options(&parser, count - (subcommand > 0), arguments + (subcommand > 0),
				  error);
	if (reads_file(options) && options->output && !options->format)
		options->format = exporter_for_file(options->output);
	valid = valid && (options->wants_help || options->wants_version ||
			  check_combination(&parser, error));
	if (parser.wants_source != parser.wants_assembly)
		options->engine.query.code_form = parser.wants_source ? CODE_SOURCE : CODE_ASSEMBLY;
	add_requests(&parser);
	if (valid && parser.keep_option && !options->wants_help && !options->wants_version)
		valid = keep_options_finish(&options->engine, options->output,
					    options->pids.count || options->command, error);
	return valid && check_event(options->engine.session.event, error);
}

bool options_ask_for(const struct options *options, uint64_t settings)
{
	vec_foreach(request, &options->engine.requests)
		if (SETTING_BIT(request->setting) & settings)
			return true;
	return false;
}

void options_free(struct options *options)
{
	vec_free(&options->pids);
	vec_free(&options->engine.session.cpus);
	vec_free(&options->engine.requests);
	vec_free(&options->engine.recorder.conditions);
	text_list_free(&options->engine.session.paths.source_folders);
	scope_free(&options->engine.session.scope);
	text_list_free(&options->owned);
}
