#include "symbols/elf/folding.h"

#include "base/text.h"

static bool mentions(struct bytes bytes, const char *word)
{
	return bytes.size && memmem(bytes.data, bytes.size, word, strlen(word));
}

enum folding folding_of(const struct elf_file *file)
{
	if (elf_file_section(file, ".note.gnu.gold-version").index)
		return FOLDS_DROPPING_LOCALS;
	struct bytes comment = elf_section_bytes(file, elf_file_section(file, ".comment"));
	return mentions(comment, "LLD") || mentions(comment, "mold") ? FOLDS_KEEPING_SYMBOLS
								     : FOLDS_NOTHING;
}

bool folding_is_symbol_of(const char *symbol, const char *function)
{
	return text_starts_with(symbol, function) && strchr(".@[", symbol[strlen(function)]);
}

/* Other names may be spelled one way by the demangler, and another in DWARF. */
static bool is_plain(const char *name)
{
	return !strpbrk(name, ":< ");
}

enum symbol_kinship folding_judge(enum folding folding, const char *symbol, bool is_shared,
				  const char *function)
{
	if ((!is_shared && folding != FOLDS_DROPPING_LOCALS) ||
	    folding_is_symbol_of(symbol, function))
		return SAME_FUNCTION;
	bool are_plain = is_plain(symbol) && is_plain(function);
	if (!is_shared)
		return are_plain ? OTHER_FUNCTION : OTHER_IF_DEFINED;
	/* C libraries have many true aliases. In C++ and Rust, they come of folding. */
	return folding == FOLDS_NOTHING && are_plain ? OTHER_IF_DEFINED : OTHER_FUNCTION;
}
