/* The lockdown in which the kernel lets nobody, not even root, read its memory or trace it. */
#pragma once

#include <stdbool.h>

/* Follows what is refused, as in "kprobes are ". Nothing but a boot ends a lockdown. */
#define FORBIDDEN_BY_LOCKDOWN                                                                      \
	"forbidden, since the kernel is in lockdown=confidentiality; boot it with "                \
	"lockdown=integrity instead"

/* It leaves errno as it was. */
bool lockdown_is_confidential(void);
