#include "engine/annotation.h"

#include "base/file.h"

struct listing_job {
	struct core_job job;
	struct annotation *annotation;
	struct listing_request request;
	struct listing listing;
};

static void make_listing(void *argument)
{
	struct listing_job *job = argument;

	if (!job->job.core->abandoned)
		job->listing =
			listing_make(&job->request, job->job.core->config, &job->annotation->cache);
	file_close(&job->request.open.fd);
	file_close(&job->request.open.dwarf_fd);
}

static void adopt_listing(void *argument)
{
	struct listing_job *job = argument;

	job->annotation->listing = job->listing;
	job->annotation->is_busy = false;
	job->annotation->has_changed = true;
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
	job->annotation = annotation;
	job->request = (struct listing_request){
		annotation->subject, listing_known_address(profile, annotation->subject),
		annotation->target, copy_descriptors(files, focus->image_id),
		profile->session.kernel
	};
	core_submit(core, WORKER_LISTINGS, job, make_listing, adopt_listing);
}

void annotation_free(struct annotation *annotation)
{
	listing_free(&annotation->listing);
	image_code_close(annotation->cache);
}
