#include "linux/perf_record.h"

#include <sys/sysmacros.h>

/* Newer than the headers that functop may be built with. */
#define MISC_HAS_BUILD_ID (1U << 14)

static void decode_user_part(struct perf_sample *fields, struct sample_record *sample)
{
	uint64_t registers[REGISTER_COUNT];
	const uint8_t *sampled = cursor_take(&fields->registers, sizeof(registers));

	if (sampled) {
		memcpy(registers, sampled, sizeof(registers));
		arch_registers_from_perf(registers, sample->user.registers);
		sample->user_part =
			fields->abi == PERF_SAMPLE_REGS_ABI_64 ? USER_NATIVE : USER_FOREIGN;
	}
	sample->user.bytes = fields->stack.at;
	sample->user.size = cursor_left(&fields->stack);
	sample->filled_the_copy = fields->filled_the_copy;
}

/* Takes `chain` up to its user part. Returns how many frames it has written. */
static size_t decode_kernel_frames(struct cursor *chain, uint64_t *frames, uint16_t mode,
				   uint64_t ip, const struct perf_event_attr *attr,
				   struct sample_record *sample)
{
	size_t count = 0;

	while (cursor_left(chain)) {
		uint64_t address = cursor_u64(chain);

		if (address == (uint64_t)PERF_CONTEXT_USER)
			break;
		if (address && address < (uint64_t)PERF_CONTEXT_MAX)
			frames[count++] = address;
	}
	/* A guest's ip means nothing here. A user-only counter can interrupt late, in the kernel.
	 */
	if (sample->is_in_guest || attr->exclude_kernel) {
		if (sample->user_part == USER_NONE && !sample->is_in_guest)
			sample->user_part = USER_CUT;
		return 0;
	}
	if (attr->precise_ip && mode == PERF_RECORD_MISC_USER)
		return 0;
	if (!count && (mode == PERF_RECORD_MISC_KERNEL || sample->user_part == USER_NONE))
		frames[count++] = ip;
	if (attr->precise_ip && count && frames[0] != ip)
		sample->precise_kernel_ip = ip;
	sample->kernel_frames = (struct numbers){ frames, count };
	return count;
}

bool perf_frames_decode(struct perf_frames *frames, const void *bytes, size_t size, uint64_t id)
{
	struct cursor body = cursor_over(bytes, size);
	uint32_t type = cursor_u32(&body);

	cursor_take(&body, 16); /* the rest of the header, the ip, the process */

	uint32_t tid = cursor_u32(&body);
	cursor_u64(&body); /* the time */
	if (type != PERF_RECORD_SAMPLE || cursor_u64(&body) != id)
		return false;
	cursor_u64(&body); /* the CPU */

	size_t count = cursor_u32(&body) / sizeof(uint64_t);
	const uint8_t *words = cursor_take(&body, count * sizeof(uint64_t));
	frames->tid = tid;
	frames->words.count = 0;
	if (words)
		vec_append(&frames->words, words, count);
	return true;
}

/* They last until the next are decoded. Those of another thread have lost their sample. */
static struct numbers take_frames(struct perf_frames *frames, uint32_t tid)
{
	if (!frames)
		return (struct numbers){ 0 };

	struct numbers taken = { frames->words.items,
				 frames->tid == tid ? frames->words.count : 0 };
	frames->words.count = 0;
	return taken;
}

static struct record *decode_sample(struct cursor *body, uint16_t misc,
				    const struct perf_event_attr *attr,
				    const struct stack_roots *roots, struct perf_frames *written)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_sample fields;
	bool is_whole = perf_sample_parse(*body, attr, &fields);
	struct record fixed = { RECORD_SAMPLE, fields.time, fields.pid, fields.tid,
				.sample = { fields.id, fields.period, fields.cpu,
					    .runtime_frames = take_frames(written, fields.tid) } };
	size_t depth = cursor_left(&fields.chain) / sizeof(uint64_t);

	/* A kernel-only counter can interrupt late too, when its frames are gone. */
	if (!is_whole || (attr->exclude_user && mode == PERF_RECORD_MISC_USER))
		return NULL;
	decode_user_part(&fields, &fixed.sample);
	fixed.sample.is_precise = attr->precise_ip;
	fixed.sample.is_in_guest =
		mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
	if (roots)
		fixed.sample.user.size =
			stack_roots_needed_size(roots, fixed.tid, &fixed.sample.user);

	size_t runtime_words = fixed.sample.runtime_frames.count;
	struct record *record = record_create(
		&fixed, (depth + 1 + runtime_words) * sizeof(uint64_t) + fixed.sample.user.size);
	struct sample_record *sample = &record->sample;
	uint64_t *user_chain = record->payload, *end = record->payload + depth + 1;
	struct cursor frames = fields.chain;

	user_chain += decode_kernel_frames(&frames, record->payload, mode, fields.ip, attr, sample);
	sample->user.chain = user_chain;
	while (cursor_left(&frames))
		user_chain[sample->user.chain_length++] = cursor_u64(&frames);
	if (runtime_words)
		sample->runtime_frames.items =
			memcpy(end, sample->runtime_frames.items, runtime_words * sizeof(uint64_t));
	if (sample->user.size)
		sample->user.bytes =
			memcpy(end + runtime_words, sample->user.bytes, sample->user.size);
	return record;
}

static struct record *with_text(struct record *fixed, struct cursor *body)
{
	const char *text = cursor_text(body);

	if (body->failed)
		return NULL;

	struct record *record = record_create(fixed, strlen(text) + 1);
	const char **field = fixed->kind == RECORD_MAPPING    ? &record->mapping.path
			     : fixed->kind == RECORD_BPF_CODE ? &record->bpf_code.name
							      : &record->comm;
	*field = memcpy(record->payload, text, strlen(text) + 1);
	return record;
}

static struct record *with_build_id(struct record *record, struct cursor id)
{
	size_t size = cursor_u8(&id);
	const uint8_t *bytes = (cursor_take(&id, 3), cursor_take(&id, size));

	if (!record || !bytes)
		return record;

	char *hex = text_hex(bytes, size);
	size_t path_size = strlen(record->mapping.path) + 1;
	struct record *longer = record_create(record, path_size + strlen(hex) + 1);
	longer->mapping.path = memcpy(longer->payload, record->mapping.path, path_size);
	longer->mapping.build_id =
		memcpy((char *)longer->payload + path_size, hex, strlen(hex) + 1);
	free(hex);
	free(record);
	return longer;
}

static struct record *decode_mapping(struct record *fixed, struct cursor *body,
				     struct perf_event_header header)
{
	enum {
		FILE_IDENTITY_SIZE = 24
	};
	struct code_mapping *mapping = &fixed->mapping;

	fixed->kind = RECORD_MAPPING;
	fixed->pid = cursor_u32(body);
	fixed->tid = cursor_u32(body);
	mapping->start = cursor_u64(body);
	mapping->end = mapping->start + cursor_u64(body);
	mapping->offset = cursor_u64(body);
	/* An old perf lets the kernel's own go on to the end of memory. */
	if (fixed->pid == UINT32_MAX && mapping->end <= mapping->start)
		mapping->end = UINT64_MAX;
	if (mapping->end <= mapping->start)
		return NULL;
	if (header.type == PERF_RECORD_MMAP)
		return with_text(fixed, body);

	struct cursor identity = cursor_part(body, FILE_IDENTITY_SIZE);
	cursor_take(body, 2 * sizeof(uint32_t)); /* the protection and flags */
	if (header.misc & MISC_HAS_BUILD_ID)
		return with_build_id(with_text(fixed, body), identity);

	uint32_t major = cursor_u32(&identity), minor = cursor_u32(&identity);
	mapping->device = makedev(major, minor);
	mapping->inode = cursor_u64(&identity);
	mapping->generation = (uint32_t)cursor_u64(&identity);
	return with_text(fixed, body);
}

static struct record *decode_kernel_symbol(struct record *fixed, struct cursor *body)
{
	struct bpf_code *code = &fixed->bpf_code;

	fixed->kind = RECORD_BPF_CODE;
	code->start = cursor_u64(body);
	code->end = code->start + cursor_u32(body);

	uint16_t type = cursor_u16(body);
	code->is_gone = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	return type == PERF_RECORD_KSYMBOL_TYPE_BPF && code->end > code->start
		       ? with_text(fixed, body)
		       : NULL;
}

struct record *perf_record_decode_side(struct perf_event_header header, struct cursor body,
				       const struct perf_event_attr *attr)
{
	struct perf_sample trailer;

	if (!perf_sample_cut_trailer(&body, attr, &trailer))
		return NULL;

	struct record fixed = { .kind = RECORD_LOSS, .time = trailer.time };
	switch (header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_mapping(&fixed, &body, header);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_symbol(&fixed, &body);
	case PERF_RECORD_COMM:
		fixed.kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		fixed.pid = cursor_u32(&body);
		fixed.tid = cursor_u32(&body);
		return with_text(&fixed, &body);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		fixed.kind = header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		fixed.pid = cursor_u32(&body);
		fixed.parent.pid = cursor_u32(&body);
		fixed.tid = cursor_u32(&body);
		fixed.parent.tid = cursor_u32(&body);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body); /* the event's id */
		fixed.loss =
			(struct loss){ attr->sample_type & PERF_SAMPLE_IP ? LOSS_SAMPLES
									  : LOSS_PROCESS_RECORDS,
				       cursor_u64(&body) };
		break;
	case PERF_RECORD_THROTTLE:
		fixed.loss = (struct loss){ LOSS_THROTTLES, 1 };
		fixed.pid = trailer.pid;
		break;
	default:
		return NULL;
	}
	return body.failed ? NULL : record_create(&fixed, 0);
}

struct record *perf_record_decode(const void *bytes, size_t size,
				  const struct perf_event_attr *attr,
				  const struct stack_roots *roots, struct perf_frames *frames)
{
	struct cursor body = cursor_over(bytes, size);
	struct perf_event_header header = { .type = cursor_u32(&body) };

	header.misc = (uint16_t)cursor_u32(&body);
	if (header.type == PERF_RECORD_SAMPLE)
		return decode_sample(&body, header.misc, attr, roots, frames);
	/*
	 * Build ids are not asked for: the flag that announces one leaks into the records of other
	 * listeners, and breaks them. For the same reason the flag means nothing in ours.
	 */
	header.misc &= (uint16_t)~MISC_HAS_BUILD_ID;
	return perf_record_decode_side(header, body, attr);
}
