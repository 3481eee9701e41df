/*
 * Runs the sources and the model on threads of their own. Commands go in and views come out, and
 * none of these calls waits for the kernel or a disk, apart from starting and stopping.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "model/snapshot.h"

/* Whatever can be changed in the kernel. Each is set from text, by an option or at a prompt. */
enum setting {
	SETTING_PIDS,	 /* a list, or "all" */
	SETTING_EVENT,	 /* see linux/event_spec.h */
	SETTING_PROBE,	 /* adds one */
	SETTING_UNPROBE, /* removes one */
	SETTING_PAUSE_PROBE,
	SETTING_RESUME_PROBE,
	SETTING_EDIT_PROBE, /* the old spec, a newline, and the new one */
	SETTING_USER_ROOT,  /* adds one */
	SETTING_UNROOT,	    /* removes one */
	SETTING_UNFOLD,	    /* probes the calls of a user function, by the id of its path */
	SETTING_FOLD,
	SETTING_CROSSING,  /* kernel roots, for the processes that have called the user roots */
	SETTING_ROOTS,	   /* patterns, or "all" */
	SETTING_FUNCTIONS, /* switches to the flat tracer, with these patterns as the filter */
	SETTING_FILTER,
	SETTING_NOTRACE,
	SETTING_DEPTH,
	SETTING_THRESHOLD,
	SETTING_BUDGET,
	SETTING_INTERRUPTS, /* this one and the rest are "on" or "off" */
	SETTING_SLEEP_TIME,
	SETTING_NARROW,
	SETTING_TRACING,
	SETTING_COUNT
};

/* What a prompt can say about its text before Enter is pressed. */
struct completion {
	enum setting setting;
	char *asked;	 /* NULL until there has been a question */
	char *completed; /* the text after Tab */
	text_list candidates;
	char *hint;
	bool is_problem;     /* the hint says why Enter would fail */
	bool is_provisional; /* a better answer is on its way */
};

enum feed {
	FEED_LIVE,
	FEED_FILE, /* also a stream that has ended */
	FEED_STREAM,
	FEED_PROC_PROFILE, /* the running kernel's /proc/profile */
};

enum {
	TIMELINE_POINTS = 240
};

/* The time that can be looked back at, and how busy it was. */
struct timeline {
	uint64_t since; /* the last reset */
	uint64_t start, end;
	float peaks[TIMELINE_POINTS]; /* samples a second, or calls if there are none */
};

/* The probes that a name might have meant. A new `serial` is a new question. */
struct choices {
	uint64_t serial;
	text_list specs;
};

struct engine_view {
	struct snapshot *snapshot;
	uint64_t commands_seen;
	uint64_t refreshes; /* how many refresh intervals have passed */
	bool is_live;	    /* so the kernel can be changed */
	enum feed feed;
	struct timeline timeline;
	int recording_failure;	       /* an errno, or 0 */
	char *settings[SETTING_COUNT]; /* the present values */
	struct completion completion;
	struct choices choices;
};

struct engine;

/* Readable while there is a view to take. */
int engine_fd(const struct engine *engine);
/* The newest view, or NULL. It must be freed before the engine is. */
struct engine_view *engine_take_view(struct engine *engine);
void engine_view_free(struct engine_view *view);

/* Each returns the value that `commands_seen` has in the views that show its effect. */
uint64_t engine_query(struct engine *engine, const struct query *query);
uint64_t engine_set(struct engine *engine, enum setting setting, const char *text);
uint64_t engine_complete(struct engine *engine, enum setting setting, const char *text);
/* With FEED_PROC_PROFILE it resets the kernel's own counters. */
uint64_t engine_reset(struct engine *engine);
/* A report of `view`, if the path ends like one; else a recording of everything. */
uint64_t engine_save(struct engine *engine, enum view view, const char *path);
/* Those endings, as a phrase. The caller frees it. */
NEVER_NULL char *engine_report_endings(void);
uint64_t engine_log(struct engine *engine, enum message_level level, const char *text);

/* These go around stopping the process. The first waits until tracing is off. */
void engine_suspend(struct engine *engine);
void engine_resume(struct engine *engine);
