/* code_readings: has the unwinder's tracers read a process's code, and keeps what they find. */
#pragma once

#include "profile/address_space.h"
#include "unwind/arch.h"
#include "unwind/trace.h"
#include "unwind/x86_instruction.h"

enum {
	CODE_READINGS_BITS = 11,
	CODE_BLOCK_SIZE = 2048,
	CODE_BLOCKS = 512,
};

/* Zeroed is empty. Most programs never touch its pages. */
struct code_readings {
	struct cached_trace {
		uint64_t version, address;
		bool was_found;
		struct traced_rule traced;
	} traces[1 << CODE_READINGS_BITS];
	struct cached_call {
		uint64_t version, address;
		struct call_site site;
	} calls[1 << CODE_READINGS_BITS];
	struct cached_reach {
		uint64_t version, entry, pc;
		bool verdict;
	} reaches[1 << CODE_READINGS_BITS];
	struct cached_claim {
		uint64_t version;
		struct frame_claim claim;
		bool verdict;
	} claims[1 << CODE_READINGS_BITS];
	struct cached_shape {
		uint64_t version, address;
		struct frame_shape shape;
	} shapes[1 << CODE_READINGS_BITS];
	struct code_block {
		uint64_t version, start;
		size_t size;
		uint8_t code[CODE_BLOCK_SIZE + X86_LONGEST_INSTRUCTION]; /* overlaps the next */
	} blocks[CODE_BLOCKS];
	struct trace_room room;
};

/* Whether the calls below can read this machine's code. */
bool code_readings_know(const struct unwind_arch *arch);

/* As in struct code_finder. */
MUST_CHECK bool code_readings_trace(struct code_readings *readings, const struct unwind_arch *arch,
				    const struct address_space *space, uint64_t pc, bool is_brief,
				    const struct traced_rule **traced, struct error *err);
MUST_CHECK bool code_readings_confirm(struct code_readings *readings,
				      const struct address_space *space, struct frame_claim claim,
				      bool *verdict, struct error *err);
MUST_CHECK bool code_readings_call(struct code_readings *readings, const struct unwind_arch *arch,
				   const struct address_space *space, uint64_t address,
				   struct call_site *call, struct error *err);
MUST_CHECK bool code_readings_may_reach(struct code_readings *readings,
					const struct address_space *space, uint64_t entry,
					uint64_t pc, bool *verdict, struct error *err);
MUST_CHECK bool code_readings_frame(struct code_readings *readings,
				    const struct address_space *space, uint64_t pc,
				    struct frame_shape *shape, struct error *err);
