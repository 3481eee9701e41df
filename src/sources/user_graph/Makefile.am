libfunctop_a_SOURCES += \
	src/sources/user_graph/call_map.c src/sources/user_graph/call_map.h \
	src/sources/user_graph/shedding.c src/sources/user_graph/shedding.h \
	src/sources/user_graph/tree_plan.c src/sources/user_graph/tree_plan.h \
	src/sources/user_graph/user_graph.c src/sources/user_graph/user_graph.h \
	src/sources/user_graph/user_paths.c src/sources/user_graph/user_paths.h \
	src/sources/user_graph/user_tree.c src/sources/user_graph/user_tree.h
