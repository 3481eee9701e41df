/*
 * Runs the sources and the model on threads of their own. Commands go in and views come out, and
 * none of these calls waits for the kernel or a disk, apart from starting and stopping.
 */
#pragma once

#include "base/error.h"
#include "model/setting.h"
#include "model/snapshot.h"
#include "model/timeline.h"

enum feed {
	FEED_LIVE,
	FEED_FILE, /* also a stream that has ended */
	FEED_STREAM,
	FEED_PROC_PROFILE, /* the running kernel's /proc/profile */
};

struct engine_view {
	struct snapshot *snapshot;
	uint64_t commands_seen;
	uint64_t refreshes; /* how many refresh intervals have passed */
	bool is_live;	    /* so the kernel can be changed */
	enum feed feed;
	struct timeline timeline;
	int recording_failure;	 /* an errno, or 0 */
	bool has_lost_last_file; /* of `record --keep` */
	struct settings settings;
	struct completion completion;
	struct refusal refusal;
};

struct engine;

/* Readable while there is a view to take. */
int engine_fd(const struct engine *engine);
/* The newest view, or NULL. It must be freed before the engine is. */
struct engine_view *engine_take_view(struct engine *engine);
void engine_view_free(struct engine_view *view);

/* Each returns the value that `commands_seen` has in the views that show its effect. */
uint64_t engine_query(struct engine *engine, const struct query *query);
uint64_t engine_set(struct engine *engine, struct request request);
uint64_t engine_complete(struct engine *engine, enum setting setting, const char *text);
/* With FEED_PROC_PROFILE it resets the kernel's own counters. */
uint64_t engine_reset(struct engine *engine);
/* A report of `view`, if the path ends like one; else a recording of everything. */
uint64_t engine_save(struct engine *engine, enum view view, const char *path);
/* Those endings, as a phrase. The caller frees it. */
NEVER_NULL char *engine_report_endings(void);
/* Has `record --keep` write a file, as it does for a condition. */
uint64_t engine_trigger(struct engine *engine);
uint64_t engine_log(struct engine *engine, enum message_level level, const char *text);

/* These go around stopping the process. The first waits until tracing is off. */
void engine_suspend(struct engine *engine);
void engine_resume(struct engine *engine);
