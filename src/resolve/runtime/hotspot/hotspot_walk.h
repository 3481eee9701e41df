/* Tells the walk in BPF what it needs of a JVM's layout. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_layout.h"

void hotspot_walk_describe(const struct hotspot_layout *layout, struct jit_program *program);
