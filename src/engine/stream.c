#include "engine/stream.h"

#include "base/file.h"
#include "format/recording/event_codec.h"

#include <poll.h>
#include <stdatomic.h>

enum {
	/* Beyond this the writer waits, so that a fast one cannot fill our memory. */
	MOST_BATCHES = 8,
	FULL_BATCH = 1 << 20,
	RETRY_MS = 5,
};

struct batch {
	struct job job;
	struct stream *stream;
	struct event_codec codec;
	byte_vec bytes;
	bool is_last;
};

struct stream {
	struct mailbox *mailbox;
	const struct emitter *model;
	struct import *import; /* the reader's until the last batch, like the next two */
	struct batch *filling;
	struct error failure;
	pthread_t reader;
	int stop;
	atomic_uint batches;
	bool has_ended;
};

static void end(struct stream *stream, const char *problem)
{
	stream->has_ended = true;
	emit_message(stream->model, problem ? MESSAGE_PROBLEM : MESSAGE_INFO, "%s",
		     problem ?: "the stream has ended; this is all of it");
	file_signal(stream->stop);
}

static void apply_batch(struct job *job)
{
	struct batch *batch = (struct batch *)job;
	struct stream *stream = batch->stream;
	const struct emitter *model = stream->model;
	struct cursor bytes = cursor_over(batch->bytes.items, batch->bytes.count);
	struct event event;

	for (batch->codec.previous_time = 0; !stream->has_ended && cursor_left(&bytes);)
		if (event_decode(&batch->codec, &bytes, &event) != DECODED_EVENT ||
		    !model->handle(model->context, &event))
			end(stream, "the stream is damaged; only what came before is shown");
	if (batch->is_last && !stream->has_ended) {
		char *notes = text_list_join(&stream->import->notes, "; ");

		end(stream, *notes			 ? notes
			    : stream->failure.message[0] ? stream->failure.message
							 : NULL);
		free(notes);
	}
	stream->batches--;
	event_codec_free(&batch->codec);
	vec_free(&batch->bytes);
	free(batch);
}

static void post_batch(struct stream *stream, bool is_last)
{
	struct batch *batch = stream->filling;

	if (!batch->bytes.count && !is_last)
		return;
	while (stream->batches >= MOST_BATCHES &&
	       !poll(&(struct pollfd){ stream->stop, POLLIN, 0 }, 1, RETRY_MS))
		continue;
	batch->job.done = apply_batch;
	batch->stream = stream;
	batch->is_last = is_last;
	stream->batches++;
	stream->filling = is_last ? NULL : NEW(struct batch);
	mailbox_post(stream->mailbox, &batch->job);
}

static bool collect_event(void *context, const struct event *event)
{
	struct stream *stream = context;

	event_encode(&stream->filling->codec, event, &stream->filling->bytes);
	if (stream->filling->bytes.count >= FULL_BATCH)
		post_batch(stream, false);
	return true;
}

static bool wait_for_input(void *context, const struct input *input)
{
	struct stream *stream = context;
	struct pollfd waits[] = { { stream->stop, POLLIN, 0 }, { input->fd, POLLIN, 0 } };

	post_batch(stream, false);
	while (poll(waits, ARRAY_SIZE(waits), -1) <= 0)
		continue;
	return !waits[0].revents;
}

static void *read_stream(void *context)
{
	struct stream *stream = context;

	import_run(stream->import, collect_event, stream, &stream->failure);
	post_batch(stream, true);
	return NULL;
}

struct stream *stream_start(struct mailbox *mailbox, const struct emitter *model,
			    struct import *import)
{
	struct stream *stream = NEW(struct stream);

	*stream = (struct stream){ mailbox, model, import, NEW(struct batch),
				   .stop = file_create_signal() };
	import->input.before_read = wait_for_input;
	import->input.context = stream;
	stream->reader = thread_start("stream", read_stream, stream);
	return stream;
}

bool stream_has_ended(const struct stream *stream)
{
	return stream->has_ended;
}

void stream_destroy(struct stream *stream)
{
	if (!stream)
		return;
	stream->has_ended = true;
	file_signal(stream->stop);
	pthread_join(stream->reader, NULL);
	mailbox_deliver(stream->mailbox);
	file_close(&stream->stop);
	free(stream);
}
