/*
 * Before Linux 5.15 a link has no cookie to tell a program which site was hit. So each link gets a
 * tiny program of its own, which leaves the cookie in a map and jumps to the real one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Two maps: where the cookie is left, and the one program to go on to. Both are 0 if unused. */
struct cookie_relay {
	int cookies, target;
};

/* `cookies` stays the caller's. Sets errno. */
bool cookie_relay_open(struct cookie_relay *relay, int cookies, int program);
void cookie_relay_close(struct cookie_relay *relay);
/* The descriptor of a new program for one link; or -1, with errno. */
int cookie_relay_load(const struct cookie_relay *relay, uint64_t cookie);
