#include "symbols/unwind/other_unwinder.h"

#include "symbols/elf/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Above these bits, arm64 keeps the signature of a return address. */
#define ARM64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct register_rule {
	enum {
		IS_LOST,
		IS_SAME,
		IS_SAVED, /* at `offset` from the frame's address */
		IS_UNKNOWN,
	} kind;
	int32_t offset;
};

/* How to get from one address to its caller. */
struct frame_rules {
	bool is_usable, is_signal;
	uint8_t base, return_column;
	uint64_t offset; /* of the frame's address, from the base */
	struct register_rule registers[MOST_REGISTERS];
};

struct ruled_file {
	Elf *elf, *debug_elf;
	Dwarf *dwarf;
	Dwarf_CFI *exception_rules;
	struct map rules; /* by address; NULL where there are none */
};

static struct ruled_file *ruled_file_of(struct other_unwinder *unwinder,
					const struct object_file *object)
{
	struct map_entry *known = map_insert(&unwinder->files, (uintptr_t)object);

	if (!known->pointer) {
		struct ruled_file *file = known->pointer = NEW(struct ruled_file);

		file->elf = elf_file_open(object->fd);
		file->exception_rules = file->elf ? dwarf_getcfi_elf(file->elf) : NULL;
	}
	return known->pointer;
}

/* .debug_frame is opened only when .eh_frame fails, since libdw then unpacks all the DWARF. */
static Dwarf_Frame *find_frame(struct ruled_file *file, struct code_place place)
{
	Dwarf_Frame *frame = NULL;

	if (file->exception_rules &&
	    !dwarf_cfi_addrframe(file->exception_rules, place.address, &frame))
		return frame;
	if (!file->debug_elf &&
	    (file->debug_elf = elf_file_open_for_dwarf(object_file_dwarf_fd(place.file))))
		file->dwarf = dwarf_begin_elf(file->debug_elf, DWARF_C_READ, NULL);

	Dwarf_CFI *debug_rules = file->dwarf ? dwarf_getcfi(file->dwarf) : NULL;
	return debug_rules && !dwarf_cfi_addrframe(debug_rules, place.address, &frame) ? frame
										       : NULL;
}

static struct register_rule read_register_rule(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &steps, &count))
		return (struct register_rule){ .kind = IS_UNKNOWN };
	if (!count)
		return (struct register_rule){ .kind = steps ? IS_LOST : IS_SAME };
	if (steps[0].atom != DW_OP_call_frame_cfa || count > 2 ||
	    (count == 2 && steps[1].atom != DW_OP_plus_uconst))
		return (struct register_rule){ .kind = IS_UNKNOWN };
	return (struct register_rule){ IS_SAVED, count == 2 ? (int32_t)steps[1].number : 0 };
}

/* Only simple rules are usable, which is nearly all. */
static struct frame_rules *read_rules(Dwarf_Frame *frame)
{
	struct frame_rules *rules = NEW(struct frame_rules);
	int column = dwarf_frame_info(frame, NULL, NULL, &rules->is_signal);
	Dwarf_Op *steps;
	size_t count;

	if (column < 0 || column >= MOST_REGISTERS || dwarf_frame_cfa(frame, &steps, &count) ||
	    count != 1 || steps->atom != DW_OP_bregx || steps->number >= MOST_REGISTERS)
		return rules;
	rules->is_usable = true;
	rules->return_column = (uint8_t)column;
	rules->base = (uint8_t)steps->number;
	rules->offset = steps->number2;
	for (int i = 0; i < MOST_REGISTERS; i++)
		rules->registers[i] = read_register_rule(frame, i);
	return rules;
}

static const struct frame_rules *find_rules(struct other_unwinder *unwinder,
					    const struct processor *processor,
					    struct code_place place)
{
	if (!place.file || place.file->machine != processor->machine)
		return NULL;

	struct ruled_file *file = ruled_file_of(unwinder, place.file);
	if (!map_find(&file->rules, place.address)) {
		Dwarf_Frame *frame = find_frame(file, place);

		map_insert(&file->rules, place.address)->pointer = frame ? read_rules(frame) : NULL;
		free(frame);
	}
	return map_pointer(&file->rules, place.address);
}

struct walk {
	const struct other_stack *top;
	struct other_stack now;
};

static bool knows(const struct walk *walk, unsigned number)
{
	return number < MOST_REGISTERS && walk->now.known & REGISTER_BIT(number);
}

static void set_register(struct walk *walk, unsigned number, uint64_t value)
{
	walk->now.registers[number] = value;
	walk->now.known |= REGISTER_BIT(number);
}

static bool load_register(struct walk *walk, unsigned number, uint64_t address)
{
	const struct processor *processor = walk->top->processor;
	struct cursor bytes = walk->top->bytes;

	cursor_take(&bytes, address - walk->top->registers[processor->sp]);

	uint64_t value = cursor_number(&bytes, processor->word_size);
	if (!bytes.failed)
		set_register(walk, number, value);
	return !bytes.failed;
}

static enum step_result step_by_rules(struct walk *walk, const struct frame_rules *rules)
{
	const struct processor *processor = walk->top->processor;
	uint64_t frame = walk->now.registers[rules->base] + rules->offset,
		 sp = walk->now.registers[processor->sp];

	if (rules->registers[rules->return_column].kind == IS_LOST)
		return STEP_AT_END;
	if (frame < sp)
		return STEP_FAILED;
	for (unsigned i = 0; i < MOST_REGISTERS; i++) {
		const struct register_rule *rule = &rules->registers[i];
		uint64_t slot = frame + (uint64_t)rule->offset;

		/* In an epilogue the slot is below the stack pointer, and the register restored. */
		if (rule->kind == IS_SAME || (rule->kind == IS_SAVED && slot < sp))
			continue;
		walk->now.known &= ~REGISTER_BIT(i);
		if (rule->kind == IS_SAVED && !load_register(walk, i, slot) &&
		    i == rules->return_column)
			return STEP_OUT_OF_BYTES;
	}
	if (!knows(walk, rules->return_column))
		return STEP_FAILED;
	set_register(walk, processor->ip, walk->now.registers[rules->return_column]);
	set_register(walk, processor->sp, frame);
	return STEP_DONE;
}

static enum step_result step_by_frame_pointer(struct walk *walk)
{
	const struct processor *processor = walk->top->processor;
	uint64_t record = knows(walk, processor->fp) ? walk->now.registers[processor->fp] : 0;

	if (!record || record < walk->now.registers[processor->sp])
		return STEP_FAILED;
	walk->now.known = 0;
	if (!load_register(walk, processor->fp, record) ||
	    !load_register(walk, processor->ip, record + processor->word_size))
		return STEP_FAILED;
	set_register(walk, processor->sp, record + 2 * processor->word_size);
	/* On arm64 a function's variables lie above its record, so that is only a lower bound. */
	if (processor->link != NO_SUCH_REGISTER)
		walk->now.known &= ~REGISTER_BIT(processor->sp);
	return STEP_DONE;
}

static enum step_result step(struct walk *walk, const struct frame_rules *rules, bool is_stub)
{
	const struct processor *processor = walk->top->processor;
	enum step_result result = STEP_DONE;

	if (rules && rules->is_usable && knows(walk, rules->base))
		result = step_by_rules(walk, rules);
	else if (is_stub && knows(walk, processor->link))
		set_register(walk, processor->ip, walk->now.registers[processor->link]);
	else if (rules && knows(walk, processor->sp))
		result = STEP_FAILED;
	else
		result = step_by_frame_pointer(walk);
	if (processor->link != NO_SUCH_REGISTER)
		walk->now.known &= ~REGISTER_BIT(processor->link);
	if (processor->machine == EM_AARCH64)
		walk->now.registers[processor->ip] &= ARM64_ADDRESS_MASK;
	return result;
}

/* On ARM the stubs of a PLT have no rules, and leave the stack alone. */
static bool is_in_plt(struct other_unwinder *unwinder, struct code_place place)
{
	struct elf_section plt;

	return place.file &&
	       elf_file_find_section(ruled_file_of(unwinder, place.file)->elf, ".plt", &plt) &&
	       place.address - plt.header.sh_addr < plt.header.sh_size;
}

enum unwind_result other_unwinder_walk(struct other_unwinder *unwinder,
				       const struct other_stack *stack, u64_vec *frames)
{
	struct walk walk = { stack, *stack };
	enum step_result result = STEP_DONE;
	bool is_past = false; /* a return address lies past its call */

	for (frames->count = 0; result == STEP_DONE && frames->count < MAX_USER_FRAMES;) {
		uint64_t address = walk.now.registers[stack->processor->ip];
		struct code_place place = { 0 };

		/* That into Thumb code has its lowest bit set. */
		address = (stack->processor->machine == EM_ARM ? address & ~UINT64_C(1) : address) -
			  is_past;

		enum code_state state = unwinder->find(unwinder->context, address, &place);
		if (state == CODE_NOT_LOADED_YET)
			return STACK_MUST_WAIT;
		if (state == CODE_FOUND || !frames->count)
			vec_push(frames, address);
		if (state == CODE_UNMAPPED)
			return STACK_UNFINISHED;

		const struct frame_rules *rules = find_rules(unwinder, stack->processor, place);
		result = step(&walk, rules, !rules && !is_past && is_in_plt(unwinder, place));
		is_past = !(rules && rules->is_signal);
	}
	return result == STEP_AT_END	     ? STACK_WHOLE
	       : result == STEP_OUT_OF_BYTES ? STACK_OUT_OF_BYTES
					     : STACK_UNFINISHED;
}

void other_unwinder_free(struct other_unwinder *unwinder)
{
	map_foreach(entry, &unwinder->files) {
		struct ruled_file *file = entry->pointer;

		map_free_pointers(&file->rules);
		dwarf_cfi_end(file->exception_rules);
		dwarf_end(file->dwarf);
		elf_end(file->debug_elf);
		elf_end(file->elf);
	}
	map_free_pointers(&unwinder->files);
}
