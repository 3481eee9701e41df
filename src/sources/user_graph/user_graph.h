/* The graph's roots in user code. They share the pane, the settings and the status with ftrace's.
 */
#pragma once

#include "session/source.h"

extern const struct source_ops user_graph_source;
