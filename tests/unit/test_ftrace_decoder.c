#include "base/clock.h"
#include "base/text.h"
#include "sources/ftrace/ftrace_decoder.h"
#include "sources/ftrace/ftrace_page.h"
#include "unit.h"

#include <inttypes.h>
#include <kbuffer.h>

enum {
	PAGE_BYTES = 4096,
	DATA_OFFSET = 16,
	ENTRY_TYPE = 11,
	EXIT_TYPE = 10,
	OTHER_TYPE = 300
};

#define EVENTS_WERE_LOST (UINT64_C(1) << 31)
#define LOSS_IS_COUNTED (UINT64_C(1) << 30)

#define FIELD(declaration, offset, size)                                                           \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"
#define FORMAT(name, id, fields)                                                                   \
	"name: " name "\nID: " #id                                                                 \
	"\nformat:\n" FIELD("unsigned short common_type", 0, 2) "\n" fields "\nprint fmt: \"\"\n"

/* As on a kernel that records return values, which moves the later fields. */
static const char exit_format[] =
	FORMAT("funcgraph_exit", 10,
	       FIELD("unsigned long func", 8, 8) FIELD("unsigned long retval", 16, 8)
		       FIELD("int depth", 24, 4) FIELD("unsigned int overrun", 28, 4)
			       FIELD("unsigned long long calltime", 32, 8)
				       FIELD("unsigned long long rettime", 40, 8));
static const char entry_format[] =
	FORMAT("funcgraph_entry", 11, FIELD("unsigned long func", 8, 8) FIELD("int depth", 16, 4));

struct test_record {
	uint16_t type;
	uint8_t flags, preempt_count;
	uint32_t tid;
	uint64_t function;
	uint32_t entry_depth, padding;
	uint32_t exit_depth, overrun;
	uint64_t call_time, return_time;
};

struct page {
	uint64_t time, commit;
	uint8_t data[PAGE_BYTES - DATA_OFFSET];
};

struct bench {
	struct ftrace_decoder decoder;
	struct trace_batch batch;
	struct trace_record last;
	text_buffer seen;
};

static void put_record(struct page *page, uint32_t delay, struct test_record record, size_t size)
{
	uint32_t header = delay << TYPE_BITS | (uint32_t)size / 4;

	memcpy(page->data + page->commit, &header, sizeof(header));
	memcpy(page->data + page->commit + sizeof(header), &record, size);
	page->commit += sizeof(header) + size;
}

/* Entries of the named functions, 10 ns apart. */
static struct page page_of(uint64_t time, const char *functions)
{
	struct page page = { .time = time };

	for (const char *name = functions; *name; name++)
		put_record(&page, name == functions ? 0 : 10,
			   (struct test_record){ ENTRY_TYPE, .function = (uint8_t)*name },
			   offsetof(struct test_record, padding));
	return page;
}

static void note(void *context, struct trace_record *record, uint64_t function,
		 UNUSED uint64_t caller)
{
	struct bench *bench = context;

	bench->last = *record;
	if (record->kind == TRACE_GAP)
		text_append(&bench->seen, "[%" PRIu64 " until %" PRIu64 "]", record->lost,
			    record->time);
	else
		text_append(&bench->seen, "%c", (char)function);
}

static void start(struct bench *bench)
{
	struct trace_layout layout = { .page_size = PAGE_BYTES };

	assert_true(record_layout_parse(&layout.records[TRACE_ENTRY], TRACE_ENTRY, entry_format));
	assert_true(record_layout_parse(&layout.records[TRACE_EXIT], TRACE_EXIT, exit_format));
	*bench = (struct bench){ .decoder = { layout, note, .context = bench } };
}

static void add_page(struct bench *bench, uint32_t cpu, struct page page)
{
	if (!bench->batch.chunks.count || vec_last(&bench->batch.chunks)->cpu != cpu)
		vec_push(&bench->batch.chunks, { .cpu = cpu });
	vec_append(&vec_last(&bench->batch.chunks)->bytes, &page, sizeof(page));
}

static void expect(struct bench *bench, uint64_t horizon, const char *expected)
{
	bench->batch.horizon = horizon;
	ftrace_decoder_add(&bench->decoder, &bench->batch);
	vec_foreach(chunk, &bench->batch.chunks)
		vec_free(&chunk->bytes);
	vec_free(&bench->batch.chunks);

	char *seen = text_finish(&bench->seen);
	assert_string_equal(seen, expected);
	free(seen);
}

TEST(decoder_finds_fields_by_the_format)
{
	struct test_record record = {
		EXIT_TYPE,	  TRACE_HARD_IRQ,    2, 77, 'f', 9, .exit_depth = 3,
		.call_time = 400, .return_time = 650
	};
	struct page page = { .time = 1000 };
	struct bench bench;

	start(&bench);
	put_record(&page, 5, record, sizeof(record));
	add_page(&bench, 4, page);
	expect(&bench, NEVER, "f");
	assert_int_equal(bench.last.kind, TRACE_EXIT);
	assert_int_equal(bench.last.time, 1005);
	assert_int_equal(bench.last.cpu, 4);
	assert_int_equal(bench.last.tid, 77);
	assert_int_equal(bench.last.flags, TRACE_HARD_IRQ);
	assert_int_equal(bench.last.preempt_count, 2);
	assert_int_equal(bench.last.depth, 3);
	assert_int_equal(bench.last.duration, 250);
	ftrace_decoder_free(&bench.decoder);
}

TEST(decoder_takes_an_overrun_for_a_cut_only_at_a_depth_where_it_can_happen)
{
	static const struct {
		uint32_t depth, overrun;
		bool is_cut;
	} cases[] = { { 49, 1, true }, { 48, 1, false }, { 70, 0, false }, { 70, 9, true } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct test_record record = { EXIT_TYPE, .function = 'f',
					      .exit_depth = cases[i].depth,
					      .overrun = cases[i].overrun };
		struct page page = { .time = 1000 };
		struct bench bench;

		start(&bench);
		put_record(&page, 0, record, sizeof(record));
		add_page(&bench, 0, page);
		expect(&bench, NEVER, "f");
		assert_int_equal(bench.last.is_cut, cases[i].is_cut);
		ftrace_decoder_free(&bench.decoder);
	}
}

TEST(decoder_refuses_a_format_without_a_needed_field)
{
	struct record_layout layout;

	assert_false(record_layout_parse(&layout, TRACE_EXIT, entry_format));
	assert_false(record_layout_parse(&layout, TRACE_ENTRY, "not a format"));
}

TEST(decoder_merges_cpus_by_time)
{
	struct bench bench;

	start(&bench);
	add_page(&bench, 0, page_of(103, "be"));
	add_page(&bench, 0, page_of(140, "hi"));
	add_page(&bench, 1, page_of(100, "adg"));
	add_page(&bench, 2, page_of(106, "cf"));
	expect(&bench, NEVER, "abcdefghi");
	ftrace_decoder_free(&bench.decoder);
}

TEST(decoder_holds_back_what_another_cpu_may_yet_precede)
{
	struct bench bench;

	start(&bench);
	add_page(&bench, 0, page_of(100, "abd"));
	add_page(&bench, 0, page_of(130, "e"));
	expect(&bench, 112, "ab");
	add_page(&bench, 0, page_of(140, "f"));
	add_page(&bench, 1, page_of(115, "c"));
	expect(&bench, 135, "cde");
	expect(&bench, NEVER, "f");
	ftrace_decoder_free(&bench.decoder);
}

TEST(decoder_announces_a_gap_when_it_begins)
{
	struct page counted = page_of(200, "c"), uncounted = page_of(300, "d");
	uint64_t lost = 42;
	struct bench bench;

	start(&bench);
	memcpy(counted.data + counted.commit, &lost, sizeof(lost));
	counted.commit |= EVENTS_WERE_LOST | LOSS_IS_COUNTED;
	uncounted.commit |= EVENTS_WERE_LOST;
	add_page(&bench, 0, page_of(100, "a"));
	add_page(&bench, 0, counted);
	add_page(&bench, 0, uncounted);
	add_page(&bench, 1, page_of(150, "b"));
	expect(&bench, NEVER, "a[42 until 200]bc[0 until 300]d");
	ftrace_decoder_free(&bench.decoder);
}

TEST(decoder_passes_over_what_it_cannot_read)
{
	struct page mixed = page_of(100, "a"), too_long = page_of(150, "x");
	struct bench bench;

	start(&bench);
	put_record(&mixed, 1, (struct test_record){ OTHER_TYPE, .function = 'x' },
		   sizeof(struct test_record));
	put_record(&mixed, 1, (struct test_record){ EXIT_TYPE, .function = 'x' },
		   offsetof(struct test_record, padding));
	too_long.commit = PAGE_BYTES;
	add_page(&bench, 0, mixed);
	add_page(&bench, 0, too_long);
	add_page(&bench, 0, page_of(200, "b"));
	expect(&bench, NEVER, "ab");
	ftrace_decoder_free(&bench.decoder);
}

TEST(decoder_keeps_its_place_over_many_batches)
{
	struct bench bench;

	start(&bench);
	add_page(&bench, 0, page_of(100, "abc"));
	add_page(&bench, 0, page_of(200, "d"));
	expect(&bench, 105, "a");
	add_page(&bench, 0, page_of(300, "e"));
	expect(&bench, 115, "b");
	add_page(&bench, 0, page_of(400, "f"));
	for (uint32_t cpu = 1; cpu < 8; cpu++)
		add_page(&bench, cpu, page_of(250 - cpu, (char[]){ (char)('0' + cpu), 0 }));
	expect(&bench, NEVER, "cd7654321ef");
	ftrace_decoder_free(&bench.decoder);
}

TEST(pages_read_as_libtraceevent_reads_them)
{
	/* A record, a long delay, a long record, a discarded one, a record, a time, a record. */
	static const uint32_t words[] = {
		7 << 5 | 2,  1, 2, 5 << 5 | 30, 3, 9 << 5,	 16,  3,	  4, 5,
		1 << 5 | 29, 8, 0, 4 << 5 | 1,	6, 77 << 5 | 31, 900, 2 << 5 | 1, 7,
	};
	struct page bytes = { .time = 1000, .commit = sizeof(words) };
	struct kbuffer *theirs = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	unsigned long long time;
	int records = 0;

	memcpy(bytes.data, words, sizeof(words));
	kbuffer_load_subbuffer(theirs, &bytes);

	struct ftrace_page ours = ftrace_page_open(&bytes, sizeof(bytes));
	for (const void *expected = kbuffer_read_event(theirs, &time); expected;
	     expected = kbuffer_next_event(theirs, &time), records++) {
		struct cursor record = { 0 };

		if (!ftrace_page_next_plain(&ours, &record))
			record = ftrace_page_next(&ours);

		assert_ptr_equal(record.at, expected);
		assert_int_equal(cursor_left(&record), kbuffer_event_size(theirs));
		assert_int_equal(ours.time, time);
	}
	assert_null(ftrace_page_next(&ours).at);
	assert_int_equal(records, 4);
	kbuffer_free(theirs);
}
