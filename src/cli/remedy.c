#include "cli/remedy.h"

#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

static const struct {
	uint64_t bit;
	const char *for_setcap, *for_container;
} names[] = {
	{ CAPABILITY(SYS_ADMIN), "cap_sys_admin", "SYS_ADMIN" },
	{ CAPABILITY(PERFMON), "cap_perfmon", "PERFMON" },
	{ CAPABILITY(BPF), "cap_bpf", "BPF" },
	{ CAPABILITY(SYSLOG), "cap_syslog", "SYSLOG" },
	{ CAPABILITY(SYS_PTRACE), "cap_sys_ptrace", "SYS_PTRACE" },
	{ CAPABILITY(SYS_RESOURCE), "cap_sys_resource", "SYS_RESOURCE" },
	{ CAPABILITY(DAC_READ_SEARCH), "cap_dac_read_search", NULL },
	{ CAPABILITY(DAC_OVERRIDE), "cap_dac_override", "DAC_OVERRIDE" },
};

static uint64_t without_implied(uint64_t set, uint64_t held)
{
	return (set | held) & CAPABILITY(SYS_ADMIN) ? set & ~(CAPABILITY(PERFMON) | CAPABILITY(BPF))
						    : set;
}

static void append_own_path(text_buffer *command)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-";
	char *real = realpath("/proc/self/exe", NULL), *path = text_sanitize(real ?: "functop");
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	text_append(command, "%s", quote);
	for (const char *at = path; *at; at++)
		text_append(command, *at == '\'' ? "'\\'%c" : "%c", *at);
	text_append(command, "%s", quote);
	free(path);
	free(real);
}

/* Root lacks capabilities only in a container. setcap replaces those that a file has. */
static char *command_for(uint64_t held, uint64_t lacking)
{
	uint64_t wanted = without_implied(held | lacking, 0);
	text_buffer command = { 0 };
	const char *separator = " ";

	text_append(&command, geteuid() ? "sudo setcap" : "docker run");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!(wanted & names[i].bit))
			continue;
		if (geteuid())
			text_append(&command, "%s%s", separator, names[i].for_setcap);
		else if (lacking & names[i].bit)
			text_append(&command, " --cap-add %s", names[i].for_container);
		separator = ",";
	}
	text_append(&command, geteuid() ? "=ep " : " ...");
	if (geteuid())
		append_own_path(&command);
	return command.items;
}

char *remedy_add(struct remedy *remedy, uint64_t needed)
{
	uint64_t lacking = without_implied(needed, remedy->held) & ~remedy->held;

	remedy->lacking |= lacking;
	return lacking ? command_for(remedy->held, lacking) : NULL;
}

void remedy_print(const struct remedy *remedy)
{
	if (!remedy->lacking)
		return;

	char *command = command_for(remedy->held, remedy->lacking);
	printf("\nFor all of these at once:\n  $ %s\n", command);
	if (geteuid())
		puts("Whoever can run that file then has nearly all of root's power, so first "
		     "limit\n"
		     "it to a group that you trust, with chgrp and chmod 750.");
	free(command);
}
