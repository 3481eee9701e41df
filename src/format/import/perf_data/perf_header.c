#include "format/import/perf_data/perf_header.h"

#include "format/import/file_events.h"
#include "linux/event_spec.h"

#include <inttypes.h>

#define KERNEL_NAME "[kernel.kallsyms]"
#define MISC_HAS_ID_SIZE (1U << 15)

enum {
	MOST_IDS = 1 << 22,
	MOST_BUILD_IDS = 1 << 20,
	MOST_MODULES = 4096,
	UPDATE_OF_NAME = 2,
};

static uint64_t reverse_bits(uint64_t bits)
{
	uint64_t reversed = 0;

	for (size_t i = 0; i < 64; i++)
		reversed = reversed << 1 | (bits >> i & 1);
	return reversed;
}

/* Up to sample_max_stack. It grows with each kernel, and what an older one lacks is zero. */
static struct perf_event_attr take_attr(struct cursor bytes)
{
	static const uint8_t sizes[] = { 4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2 };
	const size_t flags = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	struct perf_event_attr attr = { 0 };

	for (size_t i = 0, offset = 0; i < ARRAY_SIZE(sizes); offset += sizes[i++]) {
		uint64_t value = cursor_number(&bytes, sizes[i]);

		/* A big-endian compiler lays out bit fields from the top. */
		if (offset == flags && bytes.is_big_endian)
			value = reverse_bits(value);
		memcpy((uint8_t *)&attr + offset, &value, sizes[i]);
	}
	return attr;
}

bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	if (header->events.count == MOST_FILE_EVENTS ||
	    header->indexes.count + cursor_left(&ids) / sizeof(uint64_t) > MOST_IDS)
		return false;
	vec_push(&header->events, { .attr = take_attr(attr) });
	while (cursor_left(&ids) >= sizeof(uint64_t))
		map_insert(&header->indexes, cursor_u64(&ids))->value = header->events.count;
	return true;
}

static const char *take_string(struct cursor *bytes)
{
	struct cursor padded = cursor_part(bytes, cursor_u32(bytes));

	return cursor_text(&padded);
}

static void add_event_names(struct perf_header *header, struct cursor bytes)
{
	uint32_t count = cursor_u32(&bytes), attr_size = cursor_u32(&bytes);

	for (size_t i = 0; i < MIN(count, header->events.count); i++) {
		cursor_take(&bytes, attr_size);

		uint64_t id_count = cursor_u32(&bytes);
		const char *name = take_string(&bytes);
		cursor_take(&bytes, id_count * sizeof(uint64_t));
		if (*name && !bytes.failed)
			text_replace(&header->events.items[i].name, name);
	}
}

void perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
	enum {
		LONGEST_ID = 20,
		ID_ROOM = 24
	};
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const uint8_t *id = (cursor_u32(&body), cursor_take(&body, ID_ROOM));
	const char *path = cursor_text(&body);

	if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER ||
	    header->machine.build_ids.count == MOST_BUILD_IDS)
		return;

	size_t size = misc & MISC_HAS_ID_SIZE ? MIN(id[LONGEST_ID], LONGEST_ID) : LONGEST_ID;
	/* An older perf pads a short one with zeros. */
	while (!(misc & MISC_HAS_ID_SIZE) && size && !memcmp(id + size - 4, "\0\0\0", 4))
		size -= 4;

	bool is_kernel =
		mode == PERF_RECORD_MISC_KERNEL &&
		(text_starts_with(path, KERNEL_NAME) || strstr(text_basename(path), "vmlinux"));
	char **slot = is_kernel
			      ? &header->machine.kernel.build_id
			      : (char **)&map_insert(&header->machine.build_ids, hash_text(0, path))
					->pointer;
	free(*slot);
	*slot = size ? text_hex(id, size) : NULL;
}

static void add_build_ids(struct perf_header *header, struct cursor bytes)
{
	while (cursor_left(&bytes)) {
		uint16_t misc = (cursor_u32(&bytes), cursor_u16(&bytes)), size = cursor_u16(&bytes);

		perf_header_add_build_id(
			header, misc, cursor_part(&bytes, size - sizeof(struct perf_event_header)));
	}
}

bool perf_header_uses_feature(uint64_t feature)
{
	return feature == FEATURE_BUILD_IDS || feature == FEATURE_HOST ||
	       feature == FEATURE_RELEASE || feature == FEATURE_ARCHITECTURE ||
	       feature == FEATURE_EVENT_NAMES || feature == FEATURE_FOLDER;
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
	if (feature == FEATURE_BUILD_IDS)
		add_build_ids(header, bytes);
	else if (feature == FEATURE_HOST)
		text_replace(&header->host, take_string(&bytes));
	else if (feature == FEATURE_RELEASE)
		text_replace(&header->machine.kernel.release, take_string(&bytes));
	else if (feature == FEATURE_ARCHITECTURE)
		text_replace(&header->architecture, take_string(&bytes));
	else if (feature == FEATURE_EVENT_NAMES)
		add_event_names(header, bytes);
	header->is_in_folder |= feature == FEATURE_FOLDER;
}

void perf_header_add_update(struct perf_header *header, struct cursor body)
{
	uint64_t kind = cursor_u64(&body), index = map_value(&header->indexes, cursor_u64(&body));
	const char *name = cursor_text(&body);

	if (kind == UPDATE_OF_NAME && index && *name)
		text_replace(&header->events.items[index - 1].name, name);
}

/* As the kernel knows it: /lib/modules/6.1/snd-pcm.ko.xz and [snd_pcm] are both snd_pcm. */
static char *module_name(const char *path)
{
	const char *base = text_basename(path), *file = base + (*base == '[');
	char *name = xstrndup(file, strcspn(file, ".]"));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

void perf_header_add_kernel_mapping(struct perf_header *header, const struct code_mapping *mapping)
{
	struct recorded_kernel *kernel = &header->machine.kernel;
	const char *path = mapping->path;

	if (text_starts_with(path, KERNEL_NAME)) {
		text_replace(&kernel->anchor, path + strlen(KERNEL_NAME));
		kernel->anchor_address = *kernel->anchor ? mapping->offset : 0;
		if (mapping->build_id && *mapping->build_id)
			text_replace(&kernel->build_id, mapping->build_id);
	} else if ((*path == '[' || *path == '/') && kernel->modules.count < MOST_MODULES) {
		vec_push(&kernel->modules, { module_name(path), mapping->start, mapping->end });
	}
}

struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id)
{
	return header->events.count
		       ? &header->events.items[(map_value(&header->indexes, id) ?: 1) - 1]
		       : NULL;
}

char *perf_event_name(const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const char *known = event->name ?: event_spec_name_of(attr->type, attr->config);

	if (known)
		return xstrdup(known);
	return attr->type == PERF_TYPE_TRACEPOINT
		       ? xasprintf("tracepoint-%" PRIu64, (uint64_t)attr->config)
		       : xasprintf("type-%u-config-%" PRIx64, attr->type, (uint64_t)attr->config);
}

void perf_header_free(struct perf_header *header)
{
	vec_foreach(event, &header->events)
		free(event->name);
	vec_free(&header->events);
	map_free(&header->indexes);
	free(header->host);
	free(header->architecture);
	recorded_kernel_free(&header->machine.kernel);
	map_free_pointers(&header->machine.build_ids);
}
