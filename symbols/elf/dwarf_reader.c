#include "base/macros.h"

#if HAVE_LIBDW

#include "base/text.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/elf/dwarf_reader.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void dwarf_reader_free(struct dwarf_reader *reader)
{
	dwarf_index_free(&reader->index);
	split_units_free(&reader->split_units);
	intern_free(&reader->file_names);
	free(reader->frames.items);
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	return dwarf_formstring(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }));
}

/*
 * Paths in a unit are relative to the folder of its compilation, which in distributions' builds is
 * itself relative, such as "./nptl". False if `name` needs no folder, or the result is too long.
 */
static bool prepend_folder(Dwarf_Die *root, const char *name, char path[PATH_MAX])
{
	const char *folder = name[0] == '/' ? NULL : text_of(root, DW_AT_comp_dir);
	if (!folder || !folder[0] ||
	    (text_starts_with(name, folder) && name[strlen(folder)] == '/'))
		return false;
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* False when memory runs out. */
static bool keep_file_name(struct dwarf_reader *reader, Dwarf_Die *root, const char *name,
			   const char **kept)
{
	char path[PATH_MAX];
	*kept = name;
	return !name || !prepend_folder(root, name, path) ||
	       (*kept = intern_keep(&reader->file_names, path));
}

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
	return !dwarf_formudata(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }), number);
}

static bool describe_call(struct dwarf_reader *reader, Dwarf_Die *root, struct dwarf_call *call)
{
	if (call->is_described)
		return true;
	if (!dwarf_index_name(&reader->index, &call->die, &call->name))
		return false;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	if (reader->lines && number_of(&call->die, DW_AT_call_file, &file) &&
	    !dwarf_getsrcfiles(root, &files, NULL)) {
		const char *name = dwarf_filesrc(files, file, NULL, NULL);
		/* libdw gives "???" for file 0, which before DWARF 5 means no file. */
		if (name && strcmp(name, "???") != 0 &&
		    !keep_file_name(reader, root, name, &call->file))
			return false;
		if (call->file && number_of(&call->die, DW_AT_call_line, &line))
			call->line = (uint32_t)line;
	}
	call->is_described = true;
	return true;
}

static bool locate(struct dwarf_reader *reader, const struct folded_code *code,
		   struct source_frame *frame)
{
	Dwarf_Die *root = code->root;
	if (!reader->lines || !dwarf_hasattr(root, DW_AT_stmt_list))
		return true;
	struct folded_line folded = { 0 };
	if (reader->may_be_folded && code->function.addr &&
	    !dwarf_lines_find_folded(&reader->index, code, &folded))
		return false;
	if (folded.is_folded) {
		frame->line = folded.line;
		return keep_file_name(reader, root, folded.file, &frame->file);
	}
	Dwarf_Line *row = dwarf_getsrc_die(root, code->address);
	if (!row && dwarf_getsrclines(root, &(Dwarf_Lines *){ NULL }, &(size_t){ 0 }))
		dwarf_store_note_damage(reader->index.units->store);
	int line;
	if (!row || dwarf_lineno(row, &line))
		return true;
	frame->line = (uint32_t)line;
	return keep_file_name(reader, root, dwarf_linesrc(row, NULL, NULL), &frame->file);
}

/* Appends outermost first. A frame's file and line are where it calls the next. */
static bool descend(struct dwarf_reader *reader, Dwarf_Die *root, uint64_t address,
		    struct source_frames *frames)
{
	struct dwarf_index *index = &reader->index;
	Dwarf_Die full;
	if (!split_units_find(&reader->split_units, root, &full))
		return false;
	struct dwarf_unit *unit = dwarf_index_unit(index, &full);
	uint32_t at;
	if (!unit || !dwarf_index_find_body(index, unit, address, &at))
		return false;
	struct source_frame frame = { 0 };
	bool is_shown = true;
	struct folded_code code = { root, unit, address };
	reader->last_unit = unit;
	for (uint32_t body = at; at != NO_INDEX;) {
		struct dwarf_call *call = &index->calls.items[at];
		code.innermost = call->die;
		if (at == body)
			code.function = call->die;
		if (!describe_call(reader, root, call))
			return false;
		if (at != body && is_shown) {
			frame.file = call->file;
			frame.line = call->line;
			if (!ARRAY_PUSH(frames, frame))
				return false;
		}
		frame = (struct source_frame){ .function = call->name };
		is_shown = call->name || at == body;
		if (!dwarf_index_find_call(index, at, address, &at))
			return false;
	}
	return !is_shown || (locate(reader, &code, &frame) && ARRAY_PUSH(frames, frame));
}

bool dwarf_reader_add_frames(struct dwarf_reader *reader, uint64_t unit, uint64_t address)
{
	struct source_frames *frames = &reader->frames;
	size_t first = frames->count;
	Dwarf_Die root;
	errno = 0; /* the only way to tell libdw's lack of memory from damage */
	if (!dwarf_index_root(&reader->index, unit, &root) ||
	    (root.addr && !descend(reader, &root, address, frames)) || errno == ENOMEM)
		return false;
	for (size_t end = frames->count; first + 1 < end; first++, end--) {
		struct source_frame frame = frames->items[first];
		frames->items[first] = frames->items[end - 1];
		frames->items[end - 1] = frame;
	}
	return true;
}

#endif
