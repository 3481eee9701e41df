#include "model/setting.h"

void settings_free(struct settings *settings)
{
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		free(settings->values[i].text);
		text_list_free(&settings->values[i].items);
	}
	vec_foreach(probe, &settings->probes) {
		free(probe->function);
		free(probe->spec);
	}
	vec_free(&settings->probes);
	text_list_free(&settings->choices);
}

struct completion completion_copy(const struct completion *completion)
{
	struct completion copy = { completion->setting,
				   .candidates = text_list_copy(&completion->candidates),
				   .is_problem = completion->is_problem,
				   .is_provisional = completion->is_provisional };

	text_replace(&copy.asked, completion->asked);
	text_replace(&copy.completed, completion->completed);
	text_replace(&copy.hint, completion->hint);
	return copy;
}

void completion_free(struct completion *completion)
{
	free(completion->asked);
	free(completion->completed);
	free(completion->hint);
	text_list_free(&completion->candidates);
	*completion = (struct completion){ 0 };
}
