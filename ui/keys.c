#include "ui/keys.h"

#include "base/alloc.h"

#include <curses.h>

static void read_mouse(struct key *key)
{
	MEVENT mouse;

	if (getmouse(&mouse) != OK)
		return;
	key->x = mouse.x;
	key->y = mouse.y;
	if (mouse.bstate & BUTTON1_PRESSED)
		key->code = KEY_CLICK;
	else if (mouse.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
		key->code = mouse.bstate & BUTTON4_PRESSED ? KEY_ARROW_UP : KEY_ARROW_DOWN;
}

bool key_read(struct key *key)
{
	static const int names[][2] = {
		{ KEY_UP, KEY_ARROW_UP },     { KEY_DOWN, KEY_ARROW_DOWN },
		{ KEY_LEFT, KEY_ARROW_LEFT }, { KEY_RIGHT, KEY_ARROW_RIGHT },
		{ KEY_PPAGE, KEY_PAGE_UP },   { KEY_NPAGE, KEY_PAGE_DOWN },
		{ KEY_HOME, KEY_TO_START },   { KEY_END, KEY_TO_END },
		{ KEY_BACKSPACE, KEY_ERASE }, { KEY_ENTER, '\r' },
	};
	wint_t code;
	int kind = get_wch(&code);

	if (kind == ERR)
		return false;
	*key = (struct key){ .code = kind != KEY_CODE_YES ? (int)code : KEY_OTHER };
	for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_SIZE(names); i++)
		if ((int)code == names[i][0])
			key->code = names[i][1];
	if (kind == KEY_CODE_YES && code > KEY_F0 && code < KEY_DL)
		key->code = FUNCTION_KEY((int)code - KEY_F0);
	if (kind == KEY_CODE_YES && code == KEY_MOUSE)
		read_mouse(key);
	return true;
}
