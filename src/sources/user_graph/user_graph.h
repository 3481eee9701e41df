/* The graph's roots in user code. They share pane, settings and status with ftrace's. */
#pragma once

#include "session/source.h"

extern const struct source_ops user_graph_source;
