#include "sources/probes/probes.h"

#include "base/descriptors.h"
#include "bpf_host/uprobe_link.h"
#include "sources/probes/probe_group.h"

struct probes {
	struct probe_context context; /* first, so that a group leads back here */
	VEC(struct probe_group *) groups;
	text_list choices;
	uint64_t choice_serial;
};

struct plan_job {
	struct bpf_worker *worker;
	char *replaced; /* may be NULL */
	struct probe_spec spec;
	struct scope_files scope_files;
	struct probe_plan plan;
	text_list choices;
	struct error error;
};

static struct probe_group *find_group(const struct probes *probes, const char *text)
{
	vec_foreach(group, &probes->groups)
		if (text && !strcmp((*group)->text, text))
			return *group;
	return NULL;
}

static void remove_group(struct probes *probes, struct probe_group *group)
{
	vec_remove(&probes->groups, group);
	probe_group_destroy(group);
}

static void refuse(struct probes *probes, const struct error *error)
{
	if (!error->bad_request && !probes->groups.count)
		session_status(
			probes->context.session,
			(struct status){ SOURCE_PROBES, STATE_FAILED, .problem = error->message });
	session_refuse(probes->context.session, error);
}

static void group_settled(struct probe_group *group, const struct error *failure)
{
	struct probes *probes = (struct probes *)group->context;
	struct probe_group *replaced = find_group(probes, group->replaced);

	if (failure) {
		remove_group(probes, group);
		refuse(probes, failure);
		return;
	}
	/* An edit that changes nothing gets this far if the probe was removed meanwhile. */
	if (replaced && replaced != group)
		remove_group(probes, replaced);
	session_status(probes->context.session,
		       (struct status){ SOURCE_PROBES, .state = STATE_RUNNING });
}

static void *create(struct session *session)
{
	struct probes *probes = NEW(struct probes);
	struct error error;

	*probes = (struct probes){ .context = { session, .settled = group_settled } };
	if (!uprobe_check(&error) || !bpf_loader_check("probes", &error))
		session_status(session, (struct status){ SOURCE_PROBES, STATE_OFF,
							 .problem = error.message });
	return probes;
}

static void make_plan(void *data)
{
	struct plan_job *job = data;
	unsigned shortages = descriptors_shortages();
	bool is_planned = probe_plan_make(&job->plan, &job->scope_files, &job->spec, &job->choices,
					  &job->error);

	/* Even a plan that was made may lack a library, or its types. */
	if (!descriptors_sufficed(shortages, &job->error) || !is_planned ||
	    !bpf_loader_check("probes", &job->error))
		return;

	bool is_kernel = job->plan.targets.items->module;
	if (is_kernel || uprobe_check(&job->error))
		job->plan.program = bpf_worker_load(
			job->worker, is_kernel ? PROGRAM_PROBE_KERNEL : PROGRAM_PROBE_USER,
			&job->scope_files, &job->error);
}

/* A path stays as it was typed, since a short name finds only files that are in use. */
static char *spell_out(const struct probe_spec *spec, const struct probe_target *target)
{
	bool has_path = spec->image && strchr(spec->image, '/');

	if (probe_spec_is_glob(spec))
		return text_format_sanitized("%s%s%s%s", spec->image ?: "", spec->image ? ":" : "",
					     spec->function, spec->clauses);
	return text_format_sanitized("%s:%s%s", has_path ? spec->image : probe_target_image(target),
				     target->name, spec->clauses);
}

static void start_group(struct probes *probes, struct plan_job *job)
{
	char *text = spell_out(&job->spec, job->plan.targets.items);
	struct probe_group *group;

	bpf_programs_adopt(probes->context.session->programs);
	if (find_group(probes, text)) {
		session_say(probes->context.session, MESSAGE_INFO, "%s is probed already", text);
	} else if ((group = probe_group_create(&probes->context, text, &job->spec, &job->plan,
					       &job->error))) {
		text_replace(&group->replaced, job->replaced);
		vec_push(&probes->groups, group);
	} else {
		refuse(probes, &job->error);
	}
	free(text);
}

static void finish_plan(void *owner, void *data)
{
	struct probes *probes = owner;
	struct plan_job *job = data;

	if (job->choices.count && !probes->context.session->is_starting) {
		text_list_free(&probes->choices);
		probes->choice_serial++;
		probes->choices = text_list_copy(&job->choices);
		session_say(probes->context.session, MESSAGE_INFO, "'%s' names %zu functions",
			    job->spec.function, job->choices.count);
	} else if (!job->plan.program) {
		refuse(probes, &job->error);
	} else if (!probes->context.session->is_stopping) {
		start_group(probes, job);
	}
	probe_plan_free(&job->plan);
	scope_files_free(&job->scope_files);
	probe_spec_free(&job->spec);
	text_list_free(&job->choices);
	free(job->replaced);
}

static void add(struct probes *probes, const struct request *request)
{
	struct session *session = probes->context.session;
	struct plan_job job = { .worker = &session->programs->worker };

	if (!probe_spec_parse(&job.spec, request->text, &job.error)) {
		probe_spec_free(&job.spec);
		refuse(probes, &job.error);
		return;
	}
	job.scope_files = bpf_programs_scope_files(session->programs);
	text_replace(&job.replaced, request->replaced);
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), make_plan, probes,
				       .finish = finish_plan });
}

static void set(void *self, const struct request *request)
{
	struct probes *probes = self;
	struct probe_group *group = find_group(probes, request->text);

	if (request->setting == SETTING_PROBE)
		add(probes, request);
	else if (!group)
		session_say(probes->context.session, MESSAGE_PROBLEM, "there is no probe '%s'",
			    request->text);
	else if (request->setting == SETTING_UNPROBE)
		remove_group(probes, group);
	else
		probe_group_pause(group, request->setting == SETTING_PAUSE_PROBE);
}

static void describe(const void *self, struct settings *settings)
{
	const struct probes *probes = self;

	vec_foreach(group, &probes->groups)
		vec_foreach(function, &(*group)->functions)
			vec_push(&settings->probes,
				 { xstrdup(function->title), xstrdup((*group)->text) });
	settings->choices = text_list_copy(&probes->choices);
	settings->choice_serial = probes->choice_serial;
}

static void complete(void *self, struct offers *offers)
{
	const struct probes *probes = self;
	struct probe_spec spec;
	struct error error;

	if (offers->completion.setting != SETTING_PROBE) {
		offers_hint(offers, false, CONFIRMATION);
		return;
	}
	if (!probe_spec_parse(&spec, offers->text, &error) && *offers->text)
		offers_hint(offers, true, "%s", error.message);
	else
		offers_hint(offers, false,
			    "Add sum=ARG, hist=ARG, time, or if ARG OP NUMBER. "
			    "ARG is a parameter's name, or arg0, arg1...");
	probe_spec_free(&spec);
	offer_user_functions(offers, probes->context.session);
}

static uint64_t update(void *self)
{
	struct probes *probes = self;

	vec_foreach(group, &probes->groups)
		if (probe_set_must_restart(&(*group)->set))
			probe_group_restart(*group);
	return NEVER;
}

static void destroy(void *self)
{
	struct probes *probes = self;

	vec_foreach(group, &probes->groups)
		probe_group_destroy(*group);
	vec_free(&probes->groups);
	text_list_free(&probes->choices);
	free(probes);
}

const struct source_ops probes_source = {
	.settings = SETTING_BIT(SETTING_PROBE) | SETTING_BIT(SETTING_UNPROBE) |
		    SETTING_BIT(SETTING_PAUSE_PROBE) | SETTING_BIT(SETTING_RESUME_PROBE),
	.create = create,
	.set = set,
	.describe = describe,
	.complete = complete,
	.update = update,
	.destroy = destroy,
};
