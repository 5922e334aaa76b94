#include "symbols/disassembler.h"

#include "base/scoped.h"
#include "base/text.h"
#include "base/tool.h"
#include "symbols/elf/bare_elf.h"
#include "symbols/find/finder.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	MOST_OUTPUT_BYTES = 64 << 20,
	MOST_SECONDS = 60,
	MOST_LINE_BYTES = 256,
	MNEMONIC_COLUMNS = 7,
};

struct parser {
	const struct code_range *range, *end;
	struct machine_instructions *instructions;
	struct arena *texts;
};

/* Makes one blank of each run, and drops the labels that a tool makes up: "0x10 <.text+0x10>". */
static void tidy(char *text)
{
	char *to = text;
	for (const char *from = text; *from; from++) {
		bool follows_blank = to == text || to[-1] == ' ';
		if (text_starts_with(from, "<.text"))
			from += strcspn(from, ">") - !strchr(from, '>');
		else if (*from != ' ' && *from != '\t' && *from != '\r')
			*to++ = *from;
		else if (!follows_blank)
			*to++ = ' ';
	}
	to[to > text && to[-1] == ' ' ? -1 : 0] = 0;
}

/* On every architecture, it is the last operand, and a bare number. */
static uint64_t target_of(const char *text)
{
	if (text[0] != 'j' && text[0] != 'b' && !strstr(text, "call") &&
	    !text_starts_with(text, "cb") && !text_starts_with(text, "tb"))
		return 0;
	for (const char *at = text + 1; *at && !text_starts_with(at, "# "); at++) {
		char *end;
		if ((at[-1] != ' ' && at[-1] != ',') || !text_starts_with(at, "0x"))
			continue;
		uint64_t target = strtoull(at, &end, 16);
		if (!*end || *end == ' ')
			return target;
	}
	return 0;
}

/* Such as "  1139:\tpush   %rbp". Any other line, and any address out of turn, is passed over. */
static bool parse_line(struct parser *parser, char *line)
{
	struct machine_instructions *instructions = parser->instructions;
	char *text = line + strspn(line, " ");
	uint64_t address = isxdigit((unsigned char)*text) ? strtoull(text, &text, 16) : UINT64_MAX;
	if (*text++ != ':' || (instructions->count &&
			       address <= instructions->items[instructions->count - 1].address))
		return true;
	const struct code_range *range = parser->range;
	while (range < parser->end && address >= range->end)
		range++;
	char *repetition = strstr(text, "# imm = "); /* of an operand, in another base */
	if (repetition)
		*repetition = 0;
	tidy(text);
	if (range == parser->end || address < range->start || !*text)
		return true;
	parser->range = range;

	char padded[MOST_LINE_BYTES + MNEMONIC_COLUMNS];
	int length = (int)strcspn(text, " ");
	snprintf(padded, sizeof padded, "%-*.*s%s", text[length] ? MNEMONIC_COLUMNS : 0, length,
		 text, text + length);
	const char *kept = arena_text(parser->texts, padded, strlen(padded));
	return kept && ARRAY_PUSH(instructions,
				  (struct machine_instruction){ address, target_of(text), kept });
}

/* `complaint` gets the last line that is not blank. */
static bool parse(struct parser parser, const struct buffer *output,
		  char complaint[MOST_LINE_BYTES])
{
	for (size_t at = 0, length; at < output->size; at += length + 1) {
		const uint8_t *start = output->data + at;
		const uint8_t *end = memchr(start, '\n', output->size - at);
		length = end ? (size_t)(end - start) : output->size - at;
		char line[MOST_LINE_BYTES] = "";
		memcpy(line, start, MIN(length, sizeof line - 1));
		if (line[0])
			memcpy(complaint, line, sizeof line);
		if (!parse_line(&parser, line))
			return false;
	}
	return true;
}

static bool run_tools(int fd, struct parser parser, struct error *err)
{
	static const char *const tools[] = { "llvm-objdump", "objdump" };
	static const char *const ends[] = { [TOOL_SUCCEEDED] = "gave no instructions",
					    [TOOL_FAILED] = "failed",
					    [TOOL_SAID_TOO_MUCH] = "printed over 64 MB",
					    [TOOL_TOOK_TOO_LONG] = "took over a minute" };
	bool has_llvm = false;
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "neither llvm-objdump nor objdump is on PATH");
	error_hint(err, "install the package llvm or binutils");
	for (size_t i = 0; i < COUNT_OF(tools); i++) {
		const char *words[] = { tools[i],	   "-d", "-z", "--no-show-raw-insn",
					"/proc/self/fd/0", NULL };
		struct tool_run run = { words, fd, MOST_OUTPUT_BYTES, MOST_SECONDS };
		SCOPED(buffer) struct buffer output = { 0 };
		char complaint[MOST_LINE_BYTES] = "";
		enum tool_end end;
		if (!tool_run(&run, &output, &end, err))
			return false;
		if (end == TOOL_NOT_INSTALLED)
			continue;
		if (end <= TOOL_FAILED && !parse(parser, &output, complaint))
			return FAIL_MEMORY(err);
		if (end == TOOL_SUCCEEDED && parser.instructions->count)
			return true;
		parser.instructions->count = 0;
		has_llvm |= !i;
		tidy(complaint);
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "%s %s%s%s", tools[i], ends[end],
			  complaint[0] ? ": " : "", complaint);
		if (!has_llvm)
			error_hint(err, "objdump may know only this machine's architecture; "
					"llvm-objdump, in the package llvm, knows the others");
	}
	return false;
}

bool disassemble(const struct code_file *file, const struct code_range *ranges, size_t count,
		 struct machine_instructions *instructions, struct arena *texts, struct error *err)
{
	const GElf_Ehdr *header = &image_files(file->image)->of[ELF_BINARY].header;
	if (header->e_machine == EM_ARM)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "32-bit Arm code is not shown, as it may be of two instruction sets");

	SCOPED(bare_elf) struct bare_elf elf = { 0 };
	bare_elf_start(&elf, header);
	for (size_t i = 0; i < count; i++) {
		size_t start = elf.file.size;
		if (!code_file_read(file, ranges[i], &elf.file, err))
			return false;
		if (elf.file.size == start && !elf.file.failed)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "the file lacks that code, or changed while it was being read");
		bare_elf_add_code(&elf, ranges[i].start, start);
	}
	if (!bare_elf_finish(&elf))
		return FAIL_MEMORY(err);
	SCOPED(fd) int fd = memfd_create("pconv-code", MFD_CLOEXEC);
	if (fd < 0 || !file_write_at(fd, elf.file.data, elf.file.size, 0))
		return FAIL_OS(err, errno, "can't copy code for the disassembler");
	return run_tools(fd, (struct parser){ ranges, ranges + count, instructions, texts }, err);
}
