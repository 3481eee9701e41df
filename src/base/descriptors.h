/*
 * The lack of file descriptors. To most callers a file that cannot be opened is just not there, so
 * each such failure is counted here, and whoever draws a conclusion asks whether there was one.
 */
#pragma once

#include "base/error.h"

#define OUT_OF_DESCRIPTORS "functop ran out of file descriptors; raise `ulimit -n`"

/* Takes what open() or the like has returned, and returns it. Keeps errno. */
int descriptor_noted(int fd);
/* The same for one that there is no doing without: if it is -1, the program ends. */
int descriptor_required(int fd);
/* -1 for -1. */
int descriptor_copy(int fd);

/* How often any thread has found none left. */
unsigned descriptors_shortages(void);
/* Fails, and replaces `error`, if there have been more shortages than `before`. */
bool descriptors_sufficed(unsigned before, struct error *error);
/* Whether `count` more can be opened. If not, that counts as a shortage. */
bool descriptors_are_spare(unsigned count);
/* For a failure at the start: if there has been a shortage, that is the cause to give. */
void descriptors_take_blame(struct error *error);
/* As strerror(), but with the remedy for a shortage. */
const char *descriptors_strerror(int cause);
