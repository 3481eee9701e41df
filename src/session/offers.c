#include "session/offers.h"

enum {
	MOST_CANDIDATES = 30
};

struct offers offers_start(enum setting setting, const char *text)
{
	const char *word = text + strlen(text);

	while (word > text && !strchr(" ,", word[-1]))
		word--;
	return (struct offers){ { setting, .asked = xstrdup(text) }, text, .word = word };
}

struct completion offers_finish(struct offers *offers)
{
	offers->completion.completed =
		text_format_sanitized("%.*s%s", (int)(offers->word - offers->text), offers->text,
				      offers->common ?: offers->word);
	offers->completion.hint = offers->completion.hint ?: xstrdup("");
	free(offers->common);
	return offers->completion;
}

void offer(struct offers *offers, const char *replacement, const char *shown)
{
	text_list *candidates = &offers->completion.candidates;
	size_t same = 0;

	if (!offers->common)
		offers->common = xstrdup(replacement);
	while (offers->common[same] && offers->common[same] == replacement[same])
		same++;
	offers->common[same] = '\0';
	if (candidates->count < MOST_CANDIDATES) {
		char *clean = text_sanitize(shown);

		if (!text_list_has(candidates, clean))
			text_list_add(candidates, clean);
		free(clean);
	}
}

void offer_if_prefix(struct offers *offers, const char *name)
{
	if (*offers->word && text_starts_with(name, offers->word))
		offer(offers, name, name);
}

void offer_user_functions(struct offers *offers, const struct session *session)
{
	const char *image = offers->text, *colon = strchr(image, ':');
	size_t image_length = colon && colon[1] != ':' ? (size_t)(colon - image) : 0;

	offers->word = image + (image_length ? image_length + 1 : 0);
	/* The catalog has the demangled names that were sampled; the tables have all the rest. */
	vec_foreach(function, &session->profile->catalog.functions)
		if (*function && (*function)->image->kind == IMAGE_FILE &&
		    !((*function)->flags & FUNCTION_INLINED) &&
		    !strncmp((*function)->image->name, image, image_length))
			offer_if_prefix(offers, (*function)->name);
	vec_foreach(each, &session->resolver.files.files)
		if ((*each)->names && !strncmp(text_basename((*each)->path), image, image_length))
			vec_foreach(symbol, &(*each)->names->symbols.symbols)
				if (symbol->kind != SYMBOL_STUB)
					offer_if_prefix(
						offers,
						symbol_name(&(*each)->names->symbols, symbol));
}

bool session_has_only_user_function(const struct session *session, const char *name)
{
	bool is_in_user_code = false;

	if (symbol_table_find_name(&session->resolver.kernel.symbols.table, name))
		return false;
	vec_foreach(function, &session->profile->catalog.functions) {
		if (!*function || strcmp((*function)->name, name) != 0)
			continue;
		if ((*function)->image->kind == IMAGE_KERNEL)
			return false;
		is_in_user_code |= (*function)->image->kind == IMAGE_FILE;
	}
	vec_foreach(each, &session->resolver.files.files)
		is_in_user_code |=
			(*each)->names && symbol_table_find_name(&(*each)->names->symbols, name);
	return is_in_user_code;
}

void offers_hint(struct offers *offers, bool is_problem, const char *format, ...)
{
	char *hint = FORMATTED(format);

	free(offers->completion.hint);
	offers->completion.hint = text_sanitize(hint);
	offers->completion.is_problem = is_problem;
	free(hint);
}
