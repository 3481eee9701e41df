/*
 * `record --keep`: holds the last seconds of a session in its history, and writes them to a file
 * when a condition comes to hold. Each file is first collected, then named, and then written.
 */
#pragma once

#include "engine/history.h"
#include "engine/recorder/settings.h"
#include "session/session.h"

/* Its own lines go to `tell` and not to the log, so that no file tells of the one before. */
typedef void message_listener(enum message_level level, const char *text);

/* Once the session runs. Fails if a condition cannot be measured here. */
struct recorder *recorder_create(const struct recorder_settings *settings, struct session *session,
				 struct history *history, message_listener *tell,
				 struct error *error);
void recorder_destroy(struct recorder *recorder);

/* Takes each event, after the profile has. */
void recorder_note(struct recorder *recorder, const struct event *event);
/* As for SIGUSR1. */
void recorder_fire_by_hand(struct recorder *recorder);
/* After each tick: looks at the conditions, and lets go of what is too old. */
void recorder_tick(struct recorder *recorder);
/* The first end of a file that lies after `time`, and needs a tick; or NEVER. */
uint64_t recorder_next_end(const struct recorder *recorder, uint64_t time);
/* After anything has happened. */
void recorder_update(struct recorder *recorder);
/* After the last tick: writes what it has. Names are waited for until `interrupt` is readable. */
void recorder_finish(struct recorder *recorder, int interrupt);
bool recorder_has_lost_last_file(const struct recorder *recorder);
