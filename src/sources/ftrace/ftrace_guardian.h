/*
 * A small process that outlives us. When we die, however that happens, it restores tracefs from
 * the journal. When we stall, it unhooks the tracer.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Its argv[0]. Without "functop" in it, so that `pkill -9 functop` leaves it to its work. */
#define GUARDIAN_NAME "ftrace-guardian"

enum guardian_news {
	GUARDIAN_WATCHING,
	GUARDIAN_UNHOOKED,
	GUARDIAN_GONE
};

struct guardian {
	pid_t pid;
	int socket;
};

/* The guardian shares the locks on both descriptors, and so keeps them until it has finished. */
bool guardian_start(struct guardian *guardian, int tracefs, int journal, struct error *error);
/* Waits for it to restore whatever is still in the journal. */
void guardian_stop(struct guardian *guardian);
/* To be called at least once a second. The news is of the time since the last call. */
enum guardian_news guardian_heartbeat(const struct guardian *guardian);
/* The main function of a process that was started under GUARDIAN_NAME. */
int guardian_main(void);
