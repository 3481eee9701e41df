#include "linux/perf_record.h"

#include "base/cursor.h"

#include <sys/sysmacros.h>

/* pid and tid, time, id, cpu */
enum {
	TRAILER_SIZE = 4 * sizeof(uint64_t)
};

static void decode_user_part(struct cursor *body, struct sample_record *sample)
{
	uint64_t abi = cursor_u64(body), registers[REGISTER_COUNT];

	if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
		for (size_t i = 0; i < REGISTER_COUNT; i++)
			registers[i] = cursor_u64(body);
		arch_registers_from_perf(registers, sample->user.registers);
		sample->user_part = abi == PERF_SAMPLE_REGS_ABI_64 ? USER_NATIVE : USER_FOREIGN;
	}

	uint64_t room = cursor_u64(body);
	if (!room)
		return;
	sample->user.bytes = cursor_take(body, room);

	uint64_t used = cursor_u64(body);
	sample->user.size = MIN(used, room);
	sample->filled_the_copy = used >= room;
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
	struct record fixed = { .kind = RECORD_SAMPLE };
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t fields = attr->sample_type;
	uint64_t ip = cursor_u64(body);

	fixed.pid = cursor_u32(body);
	fixed.tid = cursor_u32(body);
	fixed.time = cursor_u64(body);
	fixed.sample.event_id = cursor_u64(body);
	fixed.sample.cpu = (uint32_t)cursor_u64(body);
	fixed.sample.runtime_frames = take_frames(written, fixed.tid);
	fixed.sample.period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(body) : 0;

	uint64_t depth = cursor_u64(body);
	const uint8_t *chain =
		depth <= UINT16_MAX ? cursor_take(body, depth * sizeof(uint64_t)) : NULL;
	if (fields & PERF_SAMPLE_STACK_USER)
		decode_user_part(body, &fixed.sample);
	/* A kernel-only counter can interrupt late too, when its frames are gone. */
	if (!chain || body->failed || (attr->exclude_user && mode == PERF_RECORD_MISC_USER))
		return NULL;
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
	struct cursor frames = cursor_over(chain, depth * sizeof(uint64_t));

	user_chain += decode_kernel_frames(&frames, record->payload, mode, ip, attr, sample);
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

/*
 * Build ids are not asked for: the flag that announces one leaks into the records of other
 * listeners, and breaks them. For the same reason the flag means nothing in ours.
 */
static struct record *decode_mapping(struct record *fixed, struct cursor *body)
{
	struct code_mapping *mapping = &fixed->mapping;

	fixed->kind = RECORD_MAPPING;
	fixed->pid = cursor_u32(body);
	fixed->tid = cursor_u32(body);
	mapping->start = cursor_u64(body);
	mapping->end = mapping->start + cursor_u64(body);
	mapping->offset = cursor_u64(body);

	uint32_t major = cursor_u32(body), minor = cursor_u32(body);
	mapping->device = makedev(major, minor);
	mapping->inode = cursor_u64(body);
	mapping->generation = (uint32_t)cursor_u64(body);
	cursor_take(body, 8); /* protection, flags */
	return mapping->end > mapping->start ? with_text(fixed, body) : NULL;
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

struct record *perf_record_decode(const void *bytes, size_t size,
				  const struct perf_event_attr *attr,
				  const struct stack_roots *roots, struct perf_frames *frames)
{
	struct cursor body = cursor_over(bytes, size);
	uint32_t type = cursor_u32(&body);
	uint16_t misc = (uint16_t)cursor_u32(&body);

	if (type == PERF_RECORD_SAMPLE)
		return decode_sample(&body, misc, attr, roots, frames);
	if (cursor_left(&body) < TRAILER_SIZE)
		return NULL;
	body.end -= TRAILER_SIZE;

	struct cursor trailer = cursor_over(body.end, TRAILER_SIZE);
	uint32_t pid = cursor_u32(&trailer);
	cursor_u32(&trailer); /* the thread */

	struct record fixed = { .kind = RECORD_LOSS, .time = cursor_u64(&trailer) };
	switch (type) {
	case PERF_RECORD_MMAP2:
		return decode_mapping(&fixed, &body);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_symbol(&fixed, &body);
	case PERF_RECORD_COMM:
		fixed.kind = misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_COMM;
		fixed.pid = cursor_u32(&body);
		fixed.tid = cursor_u32(&body);
		return with_text(&fixed, &body);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		fixed.kind = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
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
		fixed.pid = pid;
		break;
	default:
		return NULL;
	}
	return body.failed ? NULL : record_create(&fixed, 0);
}
