/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "unwind/trace.h"

enum {
	FP = 29,
	LINK,
	SP,
	MOST_PATHS = 48,
};

#define RETURN UINT32_C(0xd65f03c0)

static bool read_instruction(struct code_reader reader, uint64_t address, uint32_t *word)
{
	struct bytes code = reader.read(reader.context, address);
	*word = code.size < 4 ? 0 : load_u32(code.data, false);
	return code.size >= 4;
}

/* A signed number of instructions, in `bits` bits from bit `first` on. */
static uint64_t distance(uint32_t word, unsigned first, unsigned bits)
{
	uint64_t sign = BIT(bits - 1);
	return (((word >> first & (BIT(bits) - 1)) ^ sign) - sign) * 4;
}

/* 0 for any but a conditional branch. */
static uint64_t branch_distance(uint32_t word)
{
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return distance(word, 5, 19);
	return (word & 0x7e000000) == 0x36000000 ? distance(word, 5, 14) : 0;
}

/* True only if it surely leaves alone the stack, the frame pointer and the link register. */
static bool is_harmless(uint32_t word)
{
	unsigned target = word & 31, base = word >> 5 & 31, second = word >> 10 & 31;
	bool sets_frame = target == FP || target == LINK;
	if ((word & 0x0a000000) == 0x08000000) { /* loads and stores */
		bool is_pair = (word & 0x3c000000) == 0x28000000, is_vector = word & BIT(26);
		return base < FP && (is_vector || !(sets_frame || (is_pair && second / 2 >= 14)));
	}
	if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
		/* Register 31 is the stack pointer, but where the flags are set. */
		bool is_comparison = word & BIT(29);
		return !sets_frame && (target != SP || is_comparison);
	}
	bool is_vector = (word & 0x0c000000) == 0x0c000000 || (word & 0x1e000000) == 0x04000000;
	bool is_system_call = (word & 0xffe0001f) == 0xd4000001;
	bool is_hint = (word & 0xffffe01f) == 0xd503201f; /* and barriers */
	return (is_vector && target < FP) || is_system_call || is_hint;
}

bool trace_arm64(struct code_reader reader, uint64_t pc, struct trace_room *room,
		 struct traced_rule *traced)
{
	uint64_t waiting[MOST_PATHS] = { pc };
	size_t count = 1, steps = 0;
	memset(room, 0, sizeof *room);
	*traced = (struct traced_rule){ 0 };
	while (count) {
		uint32_t word;
		pc = waiting[--count];
		while (steps++ < TRACE_MOST_STEPS && trace_visit(room, pc, 0) &&
		       read_instruction(reader, pc, &word)) {
			if (word == RETURN) {
				traced->rule = (struct unwind_rule){ .cfa.base = SP,
								     .return_register = LINK,
								     .not_at_a_call = true };
				return true;
			}
			bool is_jump = word >> 26 == 5;
			uint64_t aside = branch_distance(word);
			if (!is_jump && !aside && !is_harmless(word))
				break;
			if (aside && count < MOST_PATHS)
				waiting[count++] = pc + aside;
			pc += is_jump ? distance(word, 0, 26) : 4;
		}
	}
	return false;
}

struct call_site trace_arm64_call(struct code_reader reader, uint64_t address)
{
	uint32_t word;
	return (struct call_site){ !read_instruction(reader, address - 4, &word) ||
				   word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000 };
}
