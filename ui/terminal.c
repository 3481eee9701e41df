#include "ui/terminal.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "base/stall.h"
#include "base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* So long may a terminal that is not reading hold up the clean-up, or Ctrl-Z. */
#define LEAVING_WAIT (3 * SECOND)

enum {
	ESCAPE_DELAY_MS = 50
};

static const struct glyphs unicode_glyphs = {
	"─", "▸", "▾", "←", "›", "…", "█", "▏", { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }
};
static const struct glyphs ascii_glyphs = { "-",  ">", "v",
					    "<-", ">", "~",
					    "#",  "|", { "_", ".", ":", "-", "=", "+", "*", "#" } };

/* No meaning rests on colour alone. */
static const struct {
	short foreground, background;
	attr_t with_colour, without;
} styles[STYLE_FLAME] = {
	[STYLE_PLAIN] = { -1, -1, A_NORMAL, A_NORMAL },
	[STYLE_DIM] = { -1, -1, A_DIM, A_NORMAL },
	[STYLE_STRONG] = { -1, -1, A_BOLD, A_BOLD },
	[STYLE_WARNING] = { COLOR_RED, -1, A_BOLD, A_BOLD },
	[STYLE_HOT] = { COLOR_GREEN, -1, A_NORMAL, A_NORMAL },
	[STYLE_KERNEL] = { COLOR_MAGENTA, -1, A_NORMAL, A_NORMAL },
	/* Bold would brighten it, past what a light background can carry. */
	[STYLE_ACCENT] = { COLOR_CYAN, -1, A_NORMAL, A_BOLD },
	[STYLE_SELECTED] = { -1, -1, A_REVERSE, A_REVERSE },
	[STYLE_FLAME_MATCH] = { COLOR_WHITE, COLOR_RED, A_BOLD, A_BOLD | A_UNDERLINE },
};

/* The background of eight colours, the text on that, and two shades among 256. No box is white, as
 * the cursor is. */
static const struct {
	short basic, text, shades[2];
} hues[HUE_COUNT] = {
	[HUE_NATIVE] = { COLOR_YELLOW, COLOR_BLACK, { 214, 222 } },
	[HUE_KERNEL] = { COLOR_MAGENTA, COLOR_WHITE, { 176, 218 } },
	[HUE_PYTHON] = { COLOR_BLUE, COLOR_WHITE, { 75, 153 } },
	[HUE_JAVA] = { COLOR_GREEN, COLOR_BLACK, { 71, 151 } },
	[HUE_JAVASCRIPT] = { COLOR_CYAN, COLOR_BLACK, { 43, 123 } },
	[HUE_OTHER] = { COLOR_BLACK, COLOR_WHITE, { 238, 241 } },
};

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };

/* A process has one terminal, and the crash handler has to find it. */
static struct {
	SCREEN *screen;
	bool is_unicode, has_colour;
	struct termios modes;
	char reset[256];
	size_t reset_length;
	struct sigaction old_handlers[ARRAY_SIZE(crash_signals)];
} terminal;

static void restore_crash_handlers(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &terminal.old_handlers[i], NULL);
}

/* No curses calls here: they are not safe in a handler. */
static void rescue_terminal(UNUSED void *context)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
	fatal_write(STDOUT_FILENO, terminal.reset, terminal.reset_length);
}

static void on_crash(int signal)
{
	rescue_terminal(NULL);
	restore_crash_handlers();
	raise(signal);
}

static void compose_reset(bool has_mouse)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	snprintf(terminal.reset, sizeof(terminal.reset), "%s", has_mouse ? "\033[?1006;1000l" : "");
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);
		size_t used = strlen(terminal.reset);

		/* Without any $<delay> at its end. */
		if (sequence)
			snprintf(terminal.reset + used, sizeof(terminal.reset) - used, "%.*s",
				 (int)strcspn(sequence, "$"), sequence);
	}
	terminal.reset_length = strlen(terminal.reset);
}

static void prepare_for_crashes(void)
{
	fatal_set_rescuer(RESCUE_TERMINAL, rescue_terminal, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &(struct sigaction){ .sa_handler = on_crash },
			  &terminal.old_handlers[i]);
}

/* Lines of "NAME hex:DESCRIPTION". The assembler finds the file in the build directory. */
__asm__(".pushsection .rodata\n"
	"own_descriptions: .incbin \"ui/terminals.txt\"\n"
	".byte 0\n"
	".popsection");
extern const char own_descriptions[] __attribute__((visibility("hidden")));

/* New terminals reach old servers before their descriptions do, and nearly all speak xterm. */
static const char *nearest_terminal(const char **notice)
{
#define ASSUMED(name) name, "this machine does not know your TERM, so " name " is assumed"
	static const struct {
		const char *prefix, *name, *notice;
	} families[] = { { "screen", ASSUMED("screen") },
			 { "tmux", ASSUMED("screen") },
			 { "linux", ASSUMED("linux") },
			 { "vt", ASSUMED("vt100") },
			 { "", ASSUMED("xterm") } };
	size_t i = 0;

	while (!text_starts_with(getenv("TERM") ?: "", families[i].prefix))
		i++;
	*notice = families[i].notice;
	return families[i].name;
}

/* For a machine with no terminfo database. ncurses takes a whole description in TERMINFO. */
static SCREEN *open_with_own_description(const char *name)
{
	const char *line = strstr(own_descriptions, name) + strlen(name) + 1;
	char *description = xasprintf("%.*s", (int)strcspn(line, "\n"), line);
	const char *users = getenv("TERMINFO");

	setenv("TERMINFO", description, true);
	free(description);

	SCREEN *screen = newterm(name, stdout, stdin);
	if (users)
		setenv("TERMINFO", users, true);
	else
		unsetenv("TERMINFO");
	return screen;
}

static void do_nothing(UNUSED int signal)
{
}

/*
 * Unless SIGTSTP has a handler, ncurses ignores it while it draws, which discards one that waits to
 * be read from a signalfd. The signal is blocked, so this handler never runs.
 */
static void keep_ctrl_z_from_curses(void)
{
	struct sigaction action;

	if (!sigaction(SIGTSTP, NULL, &action) && action.sa_handler == SIG_DFL)
		sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
}

/* Among eight colours, a hue's second shade is that colour as underlined text. */
static bool has_shades(void)
{
	return COLORS >= 256;
}

static void define_colours(void)
{
	enum {
		TRUE_BLACK = 16,
		TRUE_WHITE = 231
	};

	for (enum style style = 1; style < STYLE_FLAME; style++)
		init_pair((short)style, styles[style].foreground, styles[style].background);
	for (enum hue hue = 0; hue < HUE_COUNT; hue++) {
		short first = (short)style_of_flame(hue, false),
		      second = (short)style_of_flame(hue, true);

		if (has_shades()) {
			short text = (short)(hue == HUE_OTHER ? TRUE_WHITE : TRUE_BLACK);

			init_pair(first, text, hues[hue].shades[0]);
			init_pair(second, text, hues[hue].shades[1]);
		} else {
			init_pair(first, hues[hue].text, hues[hue].basic);
			init_pair(second, (short)(hue == HUE_OTHER ? -1 : hues[hue].basic), -1);
		}
	}
}

bool terminal_open(bool ascii, bool no_colour, const char **notice, struct error *error)
{
	const char *no_color = getenv("NO_COLOR");

	/* Only the character set: numbers keep their points and commas. */
	terminal.is_unicode =
		setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8") && !ascii;
	tcgetattr(STDIN_FILENO, &terminal.modes);
	keep_ctrl_z_from_curses();
	prepare_for_crashes();
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen) {
		const char *name = nearest_terminal(notice);

		terminal.screen = newterm(name, stdout, stdin) ?: open_with_own_description(name);
	}
	if (!terminal.screen)
		return error_set(error,
				 "this machine has no description of the terminal '%s'; set TERM "
				 "to one that it has, or use -b",
				 getenv("TERM") ?: "");
	compose_reset(false);

	/* Until it has resumed once, ncurses 6 writes at each move of the cursor: a packet each. */
	endwin();
	refresh();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	curs_set(0);
	if (!getenv("ESCDELAY"))
		set_escdelay(ESCAPE_DELAY_MS);
	mouseinterval(0);
	compose_reset(mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL));

	terminal.has_colour = !no_colour && !(no_color && *no_color) && has_colors() &&
			      start_color() == OK && use_default_colors() == OK;
	if (terminal.has_colour)
		define_colours();
	return true;
}

static void give_back(void)
{
	stall_watch_begin((struct stall_watch){ { -1, -1 }, clock_now() + LEAVING_WAIT });
	endwin();
	if (stall_watch_end())
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
}

void terminal_close(void)
{
	give_back();
	fatal_set_rescuer(RESCUE_TERMINAL, NULL, NULL);
	delscreen(terminal.screen);
	restore_crash_handlers();
}

void terminal_suspend(void)
{
	give_back();
	raise(SIGSTOP);
	terminal_resize();
}

void terminal_resize(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

const struct glyphs *terminal_glyphs(void)
{
	return terminal.is_unicode ? &unicode_glyphs : &ascii_glyphs;
}

const char *terminal_level(float value, float peak)
{
	return value > 0 ? terminal_glyphs()->trend[(size_t)(value / peak * (TREND_LEVELS - 0.01F))]
			 : " ";
}

bool terminal_is_unicode(void)
{
	return terminal.is_unicode;
}

bool terminal_has_colour(void)
{
	return terminal.has_colour;
}

int terminal_height(void)
{
	return LINES;
}

void terminal_use_style(enum style style)
{
	if (style >= STYLE_FLAME)
		attr_set((style - STYLE_FLAME) % 2 && !(terminal.has_colour && has_shades())
				 ? A_UNDERLINE
				 : A_NORMAL,
			 terminal.has_colour ? (short)style : 0, NULL);
	else if (terminal.has_colour)
		attr_set(styles[style].with_colour, (short)style, NULL);
	else
		attr_set(styles[style].without, 0, NULL);
}
