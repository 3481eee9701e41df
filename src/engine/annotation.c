#include "engine/annotation.h"

#include "base/file.h"
#include "base/foreign_file.h"

struct listing_job {
	struct core_job job;
	struct annotation *annotation;
	struct listing_request request;
	struct listing listing;
	struct image_code *cache;
};

static void make_listing(void *argument)
{
	struct listing_job *job = argument;

	if (!job->job.core->abandoned)
		job->listing = listing_make(&job->request, job->job.core->config, &job->cache);
	file_close(&job->request.open.fd);
	file_close(&job->request.open.dwarf_fd);
}

static void adopt_listing(void *argument)
{
	struct listing_job *job = argument;
	struct annotation *annotation = job->annotation;

	if (annotation->awaited != job) {
		listing_free(&job->listing);
		image_code_close(job->cache);
		return;
	}
	listing_free(&annotation->listing);
	annotation->listing = job->listing;
	annotation->cache = job->cache;
	annotation->awaited = NULL;
	annotation->is_busy = false;
	annotation->has_changed = true;
}

static void explain_delay(void *argument)
{
	struct annotation *annotation = ((struct listing_job *)argument)->annotation;

	text_append(&annotation->listing.note,
		    "the program or its source cannot be read: " NOT_ANSWERING);
	annotation->is_busy = false;
	annotation->has_changed = true;
}

static struct open_code copy_descriptors(const struct file_names *files, uint32_t id)
{
	const struct code_image *image = files ? file_names_find(files, id) : NULL;

	return (struct open_code){
		image && image->binary ? fcntl(image->binary->fd, F_DUPFD_CLOEXEC, 0) : -1,
		image && image->dwarf ? fcntl(image->dwarf->fd, F_DUPFD_CLOEXEC, 0) : -1,
		image && image->is_foreign
	};
}

void annotation_build_view(struct annotation *annotation, struct core *core,
			   const struct file_names *files, const struct profile *profile,
			   struct snapshot *snapshot)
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

	struct listing_job *job = NEW(struct listing_job);
	listing_free(&annotation->listing);
	annotation->focus = focus->id;
	annotation->target = snapshot->query.code_target;
	annotation->subject = listing_subject(profile, focus);
	annotation->is_busy = true;
	annotation->awaited = job;
	job->annotation = annotation;
	job->cache = annotation->cache;
	annotation->cache = NULL;
	job->request = (struct listing_request){
		annotation->subject, listing_known_address(profile, annotation->subject),
		annotation->target, copy_descriptors(files, focus->image_id),
		profile->session.kernel
	};
	core_submit_reading(core, WORKER_LISTINGS, job, make_listing, adopt_listing,
			    (struct job_file){ annotation->subject->image->path,
					       job->request.open.fd, explain_delay });
}

void annotation_free(struct annotation *annotation)
{
	listing_free(&annotation->listing);
	image_code_close(annotation->cache);
}
