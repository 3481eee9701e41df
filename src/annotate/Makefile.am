libfunctop_a_SOURCES += \
	src/annotate/annotated_file.c src/annotate/annotated_file.h \
	src/annotate/jump_arrows.c src/annotate/jump_arrows.h \
	src/annotate/listing.c src/annotate/listing.h \
	src/annotate/listing_maker.c src/annotate/listing_maker.h
