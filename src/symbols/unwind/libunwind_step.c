#include "symbols/unwind/libunwind_step.h"

#include <libunwind.h>

/* Exported, and the only way to hand libunwind a table, but in no public header. */
#define dwarf_search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int dwarf_search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			      unw_proc_info_t *info, int need_unwind_info, void *argument);

/* Where libunwind is told that its search table is. No process can map this address. */
#define TABLE_ADDRESS UINT64_C(0xfffffffffffff000)
enum {
	LINE_SIZE = 256,
	LINE_COUNT = 64,
	/* In one step. The file may have changed since its entries were vetted. */
	MOST_READS = 1 << 18
};

/* libunwind reads CFI a byte at a time. */
struct cache_line {
	const struct object_file *file;
	uint64_t address;
	uint8_t bytes[LINE_SIZE + sizeof(uint64_t)];
};

struct libunwind_step {
	unw_addr_space_t space;
	struct cache_line cache[LINE_COUNT];

	/* The step in progress. */
	const struct user_stack *stack;
	const struct frame *frame;
	const struct object_file *file;
	const struct unwind_range *range;
	uint64_t bias; /* from linked to running addresses */
	uint32_t reads;
	enum step_result failure;
};

/* Offers a table of just the entry at hand, so that a file needs no .eh_frame_hdr. */
static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	const struct libunwind_step *step = argument;
	unw_dyn_info_t table = {
		.start_ip = step->range->start + step->bias,
		.end_ip = step->range->start + step->bias + step->range->size,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = step->range->start + step->bias,
			   .table_len = 1,
			   .table_data = TABLE_ADDRESS },
	};

	if (ip < table.start_ip || ip >= table.end_ip)
		return -UNW_EINVAL;
	return dwarf_search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
}

static bool read_file(struct libunwind_step *step, uint64_t address, uint64_t *value)
{
	uint64_t start = address - address % LINE_SIZE;
	struct cache_line *line = &step->cache[address / LINE_SIZE % LINE_COUNT];

	if (line->file != step->file || line->address != start) {
		line->file = NULL;
		if (!object_file_read(step->file, start, line->bytes, sizeof(line->bytes)))
			return object_file_read(step->file, address, value, sizeof(*value));
		line->file = step->file;
		line->address = start;
	}
	memcpy(value, line->bytes + (address - start), sizeof(*value));
	return true;
}

static int access_mem(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
		      int write, void *argument)
{
	struct libunwind_step *step = argument;

	if (write || ++step->reads > MOST_READS)
		return -UNW_EINVAL;
	if (address == TABLE_ADDRESS) {
		/* Two 32-bit offsets from the function: to itself, and to its FDE. */
		*value = (step->file->unwind.eh_frame_address + step->range->entry -
			  step->range->start)
			 << 32;
		return 0;
	}
	if (user_stack_read(step->stack, address, value) ||
	    read_file(step, address - step->bias, value))
		return 0;

	/* A personality routine is read through a slot that the file may not hold. It is not used.
	 */
	*value = 0;
	if (address - step->bias - step->file->unwind.base < UINT32_MAX &&
	    address < step->stack->registers[REGISTER_SP] - UINT16_MAX)
		return 0;
	step->failure = STEP_OUT_OF_BYTES;
	return -UNW_EINVAL;
}

static int access_reg(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
		      int write, void *argument)
{
	struct libunwind_step *step = argument;

	if (write || number < 0 || number >= REGISTER_COUNT)
		return -UNW_EBADREG;
	if (!(step->frame->known >> number & 1)) {
		step->failure = STEP_NEEDS_REGISTER;
		return -UNW_EBADREG;
	}
	*value = step->frame->registers[number];
	return 0;
}

static void put_unwind_info(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *info,
			    UNUSED void *argument)
{
}

static int get_dyn_info_list_addr(UNUSED unw_addr_space_t space, unw_word_t *address,
				  UNUSED void *argument)
{
	*address = 0;
	return -UNW_ENOINFO;
}

static int access_fpreg(UNUSED unw_addr_space_t space, UNUSED unw_regnum_t number,
			unw_fpreg_t *value, UNUSED int write, UNUSED void *argument)
{
	memset(value, 0, sizeof(*value));
	return -UNW_EBADREG;
}

struct libunwind_step *libunwind_step_create(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_proc_info,
		.put_unwind_info = put_unwind_info,
		.get_dyn_info_list_addr = get_dyn_info_list_addr,
		.access_mem = access_mem,
		.access_reg = access_reg,
		.access_fpreg = access_fpreg,
	};
	struct libunwind_step *step = NEW(struct libunwind_step);

	/* No caching: its key is the address alone, and one space serves all processes. */
	step->space = unw_create_addr_space(&accessors, 0);
	return step;
}

void libunwind_step_destroy(struct libunwind_step *step)
{
	if (step && step->space)
		unw_destroy_addr_space(step->space);
	free(step);
}

/* Reads the caller's registers out of the cursor. */
static void read_caller(unw_cursor_t *cursor, const struct frame *callee, struct frame *caller)
{
	for (int number = 0; number < REGISTER_COUNT; number++) {
		unw_save_loc_t saved;

		if (!unw_get_reg(cursor, number == REGISTER_IP ? UNW_REG_IP : number,
				 &caller->registers[number])) {
			caller->known |= REGISTER_BIT(number);
		} else if (!unw_get_save_loc(cursor, number, &saved) &&
			   saved.type == UNW_SLT_MEMORY &&
			   saved.u.addr < callee->registers[REGISTER_SP]) {
			/* In an epilogue: it has been popped already. */
			caller->registers[number] = callee->registers[number];
			caller->known |= callee->known & REGISTER_BIT(number);
		}
	}
}

enum step_result libunwind_step(struct libunwind_step *step, const struct user_stack *stack,
				uint64_t address, const struct object_file *file, uint64_t linked,
				struct frame *frame)
{
	struct frame callee = *frame, caller = { 0 };
	unw_cursor_t cursor;

	callee.registers[REGISTER_IP] = address;
	step->stack = stack;
	step->frame = &callee;
	step->file = file;
	step->range = unwind_table_find_range(&file->unwind, linked);
	step->bias = address - linked;
	step->reads = 0;
	step->failure = STEP_FAILED;
	if (!step->space || !step->range || !step->range->entry ||
	    unw_init_remote(&cursor, step->space, step))
		return STEP_FAILED;

	int result = unw_step(&cursor);
	if (result < 0)
		return step->failure;
	read_caller(&cursor, &callee, &caller);
	/* It also stops, wrongly, where the CFI leaves the frame pointer undefined. */
	if (!result)
		return caller.registers[REGISTER_IP] ? STEP_FAILED : STEP_AT_END;
	caller.registers[REGISTER_IP] = arch_code_address(caller.registers[REGISTER_IP]);
	if (HAS_LINK_REGISTER)
		caller.known &= ~REGISTER_BIT(REGISTER_LINK);
	*frame = caller;
	return STEP_DONE;
}
