#include "engine/annotation.h"

#include "annotate/script_view.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "model/profile.h"

#include <limits.h>
#include <unistd.h>

static const struct job_queue listing_queue = { "listings", PATIENCE_WITH_A_FILE, READING_SYMBOLS };

struct listing_job {
	const atomic_bool *is_abandoned;
	const struct symbol_paths *paths;
	struct listing_request request;
	uint32_t pid; /* that runs the function, if that is in a script; or 0 */
	char folder[PATH_MAX];
	struct listing listing;
	struct annotated_file cache;
};

/* A script's path is as its process sees it, which may be in a container. */
static void find_origin(uint32_t pid, struct source_origin *origin, char folder[PATH_MAX])
{
	struct task_status status;

	if (!pid || !procfs_status(pid, &status))
		return;

	int root = procfs_open_foreign_root(pid);
	char link[32];

	snprintf(link, sizeof(link), "/proc/%u/cwd", pid);
	folder[MAX(readlink(link, folder, PATH_MAX - 1), 0)] = '\0';
	*origin = (struct source_origin){ root < 0 ? AT_FDCWD : root, status.uid,
					  procfs_start_time(pid), *folder ? folder : NULL };
}

/* 0 if all that have run it have gone. */
static uint32_t find_process(const struct process_table *table, const struct profile *profile,
			     const struct function *function)
{
	task_vec tasks = script_view_tasks(profile, function);
	uint32_t pid = 0;

	vec_foreach(task, &tasks) {
		const struct process *process = map_pointer(&table->processes, (*task)->pid);

		if (process && process->birth == (*task)->birth && !process->has_exited)
			pid = process->pid;
	}
	vec_free(&tasks);
	return pid;
}

static void make_listing(void *argument)
{
	struct listing_job *job = argument;

	find_origin(job->pid, &job->request.origin, job->folder);
	if (!*job->is_abandoned)
		job->listing = listing_make(&job->request, job->paths, &job->cache);
	file_close(&job->request.origin.root);
}

static void adopt_listing(void *owner, void *argument)
{
	struct listing_job *job = argument;
	struct annotation *annotation = owner;

	if (annotation->awaited != job) {
		listing_free(&job->listing);
		annotated_file_close(&job->cache);
		return;
	}
	listing_free(&annotation->listing);
	annotation->listing = job->listing;
	annotation->cache = job->cache;
	annotation->awaited = NULL;
	annotation->is_busy = false;
	annotation->has_changed = true;
}

static void explain_delay(void *owner, UNUSED void *job)
{
	struct annotation *annotation = owner;

	text_append(&annotation->listing.note,
		    "the program or its source cannot be read: " NOT_ANSWERING);
	annotation->is_busy = false;
	annotation->has_changed = true;
}

void annotation_build_view(struct annotation *annotation, struct jobs *jobs,
			   const struct symbol_paths *paths, const struct resolver *live,
			   const struct profile *profile, struct snapshot *snapshot)
{
	const struct function *focus = snapshot->focus;

	annotation->has_changed = false;
	if (!focus || profile->baseline || !(snapshot->query.views & VIEW_BIT(VIEW_ANNOTATION)) ||
	    annotation->is_busy)
		return;
	if (annotation->focus == focus->id && annotation->target == snapshot->query.code_target) {
		listing_build_view(&annotation->listing,
				   annotation->target ? NULL : annotation->subject, profile,
				   snapshot);
		return;
	}

	const struct function *subject = listing_subject(profile, focus);
	const struct object_file *sampled = live ? file_names_find(&live->files, subject) : NULL;
	struct listing_job *job = NEW(struct listing_job);
	listing_free(&annotation->listing);
	annotation->focus = focus->id;
	annotation->target = snapshot->query.code_target;
	annotation->subject = subject;
	annotation->is_busy = true;
	annotation->awaited = job;
	job->is_abandoned = &jobs->are_abandoned;
	job->paths = paths;
	job->cache = annotation->cache;
	annotation->cache = (struct annotated_file){ 0 };
	job->request =
		(struct listing_request){ annotation->subject,
					  listing_known_address(profile, annotation->subject),
					  annotation->target,
					  sampled,
					  profile->session.kernel,
					  .may_download = false,
					  source_origin_unknown(profile->session.started) };
	if (live && function_is_in_script(subject))
		job->pid = find_process(&live->processes, profile, subject);
	jobs_submit(jobs, &listing_queue,
		    (struct job_plan){ job, make_listing, annotation, adopt_listing,
				       .file = { annotation->subject->image->path,
						 sampled ? sampled->fd : -1, explain_delay } });
}

void annotation_free(struct annotation *annotation)
{
	listing_free(&annotation->listing);
	annotated_file_close(&annotation->cache);
}
