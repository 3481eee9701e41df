#include "resolve/runtime/examiner.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"

struct examination {
	const struct examiner_ops *ops;
	int fd;
	struct examined_file *file; /* not for the worker to look at */
	max_align_t findings[];
};

static void examine(void *data)
{
	struct examination *examination = data;

	examination->ops->examine(examination->fd, examination->findings);
	file_close(&examination->fd);
}

static void go_on(void *owner, void *data)
{
	const struct examiner *examiner = owner;

	((const struct examination *)data)->file->is_examined = true;
	if (examiner->ops->go_on)
		examiner->ops->go_on(examiner->owner);
	examiner->host->retry(examiner->host->owner);
}

static void finish(void *owner, void *data)
{
	const struct examiner *examiner = owner;
	const struct examination *examination = data;

	examiner->ops->adopt(examiner->owner, examination->file, examination->findings);
	examination->file->references--;
	go_on(owner, data);
}

static struct examined_file *find(struct examiner *examiner, const char *path, int fd,
				  const struct stat *status)
{
	const struct examiner_ops *ops = examiner->ops;
	struct map_entry *known = map_insert(&examiner->files, file_version_key(status));

	if (known->pointer)
		return known->pointer;

	struct examined_file *file = known->pointer = xcalloc(1, ops->file_size);
	struct examination *examination = xcalloc(1, sizeof(*examination) + ops->findings_size);

	*file = (struct examined_file){ xstrdup(path), status->st_size, .references = 1 };
	*examination = (struct examination){ ops, descriptor_copy(fd), .file = file };
	jobs_submit(examiner->host->context->jobs, &runtime_queue,
		    (struct job_plan){ examination, examine, examiner, finish,
				       .file = { file->path, examination->fd, go_on } });
	return file;
}

struct examined_file *examiner_find(struct examiner *examiner, const struct mapped_file *file)
{
	return find(examiner, file->path, file->fd, &file->opened_as);
}

void examiner_expect(struct examiner *examiner, const char *path)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);
	struct stat status;

	if (fd >= 0 && foreign_stat(fd, "", &status))
		find(examiner, path, fd, &status);
	foreign_close(&fd);
}
