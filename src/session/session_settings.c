#include "session/session_settings.h"

#include "base/units.h"
#include "session/scope_watch.h"

#include <unistd.h>

/* A list of PIDs, or "all". */
static bool parse_scope(const struct scope_watch *watch, const char *text, struct scope *scope,
			struct error *error)
{
	scope->has_children = watch->scope.has_children && *text && strcmp(text, "all") != 0;
	if (*text && strcmp(text, "all") != 0)
		return scope_from_pids(scope, text, error) &&
		       (!u32_vec_has(&scope->pids, (uint32_t)getpid()) ||
			error_reject(error, "PID %d is functop itself; watch it from a second one",
				     getpid()));
	scope->kind = scope_watch_widest(watch);
	return true;
}

static void *create(struct session *session)
{
	return session;
}

static void set(void *self, const struct request *request)
{
	struct session *session = self;
	struct scope scope = { 0 };
	struct error error;

	if (request->setting == SETTING_BUDGET) {
		if (!budget_parse(request->text, &session->budget.limit, &error))
			session_refuse(session, &error);
	} else if (request->setting == SETTING_CHILDREN) {
		scope = scope_copy(&session->watch->scope);
		scope.has_children = true;
		scope_watch_replace(session->watch, &scope);
	} else if (parse_scope(session->watch, request->text, &scope, &error)) {
		scope_watch_replace(session->watch, &scope);
	} else {
		session_refuse(session, &error);
	}
	scope_free(&scope);
}

static void describe(const void *self, struct settings *settings)
{
	const struct session *session = self;

	settings->values[SETTING_BUDGET].is_on = session->budget.limit > 0;
	vec_foreach(pid, &session->watch->scope.pids)
		if (map_find(&session->watch->roster.members, *pid))
			text_list_add(&settings->values[SETTING_PIDS].items,
				      units_plain(*pid).text);
}

/* A process can be found by the start of its PID or by a part of its name. */
static void offer_processes(struct offers *offers)
{
	u32_vec pids = *offers->word ? procfs_processes() : (u32_vec){ 0 };
	char comm[COMM_SIZE];

	vec_foreach(pid, &pids) {
		struct figure digits = units_plain(*pid);

		if (procfs_comm(*pid, comm) &&
		    (text_starts_with(digits.text, offers->word) || strstr(comm, offers->word))) {
			char *shown = xasprintf("%u %s", *pid, comm);

			offer(offers, digits.text, shown);
			free(shown);
		}
	}
	vec_free(&pids);
	if (offers->completion.candidates.count > 1 &&
	    !text_starts_with(offers->common, offers->word))
		text_replace(&offers->common, NULL);
}

static void complete(void *self, struct offers *offers)
{
	const struct session *session = self;
	struct scope scope = { 0 };
	struct error error;
	double limit;

	if (offers->completion.setting == SETTING_BUDGET) {
		if (!budget_parse(offers->text, &limit, &error))
			offers_hint(offers, true, "%s", error.message);
		return;
	}
	offer_processes(offers);

	char *description = parse_scope(session->watch, offers->text, &scope, &error)
				    ? scope_describe(&scope)
				    : NULL;
	offers_hint(offers, !description, "%s", description ?: error.message);
	free(description);
	scope_free(&scope);
}

const struct source_ops session_settings = {
	.settings = SETTING_BIT(SETTING_PIDS) | SETTING_BIT(SETTING_CHILDREN) |
		    SETTING_BIT(SETTING_BUDGET),
	.create = create,
	.set = set,
	.describe = describe,
	.complete = complete,
};
