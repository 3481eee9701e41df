#include "resolve/runtime/hotspot/hotspot_walk.h"

_Static_assert((int)HOTSPOT_MOST_HEAPS == JIT_HOTSPOT_HEAPS, "BPF knows of every heap");

void hotspot_walk_describe(const struct hotspot_layout *layout, struct jit_program *program)
{
	const struct hotspot_place *plain = &layout->nmethod.deopt_handler,
				   *of_handle = &layout->nmethod.deopt_method_handle_handler;

	program->kind = JIT_HOTSPOT;
	program->hotspot = (struct hotspot_walk_layout){
		.interpreter = layout->interpreter_start,
		.interpreter_size = layout->interpreter_end - layout->interpreter_start,
		.call_stub_return = layout->call_stub_return,
		.frame = { layout->frame.caller_sp, layout->frame.method, layout->frame.bytecode },
		.block_size = layout->block.size,
		.frame_size = layout->blob.frame_size,
		.compile_id = layout->nmethod.compile_id,
		.original_pc = layout->nmethod.original_pc,
		.deopt_handlers = { { plain->pointer, plain->offset },
				    { of_handle->pointer, of_handle->offset } },
		.path_to_class_name = { layout->method.constant_part, layout->const_method.pool,
					layout->pool.holder, layout->class.name },
		.symbol = layout->symbol,
	};
	for (uint32_t i = 0; i < layout->heap_count; i++) {
		const struct hotspot_heap *heap = &layout->heaps[i];

		program->hotspot.heaps[i] =
			(struct hotspot_code_heap){ heap->start, heap->end - heap->start,
						    heap->segment_map, heap->segment_shift };
	}
}
