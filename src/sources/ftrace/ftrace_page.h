/*
 * Walks the records of a ring buffer page, as tracefs's events/header_page and header_event lay
 * them out. libtraceevent's kbuffer does the same in a third of all the time that a record takes
 * us, and trusts the lengths in the page. The tests compare the two.
 */
#pragma once

#include "base/cursor.h"

struct ftrace_page {
	struct cursor rest;
	uint64_t time; /* of the last record; at first, of the page */
	bool follows_loss;
	uint64_t lost; /* 0 if the page had no room to say */
};

static inline struct ftrace_page ftrace_page_open(const void *bytes, size_t size)
{
	enum {
		LENGTH_MASK = (1 << 27) - 1,
		LOSS_IS_COUNTED_BIT = 30,
		FOLLOWS_LOSS_BIT = 31
	};
	struct cursor whole = cursor_over(bytes, size);
	uint64_t time = cursor_u64(&whole), commit = cursor_u64(&whole);
	const uint8_t *records = cursor_take(&whole, commit & LENGTH_MASK);

	if (!records)
		return (struct ftrace_page){ .time = time };
	return (struct ftrace_page){ cursor_over(records, commit & LENGTH_MASK), time,
				     commit >> FOLLOWS_LOSS_BIT & 1,
				     commit >> LOSS_IS_COUNTED_BIT & 1 ? cursor_u64(&whole) : 0 };
}

/* Any other type is a record's length in words. */
enum {
	TYPE_LONG_RECORD = 0,
	TYPE_PADDING = 29,
	TYPE_LONG_DELAY = 30,
	TYPE_ABSOLUTE_TIME = 31,
	TYPE_BITS = 5,
	DELAY_BITS = 27
};

/* The short way, for nearly all. Returns false, having done nothing, if the next is another kind.
 */
static inline bool ftrace_page_next_plain(struct ftrace_page *page, struct cursor *record)
{
	uint32_t header;

	if (cursor_left(&page->rest) < sizeof(header))
		return false;
	memcpy(&header, page->rest.at, sizeof(header));

	size_t type = header % (1 << TYPE_BITS), size = (1 + type) * sizeof(header);
	if (type == TYPE_LONG_RECORD || type >= TYPE_PADDING || size > cursor_left(&page->rest))
		return false;
	page->time += header >> TYPE_BITS;
	record->at = page->rest.at + sizeof(header);
	record->end = page->rest.at += size;
	return true;
}

/* The next record. It is empty at the end of the page. */
static inline struct cursor ftrace_page_next(struct ftrace_page *page)
{
	while (cursor_left(&page->rest)) {
		uint32_t header = cursor_u32(&page->rest), type = header % (1 << TYPE_BITS);
		uint64_t delay = header >> TYPE_BITS, size = type * sizeof(header);

		if (type == TYPE_PADDING && !delay)
			break;
		if (type >= TYPE_LONG_DELAY) {
			delay |= (uint64_t)cursor_u32(&page->rest) << DELAY_BITS;
			page->time = type == TYPE_ABSOLUTE_TIME ? delay : page->time + delay;
			continue;
		}
		/* This length counts itself. */
		if (type == TYPE_LONG_RECORD || type == TYPE_PADDING)
			size = cursor_u32(&page->rest) - sizeof(header);
		page->time += delay;

		const uint8_t *record = cursor_take(&page->rest, size);
		if (record && size && type != TYPE_PADDING)
			return cursor_over(record, size);
	}
	page->rest = (struct cursor){ 0 };
	return page->rest;
}
