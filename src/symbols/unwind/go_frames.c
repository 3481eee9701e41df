#include "symbols/unwind/go_frames.h"

#include "base/text.h"
#include "symbols/arch/arch.h"

enum {
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_SP = 1 << 1
};

enum go_frame_kind go_frame_kind_of(const char *name, uint8_t flags)
{
	if (flags & FLAG_TOP_FRAME && !text_starts_with(name, "runtime.sigtramp"))
		return GO_FRAME_ROOT;
	if (!(flags & FLAG_WRITES_SP))
		return GO_FRAME_PLAIN;
	/* These never return. The goroutine that they have left may move, or run elsewhere. */
	if (!strcmp(name, "runtime.mcall") || !strcmp(name, "runtime.morestack"))
		return GO_FRAME_ROOT;
	return !strcmp(name, "runtime.systemstack") || !strcmp(name, "runtime.asmcgocall")
		       ? GO_FRAME_CHANGES_STACKS
		       : GO_FRAME_MOVES_SP;
}

struct unwind_row go_frame_row(enum go_frame_kind kind, uint64_t size)
{
	struct unwind_row row = { .rule = UNWIND_FROM_SP,
				  .cfa_offset = (size + ENTRY_CFA_OFFSET) & LARGEST_CFA_OFFSET,
				  .return_offset = -ENTRY_CFA_OFFSET };

	if (kind == GO_FRAME_ROOT)
		return (struct unwind_row){ .rule = UNWIND_END };
	if (size > (HAS_LINK_REGISTER ? INT16_MAX : LARGEST_CFA_OFFSET - ENTRY_CFA_OFFSET))
		return (struct unwind_row){ .rule = UNWIND_OPAQUE };
	/* The link register is at the bottom of the frame, and the frame pointer below sp, out of
	 * reach. */
	if (HAS_LINK_REGISTER) {
		row.return_offset = (int16_t)(-(int64_t)size);
		return kind == GO_FRAME_PLAIN ? row : (struct unwind_row){ .rule = UNWIND_OPAQUE };
	}
	if (size)
		row.fp_offset = FRAME_POINTER_ROW.fp_offset;
	/* Before Go 1.21 those that change stacks have no frame, so one caller is passed over. */
	row.has_frame_pointer = size || kind == GO_FRAME_CHANGES_STACKS;
	if (kind != GO_FRAME_PLAIN)
		row.rule = UNWIND_SWITCH;
	return row;
}
