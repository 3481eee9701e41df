/* The one table of importers. */
#pragma once

#include "format/import/import.h"

/* Reads as much as it takes to choose one. The import must not move. On failure it is closed. */
bool import_open(struct import *import, const char *path, struct error *error);
