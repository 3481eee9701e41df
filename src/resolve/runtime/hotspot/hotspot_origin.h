/* Where an instruction of compiled Java came from. HotSpot records that only at some places. */
#pragma once

#include "resolve/runtime/hotspot/hotspot_code.h"

struct hotspot_origin {
	uint64_t described; /* the place whose scope it has, or UINT64_MAX */
	/* It is in a loop with no such place. That one comes after it, and may be of another
	 * method. */
	bool is_in_bare_loop;
};

struct hotspot_origin hotspot_origin_find(struct hotspot_route *route, uint64_t address);
