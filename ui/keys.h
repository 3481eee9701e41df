/* Keys and clicks, apart from ncurses. A key is a Unicode character or one of these. */
#pragma once

#include <stdbool.h>

#define CONTROL(letter) ((letter) - '@')
#define FUNCTION_KEY(number) (KEY_BEFORE_F1 + (number))

enum {
	KEY_ESCAPE = 27,
	KEY_ERASE = 127,
	KEY_ARROW_UP = 0x110000,
	KEY_ARROW_DOWN,
	KEY_ARROW_LEFT,
	KEY_ARROW_RIGHT,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_TO_START,
	KEY_TO_END,
	KEY_CLICK,
	KEY_OTHER,
	KEY_BEFORE_F1,
};

struct key {
	int code;
	int x, y; /* of a click */
};

/* False if none is waiting. */
bool key_read(struct key *key);
