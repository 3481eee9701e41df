/* What the parts of the engine share. It belongs to the model thread, unless noted. */
#pragma once

#include "engine/annotation.h"
#include "engine/config.h"
#include "engine/history.h"
#include "engine/live.h"
#include "engine/recorder/recorder.h"
#include "engine/stream.h"
#include "model/pruner.h"

struct engine {
	const struct engine_config *config;
	struct session session;
	struct history *history;   /* NULL without a screen or a recorder, and for a diff */
	struct recorder *recorder; /* only for `record --keep` */
	/* At most one of these three; none for a file. */
	struct live *live;
	struct stream *stream;
	struct source_instance alone;
	pthread_t thread;
	uint64_t commands_sent; /* belongs to the thread that sends them */
	_Atomic uint64_t commands_before_last_completion;

	struct query query;
	struct completion completion;
	struct annotation annotation;
	struct pruner pruner;
	uint64_t commands_seen, refreshes;
	/* Times in the event stream. */
	uint64_t last_tick, next_tick, next_refresh, next_frame, next_trim;
	bool has_started, is_stopping, has_told_of_shortage;
	int recording_failure;
	int command_output;
	text_buffer output_line;

	pthread_mutex_t lock; /* for `view` */
	struct engine_view *view;
	int view_signal;
};

void engine_want_frame(struct engine *engine, uint64_t delay);
void engine_publish_view(struct engine *engine);
/* Asks again, if a better completion was on its way. */
void engine_improve_completion(struct engine *engine);
/* From another thread: has the model thread leave its loop. */
void engine_ask_to_stop(struct engine *engine);
