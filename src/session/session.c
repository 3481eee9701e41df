#include "session/session.h"

#include "base/clock.h"
#include "base/descriptors.h"

static void complain(void *context, const char *text)
{
	session_say((struct session *)context, MESSAGE_PROBLEM, "%s", text);
}

void session_init(struct session *session, const struct session_config *config,
		  struct profile *profile, event_handler *handle, void *context)
{
	*session = (struct session){ config, profile,
				     .emitter = { handle, context, NEVER, .end = NEVER } };
	jobs_init(&session->jobs, complain, session);
}

void session_free(struct session *session)
{
	jobs_free(&session->jobs);
	emitter_free(&session->emitter);
}

void *session_source(const struct session *session, const struct source_ops *ops)
{
	const struct source_instance *source = session->sources.items;

	while (source->ops != ops)
		source++;
	return source->self;
}

uint64_t session_now(const struct session *session)
{
	return emitter_now(&session->emitter);
}

void session_status(struct session *session, struct status status)
{
	emit_status(&session->emitter, session_now(session), status);
}

uint32_t session_function(struct session *session, const struct object_file *file, uint64_t address,
			  const char *name)
{
	struct image image = file ? (struct image){ 0, IMAGE_FILE, text_basename(file->path),
						    file->path, .build_id = file->build_id }
				  : (struct image){ .kind = IMAGE_NONE, .name = "[unknown]" };

	return emit_function(&session->emitter,
			     (struct function){ .image_id = emit_image(&session->emitter, image),
						.address = address,
						.name = name });
}

void session_refuse(struct session *session, const struct error *error)
{
	struct error cause = *error;

	if (session->is_starting)
		descriptors_take_blame(&cause);
	if (!session->is_starting || !(cause.bad_request || session->config->needs_all_requests)) {
		session->refusal = (struct refusal){ session->refusal.serial + 1, cause };
		complain(session, cause.message);
	} else if (!session->rejection.bad_request) {
		session->rejection = cause;
		session->rejection.bad_request = true;
	}
}
