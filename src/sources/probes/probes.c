#include "sources/probes/probes.h"

#include "base/clock.h"
#include "bpf_host/uprobe_link.h"

struct plan_job {
	struct core_job job;
	struct probing *probing;
	char *replaced; /* may be NULL */
	struct probe_spec spec;
	struct scope_files scope_files;
	struct probe_plan plan;
	text_list choices;
	bool has_failed;
	struct error error;
};

static struct core *core_of(const struct probing *probing)
{
	return probing->context.counts->core;
}

static size_t index_of(const struct probing *probing, const char *text)
{
	size_t index = 0;

	while (index < probing->groups.count &&
	       strcmp(probing->groups.items[index]->text, text) != 0)
		index++;
	return index;
}

static void remove_group(struct probing *probing, const char *text)
{
	size_t index = index_of(probing, text);

	if (index == probing->groups.count)
		return;

	struct probe_group *group = probing->groups.items[index];
	vec_erase(&probing->groups, index, 1);
	free(map_pointer(&probing->replaced, (uintptr_t)group));
	map_remove(&probing->replaced, (uintptr_t)group);
	probe_group_destroy(group);
}

static void refuse(struct probing *probing, const struct error *error)
{
	if (!error->bad_request && !probing->groups.count)
		core_status(core_of(probing), (struct status){ SOURCE_PROBES, STATE_FAILED,
							       .problem = error->message });
	core_refuse(core_of(probing), error);
}

static void group_settled(struct probe_group *group, const struct error *failure)
{
	struct probing *probing = (struct probing *)group->context;
	const char *replaced = map_pointer(&probing->replaced, (uintptr_t)group);

	if (failure) {
		remove_group(probing, group->text);
		refuse(probing, failure);
		return;
	}
	if (replaced)
		remove_group(probing, replaced);
	core_status(core_of(probing), (struct status){ SOURCE_PROBES, .state = STATE_RUNNING });
}

void probing_init(struct probing *probing, struct stack_counts *counts)
{
	struct error error;

	*probing = (struct probing){ .context = { counts, .settled = group_settled } };
	if (!uprobe_check(&error) || !bpf_loader_check("probes", &error))
		core_status(counts->core,
			    (struct status){ SOURCE_PROBES, STATE_OFF, .problem = error.message });
}

static void make_plan(void *argument)
{
	struct plan_job *job = argument;

	job->has_failed = true;
	if (!probe_plan_make(&job->plan, &job->scope_files, &job->spec, &job->choices,
			     &job->error) ||
	    !bpf_loader_check("probes", &job->error))
		return;

	bool is_kernel = job->plan.targets.items->module;
	job->has_failed = (!is_kernel && !uprobe_check(&job->error)) ||
			  !stack_counts_load(job->probing->context.counts,
					     is_kernel ? PROGRAM_PROBE_KERNEL : PROGRAM_PROBE_USER,
					     &job->scope_files, &job->error);
}

/* A path stays as it was typed, since a short name finds only files that are in use. */
static char *spell_out(const struct probe_spec *spec, const struct probe_target *target)
{
	const char *image = spec->image && (strchr(spec->image, '/') || probe_spec_is_glob(spec))
				    ? spec->image
			    : target->module ? "kernel"
					     : text_basename(target->entries.items->file->path);
	char *text = probe_spec_is_glob(spec) && !spec->image
			     ? xasprintf("%s%s", spec->function, spec->clauses)
			     : xasprintf("%s:%s%s", image,
					 probe_spec_is_glob(spec) ? spec->function : target->name,
					 spec->clauses);
	char *clean = text_sanitize(text);

	free(text);
	return clean;
}

static void start_group(struct plan_job *job)
{
	struct probing *probing = job->probing;
	char *text = spell_out(&job->spec, job->plan.targets.items);
	struct probe_group *group = NULL;

	stack_counts_adopt(probing->context.counts);
	if (index_of(probing, text) < probing->groups.count)
		core_say(core_of(probing), MESSAGE_INFO, "%s is probed already", text);
	else if (!(group = probe_group_create(&probing->context, text, &job->spec, &job->plan,
					      &job->error)))
		refuse(probing, &job->error);
	if (group) {
		vec_push(&probing->groups, group);
		map_insert(&probing->replaced, (uintptr_t)group)->pointer = job->replaced;
		job->replaced = NULL;
	}
	free(text);
}

static void finish_plan(void *argument)
{
	struct plan_job *job = argument;
	struct probing *probing = job->probing;

	if (job->choices.count && !core_of(probing)->is_starting) {
		text_list_free(&probing->choices.specs);
		probing->choices.serial++;
		vec_foreach(choice, &job->choices)
			vec_push(&probing->choices.specs, text_sanitize(*choice));
		core_say(core_of(probing), MESSAGE_INFO, "'%s' names %zu functions",
			 job->spec.function, job->choices.count);
	} else if (job->has_failed) {
		refuse(probing, &job->error);
	} else if (!probing->is_stopping) {
		start_group(job);
	}
	probe_plan_free(&job->plan);
	scope_files_free(&job->scope_files);
	probe_spec_free(&job->spec);
	text_list_free(&job->choices);
	free(job->replaced);
}

static void add(struct probing *probing, const char *text, char *replaced)
{
	struct plan_job *job = NEW(struct plan_job);

	*job = (struct plan_job){ .probing = probing,
				  .scope_files =
					  stack_counts_scope_files(probing->context.counts) };
	job->replaced = replaced;
	job->has_failed = !probe_spec_parse(&job->spec, text, &job->error);
	if (job->has_failed) {
		finish_plan(job);
		free(job);
	} else {
		core_submit(core_of(probing), WORKER_PROBES, job, make_plan, finish_plan);
	}
}

void probing_request(struct probing *probing, enum setting setting, const char *text)
{
	size_t index = index_of(probing, text);
	const char *newline = strchr(text, '\n');

	if (setting == SETTING_PROBE) {
		add(probing, text, NULL);
	} else if (setting == SETTING_EDIT_PROBE && newline) {
		add(probing, newline + 1, xstrndup(text, (size_t)(newline - text)));
	} else if (index == probing->groups.count) {
		core_say(core_of(probing), MESSAGE_PROBLEM, "there is no probe '%s'", text);
	} else if (setting == SETTING_UNPROBE) {
		remove_group(probing, text);
	} else {
		probing->groups.items[index]->is_paused = setting == SETTING_PAUSE_PROBE;
		probe_group_steer(probing->groups.items[index]);
	}
}

char *probing_describe(const struct probing *probing, bool specs)
{
	text_buffer list = { 0 };

	vec_foreach(group, &probing->groups)
		vec_foreach(function, &(*group)->functions)
			text_append(&list, "%s\n", specs ? (*group)->text : function->title);
	return text_finish(&list);
}

void probing_replace_scope(struct probing *probing)
{
	vec_foreach(group, &probing->groups) {
		hooks_replace_scope((*group)->hooks);
		probe_group_mark_missed(*group, false);
	}
}

void probing_add_process(struct probing *probing)
{
	vec_foreach(group, &probing->groups)
		if ((*group)->hooks && hooks_add_process((*group)->hooks))
			probe_group_mark_missed(*group, true);
}

uint64_t probing_update(struct probing *probing, double budget, bool is_suspended)
{
	bool has_turned = is_suspended != probing->context.is_suspended;
	bool is_lifted = probing->budget > 0 && budget <= 0;
	uint64_t now = clock_now(), deadline = NEVER;

	probing->budget = budget;
	probing->context.is_suspended = is_suspended;
	probing->context.share = budget / (double)MAX(probing->groups.count, 1);
	vec_foreach(group, &probing->groups) {
		if (is_lifted && (*group)->slicer.has_sliced)
			probe_group_restart(*group);
		if (has_turned && !(*group)->is_paused) {
			(*group)->was_suspended = true;
			probe_group_publish(*group);
		}
		if (has_turned || now >= slicer_deadline(&(*group)->slicer))
			probe_group_steer(*group);
		deadline = MIN(deadline, slicer_deadline(&(*group)->slicer));
	}
	return deadline;
}

uint64_t probing_report(struct probing *probing, uint64_t time)
{
	uint64_t cost = 0;

	vec_foreach(group, &probing->groups) {
		probe_group_steer(*group);
		cost += slicer_report(&(*group)->slicer, time);
	}
	return cost;
}

void probing_forget_counts(struct probing *probing)
{
	vec_foreach(group, &probing->groups) {
		slicer_forget(&(*group)->slicer);
		(*group)->was_suspended = false;
		probe_group_publish(*group);
	}
}

void probing_stop(struct probing *probing)
{
	probing->is_stopping = true;
	vec_foreach(group, &probing->groups) {
		(*group)->is_stopped = true;
		probe_group_steer(*group);
		hooks_release((*group)->hooks);
		(*group)->hooks = NULL;
	}
}

void probing_free(struct probing *probing)
{
	vec_foreach(group, &probing->groups)
		probe_group_destroy(*group);
	vec_free(&probing->groups);
	map_free_pointers(&probing->replaced);
	text_list_free(&probing->choices.specs);
}
