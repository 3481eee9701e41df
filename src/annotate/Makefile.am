libfunctop_a_SOURCES += \
	src/annotate/annotated_file.c src/annotate/annotated_file.h \
	src/annotate/jump_arrows.c src/annotate/jump_arrows.h \
	src/annotate/listing.c src/annotate/listing.h \
	src/annotate/listing_maker.c src/annotate/listing_maker.h \
	src/annotate/script_listing.c src/annotate/script_listing.h \
	src/annotate/script_view.c src/annotate/script_view.h \
	src/annotate/source_reader.c src/annotate/source_reader.h
