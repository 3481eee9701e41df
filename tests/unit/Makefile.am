if HAVE_CMOCKA
check_PROGRAMS += tests/unit/unit
endif
tests_unit_unit_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/main.c tests/unit/unit.h \
	tests/unit/test_units.c
