libfunctop_a_SOURCES += \
	src/present/diff_columns.c src/present/diff_columns.h \
	src/present/facts.c src/present/facts.h \
	src/present/histogram.c src/present/histogram.h \
	src/present/probe_figures.c src/present/probe_figures.h \
	src/present/slow_words.c src/present/slow_words.h \
	src/present/summary.c src/present/summary.h \
	src/present/task_words.c src/present/task_words.h \
	src/present/warnings.c src/present/warnings.h \
	src/present/weight.c src/present/weight.h
