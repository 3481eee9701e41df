#include "sources/probes/probes.h"

#include "base/descriptors.h"
#include "bpf_host/uprobe_link.h"
#include "session/uprobes/static_target.h"
#include "sources/probes/probe_group.h"
#include "sources/probes/trampolines.h"

/* After this the prompt looks again, since programs come and go. */
#define STATIC_NAMES_LIFETIME (10 * SECOND)

struct probes {
	struct probe_context context; /* first, so that a group leads back here */
	text_list choices;
	uint64_t choice_serial;

	text_list static_names; /* for the prompt */
	uint64_t listed_at;	/* 0 until they have been */
	bool is_listing;
};

struct listing_job {
	struct scope_files scope_files;
	text_list names;
};

struct plan_job {
	struct bpf_worker *worker;
	char *replaced; /* may be NULL */
	struct probe_spec spec;
	struct scope_files scope_files;
	struct probe_plan plan;
	text_list choices;
	bool is_ready;
	struct error error;
};

static struct probe_group *find_group(const struct probes *probes, const char *text)
{
	vec_foreach(group, &probes->context.groups)
		if (text && !strcmp((*group)->text, text))
			return *group;
	return NULL;
}

static void refuse(struct probes *probes, const struct error *error)
{
	if (!error->bad_request && !probes->context.groups.count)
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
		probe_group_destroy(group);
		refuse(probes, failure);
		return;
	}
	/* An edit that changes nothing gets this far if the probe was removed meanwhile. */
	if (replaced && replaced != group)
		probe_group_destroy(replaced);
	session_status(probes->context.session,
		       (struct status){ SOURCE_PROBES, .state = STATE_RUNNING });
}

static void *create(struct session *session)
{
	struct probes *probes = NEW(struct probes);
	struct error error;

	*probes = (struct probes){
		.context = { session,
			     .hooks = { session, probes, .changed = probe_groups_hooks_changed },
			     .slow_calls = { session, probes,
					     .find_subject = probe_groups_find_subject },
			     .settled = group_settled }
	};
	if (!uprobe_check(&error) || !bpf_loader_check("probes", &error))
		session_status(session, (struct status){ SOURCE_PROBES, STATE_OFF,
							 .problem = error.message });
	return probes;
}

static bool load_kernel_programs(struct plan_job *job)
{
	if (!bpf_worker_load(job->worker, PROGRAM_IDENTIFY, &job->scope_files, &job->error))
		return false;
	return !trampolines_plan(&job->plan, job->worker->loader) ||
	       (kprobe_check(&job->error) &&
		(job->plan.programs[SIDE_KERNEL] = bpf_loader_program(
			 job->worker->loader, PROGRAM_PROBE_KERNEL, &job->error)));
}

static bool load_programs(struct plan_job *job)
{
	if (job->plan.sites[SIDE_USER].count &&
	    !(uprobe_check(&job->error) &&
	      (job->plan.programs[SIDE_USER] = bpf_worker_load(job->worker, PROGRAM_PROBE_USER,
							       &job->scope_files, &job->error))))
		return false;
	return (!job->plan.sites[SIDE_KERNEL].count || load_kernel_programs(job)) &&
	       (!job->spec.explains_slow_calls ||
		slow_hooks_load(job->worker->loader, &job->error));
}

static void make_plan(void *data)
{
	struct plan_job *job = data;
	unsigned shortages = descriptors_shortages();
	bool is_planned = probe_plan_make(&job->plan, &job->scope_files, &job->spec, &job->choices,
					  &job->error);

	/* Even a plan that was made may lack a library, or its types. */
	job->is_ready = descriptors_sufficed(shortages, &job->error) && is_planned &&
			bpf_loader_check("probes", &job->error) && load_programs(job);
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
	} else if ((!job->spec.explains_slow_calls ||
		    slow_calls_open(&probes->context.slow_calls, &job->error)) &&
		   (group = probe_group_create(&probes->context, text, &job->spec, &job->plan,
					       &job->error))) {
		text_replace(&group->replaced, job->replaced);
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
	} else if (!job->is_ready) {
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
		probe_group_destroy(group);
	else
		probe_group_pause(group, request->setting == SETTING_PAUSE_PROBE);
}

static void describe(const void *self, struct settings *settings)
{
	const struct probes *probes = self;

	vec_foreach(group, &probes->context.groups)
		vec_foreach(function, &(*group)->functions)
			vec_push(&settings->probes,
				 { xstrdup(function->title), xstrdup((*group)->text) });
	settings->choices = text_list_copy(&probes->choices);
	settings->choice_serial = probes->choice_serial;
}

static void list_static_probes(void *data)
{
	struct listing_job *job = data;

	job->names = static_targets_list(&job->scope_files);
	scope_files_free(&job->scope_files);
}

static void finish_listing(void *owner, void *data)
{
	struct probes *probes = owner;

	text_list_free(&probes->static_names);
	probes->static_names = ((struct listing_job *)data)->names;
	probes->listed_at = clock_now();
	probes->is_listing = false;
}

/* `point` is the end of the text. */
static void offer_static_probes(struct probes *probes, struct offers *offers, const char *point)
{
	struct session *session = probes->context.session;

	if (!probes->is_listing &&
	    (!probes->listed_at || clock_now() > probes->listed_at + STATIC_NAMES_LIFETIME)) {
		struct listing_job job = { .scope_files =
						   bpf_programs_scope_files(session->programs) };

		probes->is_listing = true;
		jobs_submit(&session->jobs, &probe_queue,
			    (struct job_plan){ xmemdup(&job, sizeof(job)), list_static_probes,
					       probes, .finish = finish_listing });
	}
	offers->word = point;
	offers->completion.is_provisional = probes->is_listing;
	vec_foreach(name, &probes->static_names)
		if (text_starts_with(*name, point))
			offer(offers, *name, *name + strlen(STATIC_PROBE_PREFIX));
	if (!probes->static_names.count)
		offers_hint(offers, false,
			    probes->is_listing ? "Looking for static probes..."
					       : "The watched programs have no static probes.");
}

/* The last word, if it is a static probe; else NULL. */
static const char *static_point_in(const struct offers *offers)
{
	const char *point = strstr(offers->word, STATIC_PROBE_PREFIX);

	return point && (point == offers->word || point[-1] == ':' || point[-1] == '=') ? point
											: NULL;
}

static void complete(void *self, struct offers *offers)
{
	struct probes *probes = self;
	struct probe_spec spec;
	struct error error;

	if (offers->completion.setting != SETTING_PROBE)
		return;
	if (!probe_spec_parse(&spec, offers->text, &error) && *offers->text)
		offers_hint(offers, true, "%s", error.message);
	else
		offers_hint(offers, false,
			    spec.explains_slow_calls
				    ? "Calls that take this long are explained. Write a time, or "
				      "p99 for the slowest."
				    : "Add time, slow=100ms, sum=EXPR, hist=EXPR, by=EXPR, "
				      "until=FUNCTION, or if EXPR > 5. "
				      "Type usdt: for static probes.");
	probe_spec_free(&spec);
	if (static_point_in(offers))
		offer_static_probes(probes, offers, static_point_in(offers));
	else
		offer_user_functions(offers, probes->context.session);
}

static uint64_t update(void *self)
{
	struct probes *probes = self;

	vec_foreach(group, &probes->context.groups)
		if (probe_set_must_restart(&(*group)->set))
			probe_group_restart(*group);
	slow_hooks_update(&probes->context.hooks);
	return NEVER;
}

static bool is_settled(const void *self)
{
	const struct probes *probes = self;
	const struct session *session = probes->context.session;

	return slow_hooks_are_settled(&probes->context.hooks) ||
	       jobs_are_stuck(&session->jobs, &kallsyms_queue) ||
	       jobs_are_stuck(&session->jobs, &hooking_queue);
}

static void flush(void *self, UNUSED uint64_t time)
{
	slow_calls_flush(&((struct probes *)self)->context.slow_calls);
}

static void reset(void *self)
{
	struct probes *probes = self;

	vec_foreach(group, &probes->context.groups)
		probe_group_reset(*group);
}

static void scope_replaced(void *self)
{
	((struct probes *)self)->listed_at = 0;
}

static void destroy(void *self)
{
	struct probes *probes = self;

	while (probes->context.groups.count)
		probe_group_destroy(*vec_last(&probes->context.groups));
	vec_free(&probes->context.groups);
	slow_hooks_free(&probes->context.hooks);
	slow_calls_free(&probes->context.slow_calls);
	text_list_free(&probes->static_names);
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
	.scope_replaced = scope_replaced,
	.update = update,
	.is_settled = is_settled,
	.flush = flush,
	.reset = reset,
	.destroy = destroy,
};
