#include "symbols/elf/dwarf.h"

#if HAVE_LIBDW

#include "base/intern.h"
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/dwarf_index.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

struct dwarf {
	const struct symbol_options *options;
	const char *path;
	bool packed, warned;
	Dwarf *alt;
	struct dwarf_index index;
	struct intern file_names;
};

static void warn(struct dwarf *dwarf, const char *cause, const char *remedy)
{
	if (!dwarf->warned)
		notify(dwarf->options->notifier, NOTICE_WARNING,
		       "inlined frames of %s may be missing: %s\n%s", dwarf->path, cause, remedy);
	dwarf->warned = true;
}

static void warn_of_damage(struct dwarf *dwarf)
{
	warn(dwarf, "its debug information is damaged", "install or build it again");
}

static bool begin(struct dwarf *dwarf, struct elf_file *file, Dwarf **handle, struct error *err)
{
	bool intact = true;
	unsigned content = DEBUG_ENTRIES | (dwarf->options->lines ? DEBUG_LINES : 0) |
			   (file == dwarf->index.file ? DEBUG_ON_DEMAND : 0);
	if (!debug_sections_show(file, content, &intact, err))
		return false;
	errno = 0;
	*handle = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!*handle && errno == ENOMEM)
		return FAIL_MEMORY(err);
	if (!*handle || !intact)
		warn_of_damage(dwarf);
	return true;
}

static uint64_t lowest_code_address(const struct elf_file *file)
{
	uint64_t lowest = UINT64_MAX;
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_flags & SHF_EXECINSTR)
			lowest = MIN(lowest, section.header.sh_addr);
	return lowest;
}

static bool attach_alt(struct dwarf *dwarf, struct elf_file *file, struct elf_file *alt,
		       struct error *err)
{
	if (!elf_file_section(file, ".gnu_debugaltlink").handle)
		return true;
	if (!alt->elf) {
		warn(dwarf, "the dwz file that it refers to was not found",
		     "install the package that holds it, or try --debuginfod");
		return true;
	}
	if (!begin(dwarf, alt, &dwarf->alt, err))
		return false;
	dwarf_setalt(dwarf->index.handle, dwarf->alt);
	return true;
}

bool dwarf_open(struct elf_files *files, const char *path, const struct symbol_options *options,
		struct dwarf **dwarf, struct error *err)
{
	struct elf_file *file = elf_files_with_dwarf(files);
	*dwarf = NULL;
	/* The DWARF of a relocatable file means nothing until it is relocated. */
	if (!file || file->header.e_type == ET_REL)
		return true;
	struct dwarf *self = malloc(sizeof *self);
	if (!self)
		return FAIL_MEMORY(err);
	*self = (struct dwarf){
		.options = options,
		.path = path,
		.packed = files->packed,
		.index.file = file,
		.index.lowest_code = lowest_code_address(file),
	};
	bool ok = begin(self, file, &self->index.handle, err) &&
		  (!self->index.handle || attach_alt(self, file, &files->of[ELF_ALT], err));
	if (ok && self->index.handle)
		*dwarf = self;
	else
		dwarf_free(self);
	return ok;
}

void dwarf_free(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	dwarf_index_free(&dwarf->index);
	dwarf_end(dwarf->index.handle);
	dwarf_end(dwarf->alt);
	intern_free(&dwarf->file_names);
	free(dwarf);
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	return dwarf_formstring(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }));
}

static const char *split_file_of(Dwarf_Die *root)
{
	const char *name = text_of(root, DW_AT_dwo_name);
	return name ? name : text_of(root, DW_AT_GNU_dwo_name);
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

/* Goes from a skeleton unit to the one in its .dwo file, which libdw opens by itself. */
static Dwarf_Die full_unit_of(struct dwarf *dwarf, Dwarf_Die *root)
{
	const char *name = split_file_of(root);
	if (!name)
		return *root;
	char path[PATH_MAX];
	if (prepend_folder(root, name, path))
		name = path;
	struct stat status;
	Dwarf_Die split = { 0 };
	if (!dwarf->packed && name[0] == '/' && !stat(name, &status) && S_ISREG(status.st_mode))
		dwarf_cu_info(root->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	if (split.addr)
		return split;
	warn(dwarf, "a .dwo file that it refers to was not found",
	     "convert where it was built, or build without -gsplit-dwarf");
	return *root;
}

/* False when memory runs out. */
static bool keep_file_name(struct dwarf *dwarf, Dwarf_Die *root, const char *name,
			   const char **kept)
{
	char path[PATH_MAX];
	*kept = name;
	return !name || !prepend_folder(root, name, path) ||
	       (*kept = intern_keep(&dwarf->file_names, path));
}

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
	return !dwarf_formudata(dwarf_attr(die, attribute, &(Dwarf_Attribute){ 0 }), number);
}

static bool describe_call(struct dwarf *dwarf, Dwarf_Die *root, struct dwarf_call *call)
{
	if (call->described)
		return true;
	if (!dwarf_index_name(&dwarf->index, &call->die, &call->name))
		return false;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	if (dwarf->options->lines && number_of(&call->die, DW_AT_call_file, &file) &&
	    !dwarf_getsrcfiles(root, &files, NULL)) {
		const char *name = dwarf_filesrc(files, file, NULL, NULL);
		/* libdw's word for file 0, which means none before DWARF 5. */
		if (name && strcmp(name, "???") != 0 &&
		    !keep_file_name(dwarf, root, name, &call->file))
			return false;
		if (call->file && number_of(&call->die, DW_AT_call_line, &line))
			call->line = (uint32_t)line;
	}
	call->described = true;
	return true;
}

static bool locate(struct dwarf *dwarf, Dwarf_Die *root, uint64_t address,
		   struct source_frame *frame)
{
	Dwarf_Line *row = dwarf->options->lines ? dwarf_getsrc_die(root, address) : NULL;
	int line;
	if (!row || dwarf_lineno(row, &line))
		return true;
	frame->line = (uint32_t)line;
	return keep_file_name(dwarf, root, dwarf_linesrc(row, NULL, NULL), &frame->file);
}

/* Appends outermost first. Each frame is placed at the call of the next. */
static bool descend(struct dwarf *dwarf, Dwarf_Die *root, uint64_t address,
		    struct source_frames *frames)
{
	struct dwarf_index *index = &dwarf->index;
	Dwarf_Die full = full_unit_of(dwarf, root);
	struct dwarf_unit *unit = dwarf_index_unit(index, &full);
	uint32_t at;
	if (!unit || !dwarf_index_find_body(index, unit, address, &at))
		return false;
	struct source_frame frame = { 0 };
	bool in_named = true;
	for (uint32_t body = at; at != NO_INDEX; at = dwarf_index_find_call(index, at, address)) {
		struct dwarf_call *call = &index->calls.items[at];
		if (!describe_call(dwarf, root, call))
			return false;
		if (at != body && in_named) {
			frame.file = call->file;
			frame.line = call->line;
			if (!ARRAY_PUSH(frames, frame))
				return false;
		}
		frame = (struct source_frame){ .function = call->name };
		in_named = call->name || at == body;
	}
	return !in_named || (locate(dwarf, root, address, &frame) && ARRAY_PUSH(frames, frame));
}

bool dwarf_frames(struct dwarf *dwarf, uint64_t address, struct source_frames *frames,
		  struct error *err)
{
	size_t first = frames->count;
	Dwarf_Die root;
	errno = 0; /* the only way to tell libdw's lack of memory from an address without DWARF */
	if (!dwarf_index_find_root(&dwarf->index, address, &root) ||
	    (root.addr && !descend(dwarf, &root, address, frames)) || errno == ENOMEM)
		return FAIL_MEMORY(err);
	if (!debug_sections_reach(dwarf->index.file, 0))
		warn_of_damage(dwarf);
	for (size_t end = frames->count; first + 1 < end; first++, end--) {
		struct source_frame frame = frames->items[first];
		frames->items[first] = frames->items[end - 1];
		frames->items[end - 1] = frame;
	}
	return true;
}

bool dwarf_is_split(struct elf_files *files)
{
	struct elf_file *file = elf_files_with_dwarf(files);
	struct error ignored;
	/* Skeleton units keep their addresses in this section, so most files need no inflating. */
	if (!file || !elf_file_section(file, ".debug_addr").handle ||
	    !debug_sections_show(file, DEBUG_ENTRIES, &(bool){ true }, &ignored))
		return false;
	Dwarf *handle = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	Dwarf_Die root;
	bool split = false;
	for (Dwarf_CU *unit = NULL;
	     !split && !dwarf_get_units(handle, unit, &unit, NULL, NULL, &root, NULL);)
		split = root.addr && split_file_of(&root);
	dwarf_end(handle);
	return split;
}

#else

bool dwarf_open(struct elf_files *files, const char *path, const struct symbol_options *options,
		struct dwarf **dwarf, struct error *err)
{
	(void)err;
	*dwarf = NULL;
	if (elf_files_with_dwarf(files))
		notify(options->notifier, NOTICE_NOTE,
		       "%s has inlined frames and lines, but this pconv was built without libdw",
		       path);
	return true;
}

void dwarf_free(struct dwarf *dwarf)
{
	(void)dwarf;
}

bool dwarf_frames(struct dwarf *dwarf, uint64_t address, struct source_frames *frames,
		  struct error *err)
{
	(void)dwarf, (void)address, (void)frames, (void)err;
	return true;
}

bool dwarf_is_split(struct elf_files *files)
{
	(void)files;
	return false;
}

#endif
