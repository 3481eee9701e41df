/*
 * DWARF 5 has a form of its own for a reference into the file that dwz shares out. libdw up to
 * 0.195 follows it within the same file, to whatever is at that offset. It does know GNU's older
 * form.
 */
#pragma once

#include "symbols/dwarf/dwarf_file.h"

/* Turns the one into the other. Comes before dwarf_file_begin(). */
bool shared_references_convert(struct dwarf_file *file, struct error *error);
