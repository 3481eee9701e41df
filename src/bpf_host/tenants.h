/* Keeps room in the maps of what is under way: see struct tenant. */
#pragma once

#include "bpf_host/bpf_loader.h"

/* Epochs after `last_epoch` may begin while it runs, and are left alone. */
void tenants_evict(const struct bpf_loader *loader, uint32_t last_epoch);
