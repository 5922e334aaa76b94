#include "base/macros.h"

#if HAVE_LIBDW

#include "base/text.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/elf/line_program.h"

#include <dwarf.h>

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
	return !dwarf_formudata(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }), number);
}

static const char *file_name(Dwarf_Die *root, Dwarf_Word number)
{
	Dwarf_Files *files;
	return dwarf_getsrcfiles(root, &files, NULL) ? NULL
						     : dwarf_filesrc(files, number, NULL, NULL);
}

static bool read_sequences(struct line_program program, uint64_t lowest_code,
			   struct ranges *sequences)
{
	size_t position = program.code.position;
	for (struct line_row first, last; line_program_next(&program, &first);) {
		for (last = first; !last.ends_sequence && line_program_next(&program, &last);)
			continue;
		struct range range = { first.address, last.address, .value = (uint32_t)position };
		if (range.start >= lowest_code && !ARRAY_PUSH(sequences, range))
			return false;
		position = program.code.position;
	}
	ranges_sort(sequences->items, sequences->count);
	return true;
}

struct declaration {
	const char *file; /* or NULL */
	Dwarf_Word line;
};

/* With link-time optimisation, a function is declared in a unit with another table of files. */
static const char *declaring_file(Dwarf_Die *die, Dwarf_Die *root)
{
	Dwarf_Word number;
	Dwarf_Die own;
	if (!number_of(die, DW_AT_decl_file, &number))
		return NULL;
	bool has_table = dwarf_diecu(die, &own, NULL, NULL) && dwarf_hasattr(&own, DW_AT_stmt_list);
	return file_name(has_table ? &own : root, number);
}

static bool find_declaration(struct dwarf_index *index, Dwarf_Die *root, Dwarf_Die die,
			     struct declaration *found)
{
	*found = (struct declaration){ 0 };
	bool has_next = true;
	for (int i = 0; has_next && i <= REFERENCE_LIMIT; i++) {
		if (!found->file)
			found->file = declaring_file(&die, root);
		if (!found->line)
			number_of(&die, DW_AT_decl_line, &found->line);
		if (!dwarf_index_follow_origin(index, &die, &has_next))
			return false;
	}
	return true;
}

/* A function's lines come after its declaration, and before that of the next function. */
static uint32_t lines_past(struct declaration declaration, Dwarf_Die *root, struct line_row row)
{
	const char *file = file_name(root, row.file);
	bool is_past = file && declaration.file && row.line >= declaration.line &&
		       !strcmp(text_base_name(file), text_base_name(declaration.file));
	return is_past ? row.line - (uint32_t)declaration.line : UINT32_MAX;
}

/* The choice among the sequences that hold an address. */
struct contest {
	const struct folded_code *code;
	struct declaration function, innermost;
	uint64_t least_misfit;
	struct line_row best;
	bool has_best, is_tied;
};

/* Instances of a template start at the same line, but may have inlined different functions. */
static void enter(struct contest *contest, struct line_program program, size_t position)
{
	const struct folded_code *code = contest->code;
	struct line_row first = { 0 }, next;
	line_program_seek(&program, position);
	line_program_next(&program, &first);
	struct line_row row = first;
	while (line_program_next(&program, &next) && !next.ends_sequence &&
	       next.address <= code->address)
		row = next;
	uint64_t misfit = (uint64_t)lines_past(contest->function, code->root, first) << 32 |
			  lines_past(contest->innermost, code->root, row);
	if (!contest->has_best || misfit < contest->least_misfit) {
		contest->least_misfit = misfit;
		contest->best = row;
		contest->has_best = true;
		contest->is_tied = false;
	} else if (misfit == contest->least_misfit) {
		contest->is_tied |=
			row.line != contest->best.line || row.file != contest->best.file;
	}
}

static bool has_several_at(const struct ranges *sequences, uint64_t address)
{
	struct range_walk walk = ranges_at(sequences->items, sequences->count, address);
	int count = 0;
	while (count < 2 && range_walk_next(&walk) != NO_INDEX)
		count++;
	return count == 2;
}

bool dwarf_lines_find_folded(struct dwarf_index *index, const struct folded_code *code,
			     struct folded_line *found)
{
	struct ranges *sequences = &code->unit->sequences;
	Dwarf_Word offset;
	*found = (struct folded_line){ 0 };
	if (!number_of(code->root, DW_AT_stmt_list, &offset))
		return true;
	struct line_program program =
		line_program_at(dwarf_store_section(index->units->store, DEBUG_LINE), offset);
	if (!code->unit->has_sequences &&
	    !read_sequences(program, index->units->lowest_code, sequences))
		return false;
	code->unit->has_sequences = true;
	if (!has_several_at(sequences, code->address))
		return true;

	struct contest contest = { code };
	if (!find_declaration(index, code->root, code->function, &contest.function) ||
	    !find_declaration(index, code->root, code->innermost, &contest.innermost))
		return false;
	struct range_walk walk = ranges_at(sequences->items, sequences->count, code->address);
	for (uint32_t position; (position = range_walk_next(&walk)) != NO_INDEX;)
		enter(&contest, program, position);
	found->is_folded = true;
	if (!contest.is_tied && (found->file = file_name(code->root, contest.best.file)))
		found->line = contest.best.line;
	return true;
}

#endif
