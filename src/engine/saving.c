#include "engine/saving.h"

#include "base/file.h"
#include "base/units.h"
#include "format/recording/recording.h"

#include <errno.h>
#include <unistd.h>

const struct job_queue saving_queue = { .thread_name = "files" };

struct save_job {
	char *path, *what, *bytes;
	size_t size;
	int failure;
	/* Unless there are bytes already. It owns the snapshot. */
	const struct exporter *format;
	struct report report;
};

static void write_bytes(struct save_job *job)
{
	int fd = open(job->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || !file_write_all(fd, job->bytes, job->size))
		job->failure = errno;
	if (fd >= 0 && close(fd) && !job->failure)
		job->failure = errno;
	if (fd >= 0 && job->failure)
		unlink(job->path);
}

/* A format may read programs for their source lines, which the model thread must not wait for. */
static void write_file(void *argument)
{
	struct save_job *job = argument;

	if (job->format && (job->report.out = open_memstream(&job->bytes, &job->size))) {
		job->format->write(&job->report);
		fclose(job->report.out);
	}
	if (job->bytes)
		write_bytes(job);
	else
		job->failure = errno;
}

static void tell(void *owner, void *argument)
{
	struct session *session = owner;
	struct save_job *job = argument;
	struct error error;

	if (job->failure == EEXIST)
		error_format(&error, true,
			     "%s exists already, and is left as it is; choose another name",
			     job->path);
	else if (job->failure)
		error_format(&error, false, "cannot write %s: %s", job->path,
			     strerror(job->failure));
	if (job->failure)
		session_refuse(session, &error);
	else
		session_say(session, MESSAGE_INFO, "saved %s as %s (%s kB)", job->what, job->path,
			    units_count(howmany(job->size, 1000)).text);
	free(job->path);
	free(job->what);
	free(job->bytes);
	snapshot_free((struct snapshot *)job->report.snapshot);
}

/* No shell has seen the path, so a ~ is ours to expand. */
static void submit(struct session *session, struct save_job job, const char *path)
{
	job.path = text_starts_with(path, "~/") && getenv("HOME")
			   ? xasprintf("%s%s", getenv("HOME"), path + 1)
			   : xstrdup(path);
	jobs_submit(&session->jobs, &saving_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), write_file, session,
				       .finish = tell });
}

void saving_record(struct session *session, struct history *history, const char *path)
{
	struct recording_writer *writer = recording_start_in_memory();

	history_replay(history, recording_take, writer);

	byte_vec file = recording_finish_in_memory(writer);
	submit(session,
	       (struct save_job){ .what = xstrdup("a recording"),
				  .bytes = (char *)file.items,
				  .size = file.count },
	       path);
}

void saving_export(struct session *session, const struct exporter *format, struct report report,
		   const char *path)
{
	struct save_job job = { .what = xasprintf("the %s view in %s", report.view->name,
						  format->name),
				.format = format,
				.report = report };

	submit(session, job, path);
}
