#include "sources/probes/probe_keys.h"

#include "base/units.h"

#include <inttypes.h>
#include <math.h>

struct forgetting {
	uint32_t serial;
	u64_vec labels;
};

char *probe_key_text(const struct probe_key *key, enum argument_form form, bool *is_number)
{
	const char *text = (const char *)key->text;
	double real;

	*is_number = false;
	/* A program's text must not pass for one of our own rows. */
	if (key->form == KEY_TEXT && (!strcmp(text, UNREADABLE_NAME) || !strcmp(text, OTHER_NAME)))
		return xasprintf("\\x%02x%s", *text, text + 1);
	if (key->form == KEY_TEXT)
		return xasprintf("%.*s%s", PROBE_KEY_SIZE - 1, text,
				 text[PROBE_KEY_SIZE - 2] ? "..." : "");
	if (key->form != KEY_NUMBER)
		return xstrdup(UNREADABLE_NAME);
	if (form == ARGUMENT_ADDRESS)
		return xasprintf("%#" PRIx64, (uint64_t)key->value);
	memcpy(&real, &key->value, sizeof(real));
	*is_number = form < ARGUMENT_DOUBLE || isfinite(real);
	if (form >= ARGUMENT_DOUBLE)
		return xstrdup(units_real(real, form == ARGUMENT_FLOAT).text);
	return form == ARGUMENT_SIGNED ? xasprintf("%" PRId64, (int64_t)key->value)
				       : xstrdup(units_plain(key->value).text);
}

uint32_t probe_key_emit(struct session *session, uint32_t stack, uint64_t label,
			enum argument_form form)
{
	struct probe_key key = { .form = KEY_UNREADABLE };
	bool is_number = false;
	char *text =
		label == LABEL_UNREADABLE ||
				!bpf_map_lookup_elem(session->programs->loader->maps.probe_keys,
						     &label, &key)
			? probe_key_text(&key, form, &is_number)
			: xstrdup(OTHER_NAME);

	stack = emit_stack(&session->emitter, stack,
			   emit_key_location(&session->emitter, text, is_number));
	free(text);
	return stack;
}

static void note_key(void *context, const void *label, const void *value)
{
	struct forgetting *forgetting = context;

	if (((const struct probe_key *)value)->probe_serial == forgetting->serial)
		vec_push(&forgetting->labels, *(const uint64_t *)label);
}

void probe_keys_forget(const struct bpf_loader *loader, uint32_t serial)
{
	struct forgetting forgetting = { .serial = serial };

	bpf_map_visit(loader->maps.probe_keys, sizeof(uint64_t), sizeof(struct probe_key), note_key,
		      &forgetting);
	vec_foreach(label, &forgetting.labels)
		bpf_map_delete_elem(loader->maps.probe_keys, label);
	vec_free(&forgetting.labels);
}
