#include "bpf_host/tenants.h"

#include "base/map.h"

#include <errno.h>
#include <unistd.h>

enum presence {
	PRESENCE_UNKNOWN,
	PRESENCE_HERE,
	PRESENCE_GONE
};

struct eviction {
	uint32_t last_epoch;
	struct map epochs, presences;
	u64_vec keys;
};

static bool is_gone(struct eviction *eviction, uint32_t id)
{
	struct map_entry *presence = map_insert(&eviction->presences, id);

	if (presence->value == PRESENCE_UNKNOWN)
		presence->value =
			getpgid((pid_t)id) < 0 && errno == ESRCH ? PRESENCE_GONE : PRESENCE_HERE;
	return presence->value == PRESENCE_GONE;
}

static void judge(void *context, const void *key, const void *value)
{
	struct eviction *eviction = context;
	const struct tenant *tenant = value;

	if ((tenant->epoch && tenant->epoch <= eviction->last_epoch &&
	     !map_find(&eviction->epochs, tenant->epoch)) ||
	    is_gone(eviction, tenant->id))
		vec_push(&eviction->keys, *(const uint64_t *)key);
}

void tenants_evict(const struct bpf_loader *loader, uint32_t last_epoch)
{
	struct eviction eviction = { .last_epoch = last_epoch };
	const struct bpf_map *map;

	for (size_t i = 0; i < PROBE_MAX_PROBES; i++)
		map_insert(&eviction.epochs,
			   __atomic_load_n(&loader->probes[i].epoch, __ATOMIC_RELAXED));
	for (size_t i = 0; (map = bpf_loader_tenant_map(loader, i)); i++) {
		eviction.keys.count = 0;
		bpf_map_visit(bpf_map__fd(map), sizeof(uint64_t), bpf_map__value_size(map), judge,
			      &eviction);
		vec_foreach(key, &eviction.keys)
			bpf_map_delete_elem(bpf_map__fd(map), key);
	}
	vec_free(&eviction.keys);
	map_free(&eviction.epochs);
	map_free(&eviction.presences);
}
