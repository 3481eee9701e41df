/*
 * Rewrites, in our copy of .debug_abbrev, the two things that libdw misreads:
 * - DWARF 5's reference into the file that dwz shares out. Up to 0.195 libdw follows it within the
 *   same file, to whatever is at that offset. It becomes GNU's older form.
 * - A skeleton of DWARF 4 that lists inlined calls, as those of rustc do. libdw takes it for a
 * split unit, and finds no lines. With its id under another name, it passes for an ordinary unit.
 */
#pragma once

#include "symbols/dwarf/dwarf_file.h"

#include <dwarf.h>

/* The name of the id of a skeleton of DWARF 4 afterwards. libdw pays no attention to it. */
#define SKELETON_ID_ATTRIBUTE DW_AT_GNU_odr_signature

/* Comes before dwarf_file_begin(). An error goes on from the file's path. */
bool abbreviations_adapt(struct dwarf_file *file, struct error *error);
