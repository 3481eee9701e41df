#include "linux/record_reader.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/key_sort.h"
#include "base/prefetch.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>

/* Past this backlog, samples are counted as lost instead of queued; past twice that, forks too. */
#define LARGEST_BACKLOG ((size_t)128 << 20)

enum {
	READER_BOOST = -10,
	MOST_GATHERED_SAMPLES = 256,
	KIND_BITS = 4,
};

struct record_reader {
	struct mailbox *mailbox;
	record_handler *handle;
	void *context;
	int epoll, stop_signal;
	pthread_t thread;
	atomic_bool stopping, is_hurried;
	atomic_size_t backlog;
	_Atomic uint64_t patience;

	pthread_mutex_t lock; /* for the rest */
	VEC(struct record_feed) feeds;
	record_vec held;
};

struct batch {
	struct job job;
	struct record_reader *reader;
	record_vec records;
	size_t size;
};

static void drop_record(struct record *record, uint64_t dropped[LOSS_KIND_COUNT])
{
	bool is_stack = record->kind == RECORD_SAMPLE || record->kind == RECORD_COUNTED_STACK;

	dropped[is_stack ? LOSS_SAMPLES : LOSS_PROCESS_RECORDS]++;
	free(record);
}

static void deliver_batch(struct job *job)
{
	struct batch *batch = (struct batch *)job;
	struct record_reader *reader = batch->reader;
	uint64_t dropped[LOSS_KIND_COUNT] = { 0 };

	vec_foreach(each, &batch->records) {
		if (each + 2 <= vec_last(&batch->records))
			prefetch(each[2], sizeof(struct record));
		if (each < vec_last(&batch->records))
			prefetch(each[1], each[1]->size);
		if (reader->is_hurried && (*each)->kind != RECORD_LOSS)
			drop_record(*each, dropped);
		else
			reader->handle(reader->context, *each);
	}
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		if (dropped[kind])
			reader->handle(reader->context, record_of_loss(kind, dropped[kind]));
	reader->backlog -= batch->size;
	vec_free(&batch->records);
	free(batch);
}

_Static_assert(RECORD_LOSS < 1 << KIND_BITS, "a kind fits below a time");

/* With a coarse clock: fork, then exec, then mappings, then samples. */
static uint64_t place_in_time(const void *item, UNUSED const void *context)
{
	const struct record *record = *(struct record *const *)item;

	return record->time << KIND_BITS | (RECORD_LOSS - record->kind);
}

/*
 * Whatever caused a record was written before that record's time. So once all buffers have been
 * drained after `horizon`, the records from before it have their causes among them.
 */
static void post_records(struct record_reader *reader, uint64_t horizon)
{
	struct batch batch = { .job.done = deliver_batch, .reader = reader };
	bool overloaded = reader->backlog > LARGEST_BACKLOG;
	bool swamped = reader->backlog > 2 * LARGEST_BACKLOG;
	uint64_t dropped[LOSS_KIND_COUNT] = { 0 };
	size_t ready = 0;

	vec_sort_by_key(&reader->held, place_in_time, NULL);
	for (; ready < reader->held.count && reader->held.items[ready]->time < horizon; ready++) {
		struct record *record = reader->held.items[ready];

		if ((overloaded && record->kind == RECORD_SAMPLE) ||
		    (swamped && record->kind >= RECORD_MAPPING && record->kind <= RECORD_EXIT)) {
			drop_record(record, dropped);
		} else {
			batch.size += record->size;
			vec_push(&batch.records, record);
		}
	}
	vec_erase(&reader->held, 0, ready);
	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		if (dropped[kind])
			vec_push(&batch.records, record_of_loss(kind, dropped[kind]));
	if (batch.records.count) {
		reader->backlog += batch.size;
		mailbox_post(reader->mailbox, xmemdup(&batch, sizeof(batch)));
	}
}

static bool has_only_samples(const record_vec *records)
{
	vec_foreach(record, records)
		if ((*record)->kind != RECORD_SAMPLE)
			return false;
	return records->count;
}

/* Returns whether it has found samples, and nothing else. */
static bool drain(struct record_reader *reader, uint64_t patience)
{
	record_vec *held = &reader->held;

	pthread_mutex_lock(&reader->lock);

	uint64_t horizon = reader->stopping ? NEVER : clock_now();
	vec_foreach(feed, &reader->feeds)
		feed->drain(feed->source, held);

	bool are_samples = has_only_samples(held);
	if (!are_samples || !patience || held->count >= MOST_GATHERED_SAMPLES ||
	    held->items[0]->time + patience <= horizon)
		post_records(reader, horizon);
	pthread_mutex_unlock(&reader->lock);
	return are_samples;
}

void record_reader_drain(struct record_reader *reader)
{
	drain(reader, 0);
}

void record_reader_gather_for(struct record_reader *reader, uint64_t patience)
{
	reader->patience = patience;
}

static void *read_records(void *argument)
{
	struct record_reader *reader = argument;
	struct epoll_event ready[64];

	/* It does little, and on a crowded machine must do it in time. This takes privilege. */
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + READER_BOOST);
	while (!reader->stopping) {
		epoll_wait(reader->epoll, ready, ARRAY_SIZE(ready), -1);
		/* A storm of forks must not become a storm of wake-ups. */
		if (!drain(reader, reader->patience))
			clock_sleep(MILLISECOND);
	}
	return NULL;
}

void record_reader_wake_on(struct record_reader *reader, int fd)
{
	epoll_ctl(reader->epoll, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

struct record_reader *record_reader_create(struct mailbox *mailbox, record_handler *handle,
					   void *context)
{
	struct record_reader *reader = NEW(struct record_reader);

	reader->mailbox = mailbox;
	reader->handle = handle;
	reader->context = context;
	reader->epoll = descriptor_required(epoll_create1(EPOLL_CLOEXEC));
	reader->stop_signal = file_create_signal();
	pthread_mutex_init(&reader->lock, NULL);
	record_reader_wake_on(reader, reader->stop_signal);
	reader->thread = thread_start("reader", read_records, reader);
	return reader;
}

void record_reader_hurry(struct record_reader *reader)
{
	reader->is_hurried = true;
}

void record_reader_stop(struct record_reader *reader)
{
	reader->stopping = true;
	file_signal(reader->stop_signal);
	pthread_join(reader->thread, NULL);
	record_reader_drain(reader);
}

void record_reader_destroy(struct record_reader *reader)
{
	file_close(&reader->epoll);
	file_close(&reader->stop_signal);
	pthread_mutex_destroy(&reader->lock);
	vec_free(&reader->feeds);
	vec_free(&reader->held);
	free(reader);
}

void record_reader_add(struct record_reader *reader, struct record_feed feed)
{
	pthread_mutex_lock(&reader->lock);
	vec_push(&reader->feeds, feed);
	pthread_mutex_unlock(&reader->lock);
}

void record_reader_remove(struct record_reader *reader, struct record_feed feed)
{
	pthread_mutex_lock(&reader->lock);
	feed.drain(feed.source, &reader->held);
	for (size_t i = reader->feeds.count; i--;)
		if (reader->feeds.items[i].source == feed.source)
			vec_erase(&reader->feeds, i, 1);
	pthread_mutex_unlock(&reader->lock);
}
