/* Which functions of a user call tree to probe, and the sites that are missing for that. */
#pragma once

#include "model/probe_spec.h"
#include "sources/user_graph/call_map.h"

/* Where an indirect call has gone. */
struct call_link {
	uint32_t call;
	uint64_t key;	       /* of the path that showed it */
	struct code_file file; /* its descriptor is -1 if there is none, or once it is named */
	uint64_t offset;       /* in the file */
	const struct callee *callee; /* NULL until it is named */
};

typedef VEC(struct call_link) call_link_vec;

/* Bodies that were attached together. */
struct tree_batch {
	struct attachment *attachment;
	struct map bodies;
	size_t site_count;
};

typedef VEC(struct tree_batch) tree_batch_vec; /* the first has the root */

struct tree_request {
	const struct probe_spec *spec;
	uint32_t depth;	      /* down to which everything is probed */
	struct map opened;    /* callees that are probed at any depth */
	bool is_for_the_user; /* else it follows indirect calls, and may detach nothing */
	call_link_vec links;
	const tree_batch_vec *batches;
};

struct tree_plan {
	const struct callee *root;
	struct map expanded; /* the callees whose calls are probed */
	u32_vec stale_batches;
	struct map bodies; /* of the new batch */
	bool has_root;	   /* the new batch has */
	site_list sites;
	text_list notes;
};

/* `plan` must be empty but for the root, which is found if it is NULL. Names the links too. */
bool tree_plan_make(struct tree_plan *plan, struct call_map *map, struct tree_request *request,
		    struct error *error);
void tree_plan_free(struct tree_plan *plan);
