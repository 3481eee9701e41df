#include "resolve/kernel_names.h"

#include "base/clock.h"
#include "base/file.h"

#define LONGEST_LOAD_INTERVAL (64 * SECOND)
/* In the map of locations, above the id. */
#define ENTERS_INTERRUPT (UINT64_C(1) << 32)
#define IS_MOVABLE (UINT64_C(1) << 33)

const struct job_queue kallsyms_queue = { "kallsyms", PATIENCE_WITH_THE_KERNEL, READING_SYMBOLS };

struct lookup_job {
	const struct kernel_lookup_ops *ops;
	struct kernel_lookup *lookup;
};

struct load_job {
	const struct resolve_context *context;
	uint64_t serial;   /* what is before it was seen before the list was read */
	struct map owners; /* if any: there is no need to read while these remain */
	struct map sampled;
	bool is_needless;
	struct kernel_symbols symbols;
	struct error error;
	bool loaded;
};

void kernel_names_init(struct kernel_names *names, const struct resolve_context *context)
{
	const struct recorded_machine *recorded = context->recorded;

	*names = (struct kernel_names){
		context,
		.build_id = recorded ? xstrdup(recorded->kernel.build_id ?: "") : kernel_build_id(),
		.load_interval = SECOND
	};
}

static void close_lookup(struct kernel_names *names)
{
	if (names->lookup)
		names->context->kernel_lookup.close(names->lookup);
	names->lookup = NULL;
}

void kernel_names_free(struct kernel_names *names)
{
	close_lookup(names);
	kernel_symbols_free(&names->symbols);
	object_file_close(names->inlines.file);
	vec_free(&names->inlines.waiting);
	map_free(&names->images);
	map_free(&names->locations);
	vec_free(&names->unnamed);
	vec_free(&names->movable);
	map_free(&names->sampled);
	vec_foreach(each, &names->announced)
		free(each->name);
	vec_free(&names->announced);
	free(names->build_id);
}

static uint32_t module_image(struct kernel_names *names, const char *module)
{
	struct map_entry *known = map_insert(&names->images, hash_text(0, module));
	char name[80];

	if (!known->value) {
		snprintf(name, sizeof(name), "[%s]", *module ? module : "kernel");
		known->value =
			emit_image(names->context->emitter,
				   (struct image){ .kind = IMAGE_KERNEL,
						   .name = name,
						   .build_id = *module ? NULL : names->build_id });
	}
	return (uint32_t)known->value;
}

uint32_t kernel_names_function(struct kernel_names *names, const char *module, const char *name)
{
	return emit_function(
		names->context->emitter,
		(struct function){ .image_id = module_image(names, module),
				   .flags = kernel_is_interrupt_edge(name) ? FUNCTION_INTERRUPT : 0,
				   .name = name });
}

static const char *find_name(const struct kernel_symbols *symbols, uint64_t address,
			     const char **module)
{
	const struct symbol *symbol = symbol_table_find(&symbols->table, address);
	size_t number = symbol ? symbol->module : 0;

	*module = number && number <= symbols->modules.count ? symbols->modules.items[number - 1]
							     : "";
	return symbol ? symbol_name(&symbols->table, symbol) : NULL;
}

static const char *announced_name(const struct kernel_names *names, uint64_t address)
{
	size_t after = vec_count_up_to(&names->announced, start, address);

	return after && address < names->announced.items[after - 1].end
		       ? names->announced.items[after - 1].name
		       : NULL;
}

static const char *known_name(const struct kernel_names *names, uint64_t address,
			      const char **module)
{
	*module = "bpf";
	return announced_name(names, address) ?: find_name(&names->symbols, address, module);
}

const char *kernel_names_lookup(struct kernel_names *names, uint64_t address, const char **module)
{
	const char *name = known_name(names, address, module);

	if (name || !names->lookup)
		return name;
	names->context->kernel_lookup.learn(names->lookup, address, &names->symbols);
	return find_name(&names->symbols, address, module);
}

static uint32_t unnamed_function(struct kernel_names *names, uint32_t image, bool is_final)
{
	struct function function = { .image_id = image,
				     .flags = FUNCTION_UNNAMED,
				     .name = "[unknown]" };

	if (!is_final) {
		function.name = "[loading]";
		function.note = "the kernel's symbols are being read";
	} else if (names->context->recorded) {
		function.note =
			names->symbols.table.symbols.count
				? "not among the symbols that were found for the profiled kernel; "
				  "give --map a copy of its /proc/kallsyms"
				: "no symbols were found that are surely the profiled kernel's; "
				  "give "
				  "--map a copy of its /proc/kallsyms, or give --vmlinux";
	} else {
		function.note = names->symbols.hidden
					? KERNEL_HIDDEN_ADVICE
					: "not in /proc/kallsyms: code that came and went, such as "
					  "a BPF program or a trampoline";
	}
	return emit_function(names->context->emitter, function);
}

/* Of the symbol that starts just there, or "". */
static const char *label_at(const struct kernel_names *names, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&names->symbols.table, address);

	return symbol && symbol->start == address ? symbol_name(&names->symbols.table, symbol) : "";
}

/* On 32-bit ARM a system call is made to return to such a label, with no call before it. */
static bool is_way_back(const char *label)
{
	return text_starts_with(label, "ret_") || text_starts_with(label, "__sys_trace_return");
}

/* A return probe replaces a return address. From Linux 5.16 the kernel's stacks undo that. */
static uint32_t return_probe_at(struct kernel_names *names, const char *label)
{
	if (strcmp(label, "kretprobe_trampoline") != 0)
		return 0;
	return emit_marker_function(names->context->emitter, "[hidden callers]",
				    "this kernel cannot find who has called a function while a "
				    "probe times it");
}

/* Returns whether the address has a name. */
static bool name_site(struct kernel_names *names, struct code_site *site)
{
	/* A caller's site is one byte before its return address. */
	bool is_at_label = is_way_back(label_at(names, site->address + 1));
	const char *module,
		*name = kernel_names_lookup(names, site->address + is_at_label, &module);
	uint32_t marker = return_probe_at(names, label_at(names, site->address + 1));

	if (!name && names->context->recorded)
		module =
			recorded_kernel_module_at(&names->context->recorded->kernel, site->address);
	site->image = module_image(names, module);
	site->function = marker
				 ?: name ? kernel_names_function(names, module, name)
					 : unnamed_function(names, site->image, names->is_loaded);
	inlines_name_site(names->context, name && !*module && !marker ? &names->inlines : NULL,
			  site);
	map_insert(&names->locations, site->address)->value =
		site->location | (name && text_starts_with(name, "asm_") ? ENTERS_INTERRUPT : 0) |
		(*module ? IS_MOVABLE : 0);
	if (*module)
		vec_push(&names->movable, (struct noted_site){ *site, names->next_serial++ });
	return name;
}

static void read_list(void *argument)
{
	struct load_job *job = argument;

	job->is_needless = job->owners.count && kernel_owners_remain(&job->owners);
	map_free(&job->owners);
	if (job->context->recorded)
		job->loaded = recorded_kernel_load(&job->symbols, &job->context->recorded->kernel,
						   job->context->paths, &job->error);
	else
		job->loaded = job->is_needless ||
			      kernel_symbols_load(&job->symbols, &job->context->paths->kernel_files,
						  &job->error);
}

/* Samples so far keep the name of code that has gone, unless it had gone before they came. */
static void forget_unloaded(struct kernel_names *names, const struct map *sampled)
{
	noted_site_vec sites = names->movable;
	bool has_warned = false;

	names->movable = (noted_site_vec){ 0 };
	vec_foreach(noted, &sites) {
		struct code_site *site = &noted->site;
		const char *module, *name = kernel_names_lookup(names, site->address, &module);

		if (name && kernel_names_function(names, module, name) == site->function) {
			vec_push(&names->movable, *noted);
			continue;
		}
		if (name && !has_warned &&
		    (map_find(sampled, site->address) ||
		     map_find(&names->sampled, site->address))) {
			emit_message(names->context->emitter, MESSAGE_INFO,
				     "%s has taken the address of unloaded code; about a second's "
				     "samples may have the other's name",
				     name);
			has_warned = true;
		}
		if (name && noted->serial >= names->checked_serial)
			name_site(names, site);
		else
			map_remove(&names->locations, site->address);
	}
	vec_free(&sites);
}

static void adopt_list(void *owner, void *argument)
{
	struct load_job *job = argument;
	struct kernel_names *names = owner;
	const char *vmlinux = names->context->paths->kernel_files.vmlinux;
	size_t kept = 0;

	names->is_loading = false;
	if (job->is_needless) {
		names->checked_serial = job->serial;
		map_free(&job->sampled);
		return;
	}
	if (!job->loaded)
		names->context->refuse(names->context->owner, &job->error);
	if (job->loaded && vmlinux && !names->inlines.file) {
		names->inlines.file = object_file_of_dwarf(
			"the kernel's debug file", file_open_regular(AT_FDCWD, "%s", vmlinux), -1);
		names->inlines.slide = job->symbols.slide;
	}
	close_lookup(names);
	kernel_symbols_free(&names->symbols);
	names->symbols = job->symbols;
	names->is_loaded = true;
	forget_unloaded(names, &job->sampled);
	map_free(&job->sampled);
	names->next_load = clock_now() + names->load_interval;
	names->load_interval = MIN(2 * names->load_interval, LONGEST_LOAD_INTERVAL);
	vec_foreach(noted, &names->unnamed)
		if (!name_site(names, &noted->site) && noted->serial >= job->serial &&
		    !names->symbols.hidden)
			names->unnamed.items[kept++] = *noted;
	names->unnamed.count = kept;
	names->checked_serial = names->next_serial;
	/* Only the list can be checked, and an unloading outside the scope is not announced. */
	if (!names->symbols.hidden && !names->context->recorded)
		vec_foreach(each, &names->announced)
			each->is_expiring |= each->serial < job->serial;
}

static void start_loading(struct kernel_names *names, struct map owners)
{
	struct load_job *job = NEW(struct load_job);

	job->context = names->context;
	job->serial = names->next_serial;
	job->owners = owners;
	job->sampled = names->sampled;
	names->sampled = (struct map){ 0 };
	names->is_loading = true;
	jobs_submit(names->context->jobs, &kallsyms_queue,
		    (struct job_plan){ job, read_list, names, .finish = adopt_list });
}

void kernel_names_load(struct kernel_names *names)
{
	if (!names->is_loaded && !names->is_loading)
		start_loading(names, (struct map){ 0 });
}

static void open_lookup(void *argument)
{
	struct lookup_job *job = argument;

	job->lookup = job->ops->open();
}

static void adopt_lookup(void *owner, void *argument)
{
	const struct lookup_job *job = argument;
	struct kernel_names *names = owner;
	size_t kept = 0;

	names->is_opening_lookup = false;
	names->lookup = job->lookup;
	if (names->is_loaded)
		close_lookup(names);
	/* A list that is on its way counts on these sites being left as they are. */
	if (names->is_loaded || names->is_loading)
		return;
	vec_foreach(noted, &names->unnamed)
		if (!names->lookup || !name_site(names, &noted->site))
			names->unnamed.items[kept++] = *noted;
	names->unnamed.count = kept;
	if (kept)
		kernel_names_load(names);
}

/* For an address that has no name so far. */
static void start_naming(struct kernel_names *names)
{
	if (names->context->kernel_lookup.open && !names->has_tried_lookup && !names->is_loaded &&
	    !names->is_loading) {
		struct lookup_job *job = NEW(struct lookup_job);

		job->ops = &names->context->kernel_lookup;
		names->has_tried_lookup = names->is_opening_lookup = true;
		jobs_submit(names->context->jobs, &kallsyms_queue,
			    (struct job_plan){ job, open_lookup, names, .finish = adopt_lookup });
	} else if (!names->is_opening_lookup) {
		kernel_names_load(names);
	}
}

/* Whether the kernel still gives the names that it gave. */
static bool sampled_code_remains(const struct kernel_names *names)
{
	struct kernel_symbols present = { 0 };
	bool remains = true;

	map_foreach(address, &names->sampled) {
		const char *module, *old_module,
			*old = known_name(names, address->key, &old_module);

		if (!find_name(&present, address->key, &module))
			names->context->kernel_lookup.learn(names->lookup, address->key, &present);

		const char *name = find_name(&present, address->key, &module);
		remains =
			remains && name && old && !strcmp(name, old) && !strcmp(module, old_module);
	}
	kernel_symbols_free(&present);
	return remains;
}

static struct map sampled_owners(const struct kernel_names *names)
{
	struct map owners = { 0 };

	map_foreach(address, &names->sampled) {
		const struct symbol *symbol =
			symbol_table_find(&names->symbols.table, address->key);
		uint64_t key = symbol ? kernel_owner_of(&names->symbols, symbol) : 0;

		map_insert(&owners, key)->value = map_value(&names->symbols.owners, key);
	}
	return owners;
}

void kernel_names_reload(struct kernel_names *names)
{
	if (!names->is_loading)
		start_loading(names, (struct map){ 0 });
}

static void forget_sites(struct kernel_names *names, noted_site_vec *sites, uint64_t start,
			 uint64_t end)
{
	size_t kept = 0;

	vec_foreach(noted, sites) {
		struct code_site *site = &noted->site;

		if (site->address < start || site->address >= end) {
			sites->items[kept++] = *noted;
			continue;
		}
		map_remove(&names->locations, site->address);
		map_remove(&names->sampled, site->address);
		if (sites == &names->unnamed) {
			site->function = unnamed_function(names, site->image, true);
			inlines_name_site(names->context, NULL, site);
		}
	}
	sites->count = kept;
}

/* Samples so far keep the names that they have. */
static void forget_code(struct kernel_names *names, uint64_t start, uint64_t end)
{
	forget_sites(names, &names->movable, start, end);
	forget_sites(names, &names->unnamed, start, end);
}

static void drop_announcement(struct kernel_names *names, size_t index)
{
	struct announcement *old = &names->announced.items[index];

	forget_code(names, old->start, old->end);
	free(old->name);
	vec_erase(&names->announced, index, 1);
}

void kernel_names_announce(struct kernel_names *names, const struct bpf_code *code)
{
	size_t place = vec_count_up_to(&names->announced, start, code->end - 1);
	uint64_t serial = names->next_serial++;

	while (place && names->announced.items[place - 1].end > code->start) {
		if (code->is_gone)
			names->announced.items[--place].is_expiring = true;
		else
			drop_announcement(names, --place);
	}
	if (code->is_gone)
		return;
	forget_code(names, code->start, code->end);
	vec_insert(&names->announced, place,
		   (struct announcement){ code->start, code->end, serial,
					  .name = xstrdup(code->name) });
}

static bool has_unchecked_announcements(const struct kernel_names *names)
{
	if (!names->lookup && !names->symbols.hidden)
		map_foreach(address, &names->sampled)
			if (announced_name(names, address->key))
				return true;
	return false;
}

void kernel_names_update(struct kernel_names *names, bool now)
{
	bool is_due = clock_now() >= names->next_load;

	for (size_t i = names->announced.count; i--;)
		if (names->announced.items[i].is_expiring)
			drop_announcement(names, i);
	if (names->is_loading || names->is_opening_lookup || names->context->recorded)
		return;
	if ((names->unnamed.count && (now || is_due)) ||
	    (is_due && has_unchecked_announcements(names)) ||
	    (names->lookup && !sampled_code_remains(names))) {
		start_loading(names, (struct map){ 0 });
	} else if (names->lookup) {
		names->checked_serial = names->next_serial;
		map_free(&names->sampled);
	} else if (names->sampled.count) {
		start_loading(names, sampled_owners(names));
	}
}

uint32_t kernel_names_location(struct kernel_names *names, uint64_t address, bool *enters_interrupt)
{
	uint64_t known = map_value(&names->locations, address);

	if (!known) {
		struct code_site site = { .address = address };

		if (!name_site(names, &site) && !names->symbols.hidden) {
			vec_push(&names->unnamed,
				 (struct noted_site){ site, names->next_serial++ });
			start_naming(names);
		}
		known = map_value(&names->locations, address);
	}
	if (known & IS_MOVABLE)
		map_insert(&names->sampled, address);
	*enters_interrupt = known & ENTERS_INTERRUPT;
	return (uint32_t)known;
}
