include tests/unit/Makefile.am
