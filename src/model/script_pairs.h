/*
 * Matches the functions of scripts between two profiles. Two releases lie in two folders, and their
 * lines have moved. So a function is known by its name, and by no more of its path than it takes.
 * Namesakes in one file are told apart by where they are among the functions around them.
 */
#pragma once

#include "model/catalog.h"

/* Whether its name alone could mean another function in another release, since it is a place. */
bool script_function_is_anonymous(const struct function *function);
/* For each id in `before` that has one, the function of `after` that is the same. */
struct map script_pairs_find(const struct catalog *before, const struct catalog *after);
