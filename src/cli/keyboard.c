#include "cli/keyboard.h"

#include "base/clock.h"
#include "base/file.h"

#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* Every terminal since the VT100 answers this with ESC [ 0 n. */
#define STATUS_REQUEST "\033[5n"
#define REPLY_PATIENCE SECOND
#define FIRST_CHANCE (10 * MILLISECOND)
#define LAST_CHANCE (160 * MILLISECOND)

bool keyboard_is_at_hand(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	bool is_usable =
		terminal >= 0 && isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;

	file_close(&terminal);
	return is_usable;
}

bool keyboard_take(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	bool is_taken = terminal >= 0 && dup2(terminal, STDIN_FILENO) >= 0;

	file_close(&terminal);
	return is_taken;
}

static bool await_reply(void)
{
	int waiting = 0;

	for (uint64_t end = clock_now() + REPLY_PATIENCE;
	     !ioctl(STDIN_FILENO, FIONREAD, &waiting) && !waiting && clock_now() < end;)
		clock_sleep(MILLISECOND);
	return waiting;
}

/* Returns false if the end of file was still there after `chance`. */
static bool offer_end_of_file(int terminal, uint64_t chance)
{
	char rest[8];

	tcflush(terminal, TCIFLUSH);
	if (!file_write_all(terminal, STATUS_REQUEST, strlen(STATUS_REQUEST)) || !await_reply())
		return true;
	clock_sleep(chance);
	return read(terminal, rest, sizeof(rest));
}

/*
 * Without -n, ssh reads the terminal too and would get every other key. It stops at an end of file.
 * We cannot type one, but the terminal can: for a moment the first byte of its reply means that.
 */
void keyboard_dismiss_others(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	struct termios usual;

	if (terminal >= 0 && !tcgetattr(terminal, &usual)) {
		struct termios modes = usual;

		modes.c_lflag = (modes.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ISIG);
		modes.c_cc[VEOF] = '\033';
		modes.c_cc[VEOL] = 'n';
		tcsetattr(terminal, TCSANOW, &modes);
		for (uint64_t chance = FIRST_CHANCE;
		     chance <= LAST_CHANCE && !offer_end_of_file(terminal, chance);)
			chance *= 2;
		tcsetattr(terminal, TCSAFLUSH, &usual);
	}
	file_close(&terminal);
}
