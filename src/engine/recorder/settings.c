#include "engine/recorder/settings.h"

#include "base/text.h"

#include <math.h>

#define PRESSURE_PREFIX "pressure:"
#define ALL_CONDITIONS                                                                             \
	"'cpu>N%', 'pressure:cpu>N%', 'pressure:io>N%', 'pressure:memory>N%', slow and exit"

static bool find_kind(struct condition *condition, const char *name)
{
	static const char *const names[] = {
		[CONDITION_CPU] = "cpu", [CONDITION_SLOW] = "slow", [CONDITION_EXIT] = "exit"
	};

	for (condition->kind = 0; condition->kind < ARRAY_SIZE(names); condition->kind++)
		if (names[condition->kind] && !strcmp(name, names[condition->kind]))
			return true;
	condition->kind = CONDITION_PRESSURE;
	if (!text_starts_with(name, PRESSURE_PREFIX))
		return false;
	for (; condition->resource < PRESSURE_RESOURCE_COUNT; condition->resource++)
		if (!strcmp(name + strlen(PRESSURE_PREFIX), pressure_names[condition->resource]))
			return true;
	return false;
}

/* `rest` is what follows the name. */
static bool parse_limit(struct condition *condition, const char *name, const char *rest,
			struct error *error)
{
	if (!*rest)
		return error_reject(error,
				    "%s needs a limit, as in '%s>50%%'. Put that in quotes, or a "
				    "shell takes the > for itself",
				    name, name);

	const char *number = rest + 1 + strspn(rest + 1, " ");
	char *end;
	condition->limit = strtod(number, &end) / 100;
	if (*rest != '>' || end == number || end != number + strspn(number, "0123456789.") ||
	    !isfinite(condition->limit) || strcmp(end + strspn(end, " "), "%") != 0)
		return error_reject(error, "'%s' has no limit in percent; write it like '%s>50%%'",
				    condition->text, name);
	return condition->kind != CONDITION_PRESSURE || condition->limit < 1 ||
	       error_reject(error,
			    "'%s' could never hold, since tasks stall for at most 100%% of "
			    "the time",
			    condition->text);
}

bool condition_parse(struct condition *condition, const char *text, struct error *error)
{
	size_t length = strcspn(text, "<=> ");
	const char *rest = text + length + strspn(text + length, " ");
	char *name = xstrndup(text, length);
	bool is_valid;

	*condition = (struct condition){ .text = text };
	if (!find_kind(condition, name))
		is_valid = error_reject(error, "'%s' is not a condition; there are %s", text,
					ALL_CONDITIONS);
	else if (condition->kind == CONDITION_CPU || condition->kind == CONDITION_PRESSURE)
		is_valid = parse_limit(condition, name, rest, error);
	else
		is_valid =
			!*rest ||
			error_reject(error, "%s takes no limit%s", name,
				     condition->kind == CONDITION_SLOW
					     ? "; give that to the probe, as in --probe 'FUNCTION "
					       "slow=100ms'"
					     : "");
	free(name);
	return is_valid;
}
