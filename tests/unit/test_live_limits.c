/* The limits of a live session that lie outside the profile, at their real sizes. */
#include "engine_bench.h"
#include "format/recording/recording.h"
#include "linux/record_reader.h"
#include "resolve/file_names.h"
#include "resolve/runtime/runtimes.h"

#include <errno.h>
#include <unistd.h>

static void ignore_load(UNUSED void *context)
{
}

static const struct sampled_file *load(struct engine_bench *bench, struct file_names *names,
				       size_t number)
{
	struct map cache = { 0 };
	struct mapped_file *file = NEW(struct mapped_file);

	*file = (struct mapped_file){ 1,	&cache,	    .path = xasprintf("/lib%zu.so", number),
				      .fd = -1, .root = -1, .problem = "gone" };
	assert_null(file_names_load(names, file));
	engine_bench_settle(bench);

	const struct sampled_file *image = file->sampled;
	mapped_file_release(file);
	return image;
}

TEST(files_past_the_limit_share_one_image_and_known_ones_keep_theirs)
{
	struct engine_bench bench;
	struct file_names names = { &bench.context, .on_loaded = ignore_load };
	const size_t limit = LIVE_LIMITS.images;

	engine_bench_start(&bench);
	for (size_t i = 0; i < limit; i++)
		assert_string_not_equal(load(&bench, &names, i)->path, OTHER_NAME);
	for (size_t i = limit; i < limit + 10; i++)
		assert_string_equal(load(&bench, &names, i)->path, OTHER_NAME);
	assert_string_equal(load(&bench, &names, 7)->path, "/lib7.so");
	assert_int_equal(names.files.count, limit + 1);
	file_names_free(&names);
	engine_bench_finish(&bench);
}

static const struct function *function_at(const struct engine_bench *bench,
					  const struct process_runtimes *own, uint64_t address)
{
	const struct catalog *catalog = &bench->profile->catalog;
	uint32_t location =
		runtimes_locate(own, (struct raw_frame){ FRAME_RUNTIME, .address = address });

	return catalog->functions.items[catalog->locations.items[location].functions.items[0]];
}

/* The first step is too long for one reading, and the last starts just below the limit. */
TEST(a_perf_map_is_read_up_to_about_two_million_names)
{
	static const unsigned steps[] = { 1200000, 2000000, 2300000, 2300000 };
	const struct seen_code code = { (uint32_t)getpid(), (uint32_t)getpid(), "unit",
					&(struct code_region){ 0 } };
	char *path = xasprintf("/tmp/perf-%u.map", code.pid);
	struct engine_bench bench;
	struct runtimes all = { .host.context = &bench.context };
	struct process_runtimes *own = NULL;
	unsigned written = 0;

	unlink(path);

	FILE *map = fopen(path, "wxe");
	assert_non_null(map);
	engine_bench_start(&bench);
	runtimes_offer(&all, &own, &code);
	function_at(&bench, own, 0);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		engine_bench_settle(&bench);
		if (i == 1)
			assert_non_null(strstr(function_at(&bench, own, 1200000)->note,
					       "not been read to the end"));
		while (written < steps[i])
			fprintf(map, "%x 1 f\n", ++written);
		fflush(map);
		runtimes_update(&all);
	}
	engine_bench_settle(&bench);
	unlink(path);
	fclose(map);
	assert_string_equal(function_at(&bench, own, 2090000)->name, "f");

	const struct function *past = function_at(&bench, own, 2200000);
	assert_string_equal(past->name, "[unknown]");
	assert_non_null(strstr(past->note, "two million names"));
	assert_non_null(strstr(vec_last(&bench.profile->log)->text, "code that it replaced"));
	runtimes_free(&all);
	engine_bench_finish(&bench);
	free(path);
}

struct traffic {
	enum record_kind kind; /* of the next record, which passes for a mebibyte */
	uint64_t delivered[RECORD_LOSS], lost[LOSS_KIND_COUNT];
};

static void give_record(void *source, record_vec *records)
{
	const struct traffic *traffic = source;

	vec_push(records, record_create(&(struct record){ .kind = traffic->kind }, 0));
	(*vec_last(records))->size = 1 << 20;
}

static void count_record(void *context, struct record *record)
{
	struct traffic *traffic = context;

	if (record->kind == RECORD_LOSS)
		traffic->lost[record->loss.kind] += record->loss.count;
	else
		traffic->delivered[record->kind]++;
	free(record);
}

static void offer(struct record_reader *reader, struct traffic *traffic, enum record_kind kind,
		  unsigned count)
{
	for (traffic->kind = kind; count--;)
		record_reader_drain(reader);
}

TEST(a_backlog_loses_samples_and_then_forks_and_counts_both)
{
	struct traffic traffic = { 0 };
	struct mailbox mailbox;

	mailbox_init(&mailbox);

	struct record_reader *reader = record_reader_create(&mailbox, count_record, &traffic);
	/* So that only this thread drains. */
	record_reader_stop(reader);
	record_reader_add(reader, (struct record_feed){ give_record, &traffic });
	offer(reader, &traffic, RECORD_SAMPLE, 200);
	offer(reader, &traffic, RECORD_FORK, 200);
	offer(reader, &traffic, RECORD_COUNTED_STACK, 1);
	mailbox_deliver(&mailbox);
	assert_in_range(traffic.delivered[RECORD_SAMPLE], 128, 129);
	assert_in_range(traffic.delivered[RECORD_FORK], 127, 129);
	assert_int_equal(traffic.delivered[RECORD_SAMPLE] + traffic.lost[LOSS_SAMPLES], 200);
	assert_int_equal(traffic.delivered[RECORD_FORK] + traffic.lost[LOSS_PROCESS_RECORDS], 200);
	assert_int_equal(traffic.delivered[RECORD_COUNTED_STACK], 1);

	traffic = (struct traffic){ 0 };
	offer(reader, &traffic, RECORD_SAMPLE, 100);
	mailbox_deliver(&mailbox);
	assert_int_equal(traffic.delivered[RECORD_SAMPLE], 100);

	traffic = (struct traffic){ 0 };
	offer(reader, &traffic, RECORD_SAMPLE, 50);
	offer(reader, &traffic, RECORD_FORK, 5);
	record_reader_hurry(reader);
	mailbox_deliver(&mailbox);
	assert_int_equal(traffic.delivered[RECORD_SAMPLE], 0);
	assert_int_equal(traffic.lost[LOSS_SAMPLES], 50);
	assert_int_equal(traffic.lost[LOSS_PROCESS_RECORDS], 5);
	record_reader_destroy(reader);
	mailbox_destroy(&mailbox);
}

TEST(a_recording_that_nobody_reads_fails_once_64_mib_wait)
{
	const size_t size = 12 << 20;
	char *noise = xcalloc(size + 1, 1);
	unsigned blocks = 0;
	int ends[2];

	for (size_t i = 0; i < size; i++)
		noise[i] = (char)((uint8_t)hash_mix(0, i) ?: 1);
	assert_false(pipe(ends));

	struct recording_writer *writer = recording_writer_create(ends[1], false);
	for (; !recording_flush(writer); blocks++)
		recording_write(writer, &(struct event){ EVENT_MESSAGE, .message.text = noise });
	assert_int_equal(blocks, 6);
	assert_int_equal(recording_finish(writer, -1), ENOBUFS);
	close(ends[0]);
	close(ends[1]);
	free(noise);
}
