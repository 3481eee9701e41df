#include "format/import/log_prefix.h"

#include "base/text.h"

#include <ctype.h>
#include <pthread.h>
#include <regex.h>

#define CLOCK "[0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?"
#define DAY "[A-Z][a-z]{2} +[0-9]+ "
#define ISO_TIME "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]" CLOCK "(Z|[-+][0-9]{2}:?[0-9]{2})?"
/* Since boot, since the last line, or as dmesg -T and -e write the date. */
#define BRACKETED_TIME                                                                             \
	"\\[( *[+<]? *[0-9]+\\.[0-9]+( < *[0-9]+\\.[0-9]+)?>?|[A-Z][a-z]{2} " DAY CLOCK            \
	" [0-9]{4}|"                                                                               \
	"[A-Z][a-z]{2} ?[0-9]+ [0-9]{2}:[0-9]{2})\\]"
#define CALLER "(\\[ *[TC][0-9]+\\])?"
#define LEVEL "(<[0-9]+>|kern  :[a-z]+ *: )?"
/* Any name with a colon could be a task's, so a program needs its PID. */
#define SENDER "( [^ ]+ (kernel|[^ ]+\\[[0-9]+\\]):)?"
#define STAMP LEVEL "(" BRACKETED_TIME CALLER "|" DAY CLOCK "|" ISO_TIME ")" SENDER
/* Here the date's form says that a host and a program follow. */
#define SYSLOG "(" DAY CLOCK "|[0-9-]{10}T" CLOCK "[-+][0-9:]{5}) [^ ]+ [A-Za-z][^ ]*: "
/* That of the container runtime, of kubectl logs --prefix, and of docker compose. */
#define CONTAINER ISO_TIME " std(out|err) F|\\[pod/[^] ]+\\]|[a-z][a-z0-9_.-]*[-_][0-9]{1,2} +\\|"
#define KMSG "[0-9]+,[0-9]+,[0-9]+,[^; ]*;"

enum {
	NUMBER_WIDTH = 6
};

static regex_t prefix;

static void compile(void)
{
	regcomp(&prefix, "^(((" STAMP "|" CONTAINER ")( |$)|" SYSLOG ")+|" KMSG ")", REG_EXTENDED);
}

/* A match takes longer than all else that is done with a line. */
static bool may_have_prefix(const char *line)
{
	size_t digits = strspn(line, "0123456789"), letters = 0;
	const char *gap = line + strcspn(line, " ");

	while (isalpha((uint8_t)line[letters]))
		letters++;
	return *line == '[' || *line == '<' || (digits && strchr(",-", line[digits])) ||
	       (letters == strlen("Jan") && isupper((uint8_t)*line) && line[letters] == ' ') ||
	       text_starts_with(line, "kern  :") || (letters && gap[strspn(gap, " ")] == '|');
}

/* By cat -n or nl. */
static bool is_numbered(const char *line)
{
	size_t indent = strspn(line, " ");

	return indent < NUMBER_WIDTH &&
	       indent + strspn(line + indent, "0123456789") == NUMBER_WIDTH &&
	       line[NUMBER_WIDTH] == '\t';
}

size_t log_prefix_length(const char *line)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	regmatch_t match;

	if (is_numbered(line))
		return NUMBER_WIDTH + 1;
	if (!may_have_prefix(line))
		return 0;
	pthread_once(&once, compile);
	return regexec(&prefix, line, 1, &match, 0) ? 0 : (size_t)match.rm_eo;
}
