/* perf.data, read without perf. */
#include "base/units.h"
#include "format/import/perf_data/perf_file.h"
#include "format/import/perf_data/perf_order.h"
#include "format/import/perf_data/perf_replay.h"
#include "format/import/perf_data/perf_stack.h"

#include <inttypes.h>
#include <sys/utsname.h>

#define MISC_FILTERED_BY_BPF (1U << 15)
#define OFF_CPU_EVENT "offcpu-time"

enum {
	RECORD_TYPES = 128, /* any higher one counts as the last */
};

struct reader {
	struct import *import;
	struct perf_file file;
	struct perf_order order;
	struct perf_replay *replay; /* from the first record that needs it */
	struct utsname ours;
	size_t numbered;     /* of the header's events */
	struct map counters; /* of a group: the last value of each, by its id */
	uint64_t unused[RECORD_TYPES], unreadable;
	bool has_unusable_copies;
	uint64_t lost, lost_in_all; /* the second is what perf has been told at its end */
};

static const char *architecture_of(const struct reader *reader)
{
	return reader->file.header.architecture ?: reader->ours.machine;
}

/* In a pipe the header comes in pieces, but before any sample. */
static void meet_machine(struct reader *reader)
{
	struct perf_header *header = &reader->file.header;
	struct recorded_machine *machine = &header->machine;
	struct stat status;

	machine->is_this_machine = !strcmp(header->host ?: "", reader->ours.nodename);
	machine->kernel.is_of_this_machine =
		machine->is_this_machine &&
		!strcmp(machine->kernel.release ?: "", reader->ours.release);
	machine->ended_by =
		reader->import->input.is_stream || fstat(reader->import->input.fd, &status)
			? NEVER
			: timespec_ns(status.st_mtim);
	emit(&reader->import->emitter,
	     (struct event){ EVENT_SESSION,
			     .session = { 0, header->host ?: "", machine->kernel.release ?: "",
					  header->architecture ?: "" } });
}

static void replay_record(void *context, struct record *record)
{
	struct reader *reader = context;

	if (!reader->replay)
		reader->replay = perf_replay_start(reader->import, &reader->file.header.machine);
	if (reader->import->input.is_refused)
		free(record);
	else
		perf_replay_add(reader->replay, record);
}

/* One that only carries the other records has no samples, and is not worth a mention. */
static void number_events(struct reader *reader)
{
	struct perf_header *header = &reader->file.header;

	if (!reader->numbered)
		meet_machine(reader);
	for (; reader->numbered < header->events.count; reader->numbered++) {
		struct perf_event *event = &header->events.items[reader->numbered];
		char *name = perf_event_name(event);

		if (event->attr.type != PERF_TYPE_SOFTWARE ||
		    event->attr.config != PERF_COUNT_SW_DUMMY)
			event->number = file_events_add(&reader->import->events, name);
		free(name);
	}
}

static void announce(struct reader *reader, const struct perf_event_attr *attr)
{
	bool is_off_cpu =
		text_starts_with(file_events_shown(&reader->import->events)->name, OFF_CPU_EVENT);
	bool lacks_periods = attr->freq && !(attr->sample_type & PERF_SAMPLE_PERIOD);

	import_announce_event(reader->import, "perf.data",
			      (struct status){ .flags = lacks_periods ? STATUS_NO_PERIODS : 0,
					       .unit = is_off_cpu ? UNIT_NS : UNIT_SAMPLES });
}

/* `counted` is the event that has come `period` times, and `attr` that of the sample. */
static void count_sample(struct reader *reader, const struct perf_event *counted, uint64_t period,
			 const struct perf_sample *sample, uint16_t misc,
			 const struct perf_event_attr *attr)
{
	struct file_events *events = &reader->import->events;

	if (!file_events_count(events, counted->number))
		return;
	if (file_events_shown(events)->samples == 1)
		announce(reader, attr);

	struct record *record = perf_stack_record(sample, misc, attr, architecture_of(reader));
	reader->has_unusable_copies |= cursor_left(&sample->stack) &&
				       !perf_stack_processor(sample, architecture_of(reader));
	record->sample.period = period;
	if (!(attr->sample_type & PERF_SAMPLE_TID))
		record->pid = record->tid = UINT32_MAX;
	/* perf record --off-cpu dates its sums at the end of time. */
	if (record->time > INT64_MAX)
		record->time = reader->order.latest;
	perf_order_add(&reader->order, record);
}

static void add_sample(struct reader *reader, uint16_t misc, struct cursor body,
		       const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct perf_sample sample;
	uint64_t id, value;

	number_events(reader);
	if (!perf_sample_parse(body, attr, &sample)) {
		reader->unreadable++;
		return;
	}
	if (sample.time <= INT64_MAX)
		reader->order.latest = MAX(reader->order.latest, sample.time);
	if (!cursor_left(&sample.counters) || !(attr->read_format & PERF_FORMAT_ID))
		count_sample(reader, event,
			     attr->sample_type & PERF_SAMPLE_PERIOD ? sample.period
			     : attr->freq			    ? 1
								    : attr->sample_period,
			     &sample, misc, attr);
	/* With :S one event takes the samples, and each of its group is read then. */
	while (perf_sample_next_counter(&sample.counters, attr, &id, &value) &&
	       map_find(&reader->file.header.indexes, id)) {
		struct map_entry *last =
			map_insert(&reader->counters, hash_mix(id, attr->inherit ? sample.tid : 0));
		uint64_t period = value - MIN(last->value, value);

		last->value = value;
		if (period)
			count_sample(reader, perf_header_event(&reader->file.header, id), period,
				     &sample, misc, attr);
	}
}

static void add_side_record(struct reader *reader, struct perf_event_header header,
			    struct cursor body, const struct perf_event *event)
{
	uint16_t mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool is_mapping = header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2;
	bool is_wanted = !is_mapping || (!(header.misc & PERF_RECORD_MISC_MMAP_DATA) &&
					 mode != PERF_RECORD_MISC_GUEST_KERNEL &&
					 mode != PERF_RECORD_MISC_GUEST_USER);
	struct record *record =
		is_wanted ? perf_record_decode_side(header, body, &event->attr) : NULL;

	if (!record) {
		reader->unused[MIN(header.type, RECORD_TYPES - 1)]++;
	} else if (is_mapping && mode == PERF_RECORD_MISC_KERNEL) {
		perf_header_add_kernel_mapping(&reader->file.header, &record->mapping);
		free(record);
	} else {
		/* All events of a CPU share a ring, so whatever was lost is mostly samples. */
		if (header.type == PERF_RECORD_LOST) {
			record->loss.kind = LOSS_SAMPLES;
			reader->lost += record->loss.count;
		}
		perf_order_add(&reader->order, record);
	}
}

/* These say how perf went about its work, and nothing about what ran. */
static bool is_bookkeeping(uint32_t type)
{
	static const uint8_t types[] = { PERF_RECORD_UNTHROTTLE, PERF_RECORD_BPF_EVENT,
					 TOOL_RECORD_EVENT_TYPE, TOOL_RECORD_ID_INDEX,
					 TOOL_RECORD_THREAD_MAP, TOOL_RECORD_CPU_MAP,
					 TOOL_RECORD_CLOCK,	 TOOL_RECORD_END_OF_SETUP };

	return type <= UINT8_MAX && memchr(types, (int)type, sizeof(types));
}

static void add_record(struct reader *reader, struct perf_event_header header, struct cursor body)
{
	const struct perf_header *known = &reader->file.header;
	const struct perf_event *event = perf_header_event(known, 0);

	if (header.type == TOOL_RECORD_END_OF_ROUND) {
		perf_order_end_round(&reader->order);
	} else if (header.type == PERF_RECORD_LOST_SAMPLES) {
		reader->lost_in_all += header.misc & MISC_FILTERED_BY_BPF ? 0 : cursor_u64(&body);
	} else if (header.type >= TOOL_RECORD_EVENT || !event || is_bookkeeping(header.type)) {
		reader->unused[MIN(header.type, RECORD_TYPES - 1)] += !is_bookkeeping(header.type);
	} else {
		if (known->events.count > 1)
			event = perf_header_event(
				known, perf_sample_find_id(body, header.type, &event->attr));
		if (header.type == PERF_RECORD_SAMPLE)
			add_sample(reader, header.misc, body, event);
		else
			add_side_record(reader, header, body, event);
	}
}

static char *describe_records(uint32_t type, uint64_t count)
{
	static const char *const subjects[RECORD_TYPES] = {
		[PERF_RECORD_MMAP] = "mappings of data or in a guest",
		[PERF_RECORD_MMAP2] = "mappings of data or in a guest",
		[PERF_RECORD_READ] = "counters",
		[PERF_RECORD_AUX] = "a hardware trace's progress",
		[PERF_RECORD_ITRACE_START] = "a hardware trace's start",
		[PERF_RECORD_SWITCH] = "context switches",
		[PERF_RECORD_SWITCH_CPU_WIDE] = "context switches",
		[PERF_RECORD_NAMESPACES] = "namespaces",
		[PERF_RECORD_KSYMBOL] = "the kernel's trampolines",
		[PERF_RECORD_CGROUP] = "cgroups",
		[PERF_RECORD_TEXT_POKE] = "changes to the kernel's code",
		[TOOL_RECORD_HARDWARE_TRACE] =
			"a hardware trace, which perf inject --itrace can turn into samples",
	};

	return subjects[type] ? xasprintf("%s about %s", units_count(count).text, subjects[type])
			      : xasprintf("%s of type %u", units_count(count).text, type);
}

static void tell_of_gaps(const struct reader *reader)
{
	struct import *import = reader->import;
	const char *name = import->input.name;
	text_list kinds = { 0 };

	if (reader->file.problem)
		import_note(import,
			    "cannot read %s past byte %" PRIu64
			    ": %s; only what came before is shown",
			    name, import->input.offset, reader->file.problem);
	if (reader->file.is_unfinished)
		import_note(import,
			    "%s lacks its end, where perf names the machine, the events and the "
			    "builds, as when perf is killed or a copy is cut short",
			    name);
	if (reader->file.header.is_in_folder && !file_events_shown(&import->events))
		import_note(import,
			    "perf has left the samples in other files of the folder; join them "
			    "with: perf inject -i FOLDER -o one.data");
	if (reader->has_unusable_copies)
		import_note(
			import,
			"%s has copied stacks of %s, which functop cannot unwind, so the callers "
			"in programs are missing; record with perf record -g",
			name, architecture_of(reader));
	if (reader->unreadable)
		import_note(import, "%s has %s damaged sample%s, which count as lost", name,
			    units_count(reader->unreadable).text, units_plural(reader->unreadable));
	if (reader->order.has_overflowed)
		import_note(
			import,
			"%s has over 512 MiB of records that are not in order, so code that was "
			"mapped among them may have no name or the wrong one",
			name);
	for (uint32_t type = 0; type < RECORD_TYPES; type++)
		if (reader->unused[type])
			vec_push(&kinds, describe_records(type, reader->unused[type]));

	char *list = text_list_phrase(&kinds, " and ");
	if (*list)
		import_note(import, "%s has records that functop does not use: %s", name, list);
	free(list);
}

static bool read_records(struct reader *reader, struct error *error)
{
	struct import *import = reader->import;
	struct perf_event_header header;
	struct cursor body;

	while (perf_file_next(&reader->file, &header, &body))
		add_record(reader, header, body);
	perf_order_finish(&reader->order);
	if (reader->order.latest)
		import_advance(import, reader->order.latest);
	/* From version 6.1, perf ends with the kernel's own count, which has the others in it. */
	emit_loss(&import->emitter, MAX(import->now, 1), LOSS_SAMPLES,
		  reader->unreadable + reader->lost_in_all -
			  MIN(reader->lost, reader->lost_in_all));
	tell_of_gaps(reader);
	return !reader->replay || perf_replay_finish(reader->replay, error);
}

static bool read_file(struct import *import, struct error *error)
{
	struct reader *reader = NEW(struct reader);

	reader->import = import;
	reader->file.input = &import->input;
	reader->order = (struct perf_order){ replay_record, .context = reader };
	uname(&reader->ours);

	bool was_read = perf_file_open(&reader->file, error) && read_records(reader, error);
	if (jobs_have_stayed())
		return was_read;
	perf_file_free(&reader->file);
	map_free(&reader->counters);
	free(reader);
	return was_read;
}

const struct importer perf_data_importer = { "perf.data",	    perf_file_recognises,
					     .read = read_file,	    .has_our_names = true,
					     .if_empty = "samples", .has_events = true };
