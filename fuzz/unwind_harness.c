/*
 * The unwinder, with rules read from the input. It holds an architecture's number, the length of
 * a stack in words, the stack, and then the instructions of call frame information. The harness
 * wraps those in an ELF image, in which they describe all code from address 1 to CODE_SIZE.
 */
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "symbols/cfi/cfi.h"
#include "unwind/unwind.h"

#include <elf.h>

enum {
	CODE_SIZE = 0x100,
	STACK_START = 0x1000,
	FRAME_LIMIT = 256,
};

static const struct target {
	const char *name;
	enum regs_abi abi;
	uint16_t machine;
	uint8_t return_register;
} targets[] = {
	{ "x86_64", REGS_ABI_64, EM_X86_64, 16 },
	{ "aarch64", REGS_ABI_64, EM_AARCH64, 30 },
	{ "s390x", REGS_ABI_64, EM_S390, 14 },
	{ "i686", REGS_ABI_32, EM_386, 8 },
};

static void append_frames(struct buffer *out, const struct target *target, struct bytes program,
			  bool is_signal_frame)
{
	const uint8_t common[] = { 0,
				   0,
				   0,
				   0,
				   1,
				   'z',
				   is_signal_frame ? 'S' : 'R',
				   0,
				   1,
				   0x78,
				   target->return_register,
				   !is_signal_frame,
				   0,
				   0,
				   0,
				   0 };
	buffer_append_uint(out, sizeof common, 4);
	buffer_append(out, common, sizeof common);
	buffer_append_uint(out, 21 + program.size, 4);
	buffer_append_uint(out, 8 + sizeof common, 4);
	buffer_append_uint(out, 1, 8);
	buffer_append_uint(out, CODE_SIZE, 8);
	buffer_append_uint(out, 0, 1);
	buffer_append(out, program.data, program.size);
	buffer_append_zeros(out, 4);
}

/* The same bytes serve as a PLT after that code, for the rules that are read from instructions. */
static void append_image(struct buffer *out, const struct target *target, struct bytes program,
			 bool is_signal_frame)
{
	static const char names[32] = "\0.eh_frame\0.plt\0.text";
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     HOST_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = target->machine,
		.e_version = EV_CURRENT,
		.e_entry = 3 * CODE_SIZE,
		.e_shoff = sizeof header,
		.e_ehsize = sizeof header,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 5,
		.e_shstrndx = 1,
	};
	size_t names_at = sizeof header + header.e_shnum * sizeof(Elf64_Shdr);
	size_t frames_at = names_at + sizeof names;
	SCOPED(buffer) struct buffer frames = { .big_endian = HOST_BIG_ENDIAN };
	append_frames(&frames, target, program, is_signal_frame);
	size_t code_size = MIN(program.size, CODE_SIZE);
	size_t code_at = frames_at + frames.size - 4 - program.size;
	const Elf64_Shdr sections[] = {
		{ 0 },
		{ 0, SHT_STRTAB, 0, 0, names_at, sizeof names },
		{ 1, SHT_PROGBITS, SHF_ALLOC, 0, frames_at, frames.size },
		{ 11, SHT_PROGBITS, SHF_EXECINSTR, CODE_SIZE, code_at, code_size },
		{ 16, SHT_PROGBITS, SHF_EXECINSTR, 2 * CODE_SIZE, code_at, code_size },
	};
	buffer_append(out, &header, sizeof header);
	buffer_append(out, sections, sizeof sections);
	buffer_append(out, names, sizeof names);
	buffer_append(out, frames.data, frames.size);
	harness_expect(!frames.failed && !out->failed, "there is memory");
}

static bool find(void *context, uint64_t address, struct code_site *site, struct error *err)
{
	*site = (struct code_site){ .kind = address < 4 * CODE_SIZE   ? CODE_FILE
					    : address < 5 * CODE_SIZE ? CODE_GENERATED
								      : CODE_UNMAPPED };
	return site->kind != CODE_FILE || cfi_find(context, address, &site->rule, err);
}

static void unwind(const struct target *target, struct cfi *cfi, struct words stack)
{
	const struct unwind_arch *arch = unwind_arch_find(target->name, target->abi);
	uint64_t values[64];
	for (size_t i = 0; i < COUNT_OF(values); i++)
		values[i] = i < stack.count ? words_at(stack, stack.count - 1 - i) : STACK_START;
	values[arch->sampled[arch->sp]] = STACK_START;
	values[arch->sampled_pc] = stack.count ? words_at(stack, 0) % (6 * CODE_SIZE) : 1;
	struct sample_regs regs = { target->abi, UINT64_MAX, words_of(values, COUNT_OF(values)) };
	struct unwind_input input = {
		arch, &regs, { stack.data, 8 * stack.count }, stack.big_endian, { find, cfi }
	};

	uint64_t entries[FRAME_LIMIT], caller;
	struct unwind_output output = { .entries = entries, .capacity = FRAME_LIMIT };
	struct error err;
	harness_expect(unwind_stack(&input, &output, &err) &&
			       unwind_join(&input, stack, &output, &err) &&
			       unwind_leaf_caller(&input, entries[1], &caller, &err),
		       "unwinding does not fail");
	harness_expect(output.count >= 2 && output.count <= FRAME_LIMIT, "there is a leaf");
	for (size_t i = 2; i < output.count; i++)
		harness_expect(entries[i] == CHAIN_USER || entries[i] <= 5 * CODE_SIZE,
			       "callers lie in mapped code");
}

static struct bytes read_code(void *context, uint64_t address)
{
	const struct bytes *code = context;
	return address < code->size ? (struct bytes){ code->data + address, code->size - address }
				    : (struct bytes){ 0 };
}

/* The same bytes also serve as code without rules. */
static void trace(const struct target *target, struct bytes code)
{
	static struct trace_room room;
	struct code_reader reader = { read_code, &code };
	struct traced_rule traced;
	bool is_arm64 = target->machine == EM_AARCH64;
	if ((is_arm64 ? trace_arm64 : trace_x86_64)(reader, 0, &room, &traced))
		harness_expect(traced.rule.cfa.base < UNWIND_REGISTERS &&
				       traced.rule.saved_count <= TRACE_MOST_SAVED,
			       "a traced rule is well formed");
	(is_arm64 ? trace_arm64_call : trace_x86_64_call)(reader, code.size / 2);
	if (is_arm64)
		return;
	trace_x86_64_may_reach(reader, 0, code.size / 2, &room);
	trace_x86_64_frame(reader, 0, code.size);
	trace_x86_64_confirm(reader, (struct frame_claim){ code.size / 2, code.size }, &room);
	if (trace_x86_64_generated(reader, 0, code.size % 2, &room, &traced))
		harness_expect(traced.rule.cfa.base < UNWIND_REGISTERS &&
				       traced.rule.saved_count <= TRACE_MOST_SAVED,
			       "a rule for JIT code is well formed");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size, false);
	uint8_t choice = cursor_u8(&c, "target");
	const struct target *target = &targets[choice % COUNT_OF(targets)];
	struct words stack = cursor_words(&c, cursor_u8(&c, "stack length"), "stack");
	struct bytes program = cursor_bytes(&c, cursor_left(&c), "rules");
	if (!cursor_ok(&c))
		return 0;

	SCOPED(buffer) struct buffer image = { 0 };
	append_image(&image, target, program, choice & 4);
	elf_version(EV_CURRENT);
	SCOPED(elf_file) struct elf_file file = { 0 }, no_debug_file = { 0 };
	struct error err;
	bool is_open = elf_file_open_copy(&file, (struct bytes){ image.data, image.size }, &err) &&
		       elf_file_is_open(&file);
	struct cfi *cfi = is_open ? cfi_new(&file, &no_debug_file, NULL, &err) : NULL;
	harness_expect(cfi != NULL, "the image opens");
	unwind(target, cfi, stack);
	cfi_free(cfi);
	trace(target, program);
	return 0;
}
