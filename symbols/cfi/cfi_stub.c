#include "symbols/cfi/cfi_stub.h"

#include "base/bytes.h"
#include "base/text.h"

enum {
	X86_AX = 0,
	X86_SP = 7,
	X86_PC = 16,
	ARM64_LINK = 30,
	ARM64_SP = 31,
	S390_LINK = 14,
	S390_SP = 15,
	S390_SAVE_AREA = 160,
	X86_STUB_SIZE = 16,
	REACH = 32, /* how far from an address its rule looks at the code, in bytes */
};

/* A place in a section of code, with the bytes around it. Positions are in the section. */
struct place {
	const char *section;
	uint64_t at;
	uint64_t first, size; /* of `code` */
	uint8_t code[2 * REACH];
};

static bool find_place(const struct elf_file *binary, uint64_t address, struct place *place)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(binary, &section);) {
		const GElf_Shdr *header = &section.header;
		if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_EXECINSTR) ||
		    address - header->sh_addr >= header->sh_size)
			continue;
		place->section = section.name;
		place->at = address - header->sh_addr;
		place->first = place->at - MIN(place->at, REACH);
		place->size = MIN(header->sh_size - place->first, sizeof place->code);
		return elf_file_holds(binary, header->sh_offset, header->sh_size) &&
		       stable_file_read(binary->stable, header->sh_offset + place->first,
					place->size, place->code);
	}
	return false;
}

static bool has_bytes(const struct place *place, uint64_t at, const char *bytes, size_t size)
{
	at -= place->first;
	return at <= place->size && size <= place->size - at &&
	       !memcmp(place->code + at, bytes, size);
}

#define HAS(place, at, literal) has_bytes(place, at, literal, sizeof(literal) - 1)

static bool is_in_plt(const struct place *place)
{
	return text_starts_with(place->section, ".plt") || !strcmp(place->section, ".iplt");
}

static bool starts_init_or_fini(const struct place *place)
{
	return !place->at && (!strcmp(place->section, ".init") || !strcmp(place->section, ".fini"));
}

static void save(struct rule_draft *draft, struct unwind_value value)
{
	draft->saved[draft->rule.saved_count++] = value;
}

/* For code that has no frame but `depth` bytes, and calls nothing. */
static bool frameless(struct rule_draft *draft, uint8_t sp, int32_t depth, uint8_t return_register)
{
	draft->rule.cfa = (struct unwind_value){ .base = sp, .offset = depth };
	draft->rule.return_register = return_register;
	draft->rule.not_at_a_call = true;
	return true;
}

static bool x86_frameless(struct rule_draft *draft, int32_t pushes)
{
	save(draft, (struct unwind_value){
			    .target = X86_PC, .base = BASE_CFA, .in_memory = true, .offset = -8 });
	return frameless(draft, X86_SP, 8 + 8 * pushes, X86_PC);
}

/* Counts the pushes from the start of the stub, in the instructions that linkers put there. */
static bool x86_plt_rule(const struct place *place, struct rule_draft *draft)
{
	static const struct {
		const char *start;
		uint8_t size, pushes;
	} instructions[] = {
		{ "\xf3\x0f\x1e\xfa", 4, 0 }, /* endbr64 */
		{ "\xff\x25", 6, 0 },	      /* jmp *slot */
		{ "\xf2\xff\x25", 7, 0 },     /* bnd jmp *slot */
		{ "\x41\xbb", 6, 0 },	      /* mov $index, %r11d */
		{ "\x68", 5, 1 },	      /* push $index */
		{ "\x41\x53", 2, 1 },	      /* push %r11 */
		{ "\xff\x35", 6, 1 },	      /* push slot */
	};
	if (strcmp(place->section, ".plt") != 0)
		return x86_frameless(draft, 0);
	size_t at = place->at - place->at % X86_STUB_SIZE;
	/* The stub that calls the dynamic linker is entered with an index on the stack. */
	int32_t pushes = HAS(place, at, "\xff\x35");
	while (at < place->at) {
		size_t i = 0;
		while (!has_bytes(place, at, instructions[i].start, strlen(instructions[i].start)))
			if (++i == COUNT_OF(instructions))
				return false;
		at += instructions[i].size;
		pushes += instructions[i].pushes;
	}
	return at == place->at && x86_frameless(draft, pushes);
}

/*
 * glibc leaves out rules from the system call in clone until parent and child have parted. The
 * child is given 0 and has no caller; the parent has its return address on the stack.
 */
static bool x86_clone_rule(const struct place *place, struct rule_draft *draft)
{
	static const struct unwind_op return_address[] = {
		{ OP_REGISTER, X86_AX }, { OP_CONSTANT },	  { OP_PICK, 1 }, { OP_EQUAL },
		{ OP_JUMP_IF, 0, 7 },	 { OP_REGISTER, X86_SP }, { OP_LOAD },
	};
	for (size_t back = 2; back <= 9 && back <= place->at; back++) {
		size_t call = place->at - back;
		if (!HAS(place, call, "\x0f\x05\x48\x85\xc0\x7c") ||
		    !HAS(place, call + 7, "\x74\x01\xc3"))
			continue;
		memcpy(draft->ops, return_address, sizeof return_address);
		draft->op_count = COUNT_OF(return_address);
		save(draft, (struct unwind_value){ .target = X86_PC,
						   .base = BASE_EXPRESSION,
						   .op_count = COUNT_OF(return_address) });
		return frameless(draft, X86_SP, 8, X86_PC);
	}
	return HAS(place, place->at, "\x0f\x05\x48\x85\xc0\x7c") && x86_frameless(draft, 0);
}

/* For C libraries, such as musl, whose return from a signal handler has no rules. */
static bool x86_signal_rule(const struct place *place, struct rule_draft *draft)
{
	static const uint8_t context_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5,
						 4, 6, 3,  1,  0,  2,  7,  16 };
	enum {
		CONTEXT_OFFSET = 40
	};
	/* The code is 9 bytes long. A return address is looked up one byte before it. */
	for (size_t ahead = 0; ahead <= 10 && ahead <= place->at + 1; ahead++) {
		if (!HAS(place, place->at + 1 - ahead, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
			continue;
		for (size_t i = 0; i < COUNT_OF(context_order); i++)
			save(draft,
			     (struct unwind_value){ .target = context_order[i],
						    .base = X86_SP,
						    .in_memory = true,
						    .offset = CONTEXT_OFFSET + 8 * (int32_t)i });
		draft->rule.cfa.base = X86_SP;
		draft->rule.return_register = X86_PC;
		draft->rule.signal_frame = true;
		return true;
	}
	return false;
}

static bool x86_rule(const struct place *place, struct rule_draft *draft)
{
	if (is_in_plt(place))
		return x86_plt_rule(place, draft);
	if (x86_signal_rule(place, draft) || x86_clone_rule(place, draft))
		return true;
	/* The C runtime's helpers have no rules, and page faults sample their first instruction. */
	bool has_no_frame = starts_init_or_fini(place) || HAS(place, place->at, "\xc3") ||
			    HAS(place, place->at, "\xf3\x0f\x1e\xfa");
	return has_no_frame && x86_frameless(draft, 0);
}

static bool arm64_rule(const struct place *place, struct rule_draft *draft)
{
	if (!is_in_plt(place))
		return starts_init_or_fini(place) && frameless(draft, ARM64_SP, 0, ARM64_LINK);
	/* The stub that calls the dynamic linker begins with stp x16, x30, [sp, #-16]! */
	enum {
		HEADER_SIZE = 32
	};
	int32_t depth = 0;
	for (size_t at = 0; place->at < HEADER_SIZE && at < place->at; at += 4)
		if (HAS(place, at, "\xf0\x7b\xbf\xa9"))
			depth = 16;
	return frameless(draft, ARM64_SP, depth, ARM64_LINK);
}

bool cfi_stub_rule(const struct elf_file *binary, uint64_t address, struct rule_draft *draft)
{
	struct place place;
	if (!find_place(binary, address, &place))
		return false;
	switch (binary->header.e_machine) {
	case EM_X86_64:
		return x86_rule(&place, draft);
	case EM_AARCH64:
		return arm64_rule(&place, draft);
	case EM_S390:
		return is_in_plt(&place) && frameless(draft, S390_SP, S390_SAVE_AREA, S390_LINK);
	default:
		return false;
	}
}

enum bottom {
	NO_BOTTOM,
	BOTTOM_AFTER_CALL,
	BOTTOM_PLANTED, /* its address was put on a new stack, and it made no call */
};

static enum bottom x86_bottom(const struct place *place, uint64_t at)
{
	/* musl's clone: mov %eax, %edi; xor %eax, %eax; mov $SYS_exit, %al; syscall */
	if (HAS(place, at, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"))
		return BOTTOM_AFTER_CALL;
	/* A sample can stand at such a return, which ends another function. */
	if (HAS(place, at - 1, "\xc3"))
		return NO_BOTTOM;
	at += HAS(place, at, "\xf3\x0f\x1e\xfa") ? 4 : 0;
	/* glibc's makecontext: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	if (HAS(place, at, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"))
		return BOTTOM_PLANTED;
	/* Boost.Context: xor %rdi, %rdi; call _exit; hlt */
	bool is_boost = HAS(place, at, "\x48\x31\xff\xe8") && HAS(place, at + 8, "\xf4");
	return is_boost ? BOTTOM_PLANTED : NO_BOTTOM;
}

static enum bottom arm64_bottom(const struct place *place, uint64_t at)
{
	/* musl's clone: mov x8, SYS_exit; svc 0 */
	if (HAS(place, at, "\xa8\x0b\x80\xd2\x01\0\0\xd4"))
		return BOTTOM_AFTER_CALL;
	at += HAS(place, at + 2, "\x03\xd5") ? 4 : 0; /* nop or bti */
	/* glibc's makecontext: mov x0, x19; cbnz x0, setcontext; b exit */
	bool is_glibc = HAS(place, at, "\xe0\x03\x13\xaa") && HAS(place, at + 7, "\xb5") &&
			(HAS(place, at + 11, "\x14") || HAS(place, at + 11, "\x17"));
	return is_glibc ? BOTTOM_PLANTED : NO_BOTTOM;
}

bool cfi_stub_bottom_rule(const struct elf_file *binary, uint64_t address, struct rule_draft *draft)
{
	struct place place;
	unsigned machine = binary->header.e_machine;
	if ((machine != EM_X86_64 && machine != EM_AARCH64) || !find_place(binary, address, &place))
		return false;
	enum bottom bottom =
		(machine == EM_X86_64 ? x86_bottom : arm64_bottom)(&place, place.at + 1);
	draft->rule.outermost = bottom != NO_BOTTOM;
	draft->rule.signal_frame = bottom == BOTTOM_PLANTED;
	return draft->rule.outermost;
}

uint64_t cfi_stub_entry_size(const struct elf_file *binary)
{
	struct place place;
	if (binary->header.e_machine != EM_X86_64 ||
	    !find_place(binary, binary->header.e_entry, &place))
		return 0;
	/* xor %rbp, %rbp; mov %rsp, %rdi; lea _DYNAMIC(%rip), %rsi; and $-16, %rsp; call */
	bool is_musl = HAS(&place, place.at, "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35") &&
		       HAS(&place, place.at + 13, "\x48\x83\xe4\xf0\xe8");
	return is_musl ? 22 : 0;
}
