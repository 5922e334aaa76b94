#include "symbols/jit/jit_known.h"

#include "base/text.h"

#include <elf.h>

enum {
	X86_64_FP = 6,
	X86_64_SP = 7,
	X86_64_RETURN = 16,
	CALL_OFFSET = 4,
	RET_OFFSET = 10,
};

static const char python_prefix[] = "py::";

/*
 * Python runs each function through a copy of this, so that it has an address to name:
 * sub $8, %rsp; call *%rcx; add $8, %rsp; ret. Its other forms keep a frame pointer.
 */
static const uint8_t trampoline[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1,
				      0x48, 0x83, 0xc4, 0x08, 0xc3 };
static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa }; /* precedes it in some builds */

static const struct unwind_value return_address = { X86_64_RETURN, BASE_CFA, true, .offset = -8 };

#define FRAME_OF(size)                                                                            \
	{                                                                                         \
		.cfa = { .base = X86_64_SP, .offset = (size) }, .return_register = X86_64_RETURN, \
		.saved_count = 1, .plain_size = 8, .plain_targets = 1 << X86_64_RETURN,           \
		.saved = &return_address                                                          \
	}

static const struct unwind_rule without_frame = FRAME_OF(8), with_frame = FRAME_OF(16);
static const struct unwind_rule bottom = { .outermost = true };

static const struct unwind_value frame_record[] = {
	{ X86_64_FP, BASE_CFA, true, .offset = -16 },
	{ X86_64_RETURN, BASE_CFA, true, .offset = -8 },
};
static const struct unwind_rule by_frame_pointer = { .cfa = { .base = X86_64_FP, .offset = 16 },
						     .return_register = X86_64_RETURN,
						     .saved_count = COUNT_OF(frame_record),
						     .saved = frame_record };

bool jit_known_is_in_name(const char *name)
{
	return text_starts_with(name, python_prefix) ||
	       text_starts_with(name + (name[0] == '$'), "erts_beamasm:");
}

bool jit_known_is_in_map(struct bytes text)
{
	static const char python[] = " py::", erlang[] = "-CodeInfoPrologue";
	return memmem(text.data, text.size, python, strlen(python)) ||
	       memmem(text.data, text.size, erlang, strlen(erlang));
}

static const struct unwind_rule *in_trampoline(uint64_t size, uint64_t offset)
{
	uint64_t start = size - sizeof trampoline;
	if ((start && start != sizeof endbr64) || offset >= size)
		return NULL;
	bool has_frame = offset >= start + CALL_OFFSET && offset < start + RET_OFFSET;
	return has_frame ? &with_frame : &without_frame;
}

/* A shared fragment, or MODULE:FUNCTION/ARITY. */
static bool is_erlang(const char *name)
{
	const char *colon = strchr(name, ':'), *slash = strrchr(name, '/');
	return text_starts_with(name, "global::") ||
	       (colon && slash && colon < slash && slash[1] >= '0' && slash[1] <= '9');
}

const struct unwind_rule *jit_known_by_name(unsigned machine, const char *name, uint64_t size,
					    uint64_t offset)
{
	if (text_starts_with(name, python_prefix))
		return machine == EM_X86_64 ? in_trampoline(size, offset) : NULL;
	name += name[0] == '$';
	/* An Erlang process starts with this as the return address on its stack. */
	if (text_starts_with(name, "erts_beamasm:normal_exit/0"))
		return &bottom;
	/* It calls C on the scheduler's stack. A rule says that a far frame pointer is no garbage.
	 */
	return machine == EM_X86_64 && is_erlang(name) ? &by_frame_pointer : NULL;
}

const struct unwind_rule *jit_known_by_bytes(const uint8_t slot[static JIT_SLOT_SIZE],
					     uint64_t offset)
{
	size_t start = memcmp(slot, endbr64, sizeof endbr64) ? 0 : sizeof endbr64;
	return memcmp(slot + start, trampoline, sizeof trampoline)
		       ? NULL
		       : in_trampoline(start + sizeof trampoline, offset);
}
