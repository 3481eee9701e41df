#include "ui/prompt.h"

#include <wchar.h>

void prompt_open(struct prompt *prompt, enum prompt_purpose purpose, const char *question,
		 const char *text)
{
	*prompt = (struct prompt){ purpose, .question = question, .is_untouched = true };
	text_copy(prompt->text, text);
	prompt->cursor = strlen(prompt->text);
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t step_left(const struct prompt *prompt, size_t at)
{
	while (at && is_continuation(prompt->text[--at]))
		continue;
	return at;
}

static size_t step_right(const struct prompt *prompt, size_t at)
{
	while (prompt->text[at] && is_continuation(prompt->text[++at]))
		continue;
	return at;
}

static size_t word_start(const struct prompt *prompt)
{
	size_t at = prompt->cursor;

	while (at && prompt->text[at - 1] == ' ')
		at--;
	while (at && prompt->text[at - 1] != ' ')
		at--;
	return at;
}

/* Replaces the text from `from` to the cursor. */
static enum prompt_outcome replace(struct prompt *prompt, size_t from, const char *bytes,
				   size_t length)
{
	size_t rest = strlen(prompt->text + prompt->cursor) + 1;

	if (from + length + rest > sizeof(prompt->text))
		return PROMPT_UNCHANGED;
	memmove(prompt->text + from + length, prompt->text + prompt->cursor, rest);
	memcpy(prompt->text + from, bytes, length);
	prompt->cursor = from + length;
	return PROMPT_EDITED;
}

static enum prompt_outcome type(struct prompt *prompt, int key, bool replaces_all)
{
	char bytes[MB_LEN_MAX];
	size_t length =
		key >= ' ' && key < KEY_ARROW_UP ? wcrtomb(bytes, (wchar_t)key, NULL) : SIZE_MAX;

	return length == SIZE_MAX
		       ? PROMPT_UNCHANGED
		       : replace(prompt, replaces_all ? 0 : prompt->cursor, bytes, length);
}

enum prompt_outcome prompt_press(struct prompt *prompt, int key)
{
	bool was_untouched = prompt->is_untouched;

	prompt->is_untouched = false;
	prompt->wants_completion = key == '\t' && prompt->purpose == PROMPT_SETTING;
	switch (key) {
	case '\r':
	case '\n':
		return PROMPT_ACCEPTED;
	case KEY_ESCAPE:
		return PROMPT_CANCELLED;
	case KEY_ERASE:
	case CONTROL('H'):
		return replace(prompt, step_left(prompt, prompt->cursor), "", 0);
	case CONTROL('W'):
		return replace(prompt, word_start(prompt), "", 0);
	case CONTROL('U'):
		return replace(prompt, 0, "", 0);
	case KEY_ARROW_LEFT:
	case KEY_ARROW_RIGHT:
		prompt->cursor =
			(key == KEY_ARROW_LEFT ? step_left : step_right)(prompt, prompt->cursor);
		return PROMPT_UNCHANGED;
	case KEY_TO_START:
	case CONTROL('A'):
		prompt->cursor = 0;
		return PROMPT_UNCHANGED;
	case KEY_TO_END:
	case CONTROL('E'):
		prompt->cursor = strlen(prompt->text);
		return PROMPT_UNCHANGED;
	default:
		/* A space or a comma goes on with a list. */
		return type(prompt, key, was_untouched && key != ' ' && key != ',');
	}
}

bool prompt_is_answered(const struct prompt *prompt, const struct completion *completion)
{
	return prompt->purpose == PROMPT_SETTING && completion->asked &&
	       completion->setting == prompt->setting && !strcmp(completion->asked, prompt->text);
}

bool prompt_complete(struct prompt *prompt, const struct completion *completion)
{
	if (!prompt->wants_completion || !prompt_is_answered(prompt, completion) ||
	    completion->is_provisional)
		return false;
	prompt->wants_completion = false;
	prompt->cursor = strlen(prompt->text);
	return replace(prompt, 0, completion->completed, strlen(completion->completed)) ==
	       PROMPT_EDITED;
}

int prompt_draw(const struct prompt *prompt, struct line line)
{
	char *before = xstrndup(prompt->text, prompt->cursor);
	size_t first = 0;

	line_print(&line, STYLE_ACCENT, " %s: ", prompt->question);
	/* Scroll, so that the cursor shows. */
	while (first < prompt->cursor && line.x + text_columns(before + first) >= line.end - 1)
		first = step_right(prompt, first);

	int column = line.x + text_columns(before + first);
	line_put(&line, prompt->is_untouched ? STYLE_SELECTED : STYLE_PLAIN, prompt->text + first);
	free(before);
	return column;
}
