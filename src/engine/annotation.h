/* Keeps the listing that the screen looks at, and has a worker make the next one. */
#pragma once

#include "annotate/listing_maker.h"
#include "model/snapshot.h"
#include "resolve/resolver.h"

/* A zeroed one is empty. */
struct annotation {
	uint32_t focus; /* with `target`: what the listing is of, or is being made for */
	uint64_t target;
	const struct function *subject;
	const void *awaited; /* the job that makes it, or NULL */
	bool is_busy, has_changed;
	struct listing listing;
	struct annotated_file cache; /* a job takes it along */
};

/* Fills in VIEW_ANNOTATION if it is wanted, or starts work on it. `live` may be NULL. */
void annotation_build_view(struct annotation *annotation, struct jobs *jobs,
			   const struct symbol_paths *paths, const struct resolver *live,
			   const struct profile *profile, struct snapshot *snapshot);
void annotation_free(struct annotation *annotation);
