#include "symbols/elf/image.h"

#include "symbols/cfi/cfi.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/dwarf.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/plt.h"
#include "symbols/find/finder.h"

#include <pthread.h>
#include <stdlib.h>

struct address_range {
	uint64_t start, size;
};

struct image {
	const struct symbol_options *options;
	char *path;
	ARRAY(GElf_Phdr) segments;
	ARRAY(struct address_range) stub_sections;
	bool debug_only, stripped;

	pthread_mutex_t lock; /* for all below: neither libelf nor libdw is safe for threads */
	struct elf_files files;
	struct elf_file mini;
	struct symbol_table symbols, stubs;
	bool has_symbols, has_stubs, tried_dwarf;
	struct dwarf *dwarf;
	struct cfi *cfi;
	struct source_frames found; /* at the address being named */
};

static bool read_layout(struct image *image, const struct elf_file *binary)
{
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(binary, &i, PT_LOAD, &segment);)
		if (!ARRAY_PUSH(&image->segments, segment))
			return false;
	for (struct elf_section section = { 0 }; elf_file_next_section(binary, &section);) {
		struct address_range range = { section.header.sh_addr, section.header.sh_size };
		if (plt_is_section(section.name) && binary->header.e_type != ET_REL &&
		    !ARRAY_PUSH(&image->stub_sections, range))
			return false;
	}
	return true;
}

struct image *image_new(struct elf_files *files, const char *path,
			const struct symbol_options *options, struct error *err)
{
	const struct elf_file *binary = &files->of[ELF_BINARY];
	struct image *image = malloc(sizeof *image);
	if (image)
		*image = (struct image){
			.options = options,
			.path = strdup(path),
			.debug_only = elf_file_is_debug_only(binary),
			.stripped = !elf_file_has_symtab(binary) &&
				    !elf_file_has_symtab(&files->of[ELF_DEBUG]),
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.files.packed = files->packed,
		};
	if (!image || !image->path || !read_layout(image, binary)) {
		image_free(image);
		error_set_no_memory(err);
		return NULL;
	}
	for (size_t role = 0; role < ELF_ROLES; role++) {
		elf_file_move(&image->files.of[role], &files->of[role]);
		elf_file_release_fd(&image->files.of[role]);
	}
	return image;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	if (image->cfi)
		cfi_free(image->cfi);
	dwarf_free(image->dwarf);
	symbol_table_free(&image->symbols);
	symbol_table_free(&image->stubs);
	elf_file_close(&image->mini);
	drop_elf_files(&image->files);
	free(image->segments.items);
	free(image->stub_sections.items);
	free(image->found.items);
	free(image->path);
	pthread_mutex_destroy(&image->lock);
	free(image);
}

const struct build_id *image_build_id(const struct image *image)
{
	return &image->files.of[ELF_BINARY].build_id;
}

bool image_is_stripped(const struct image *image)
{
	return image->stripped;
}

bool image_is_debug_only(const struct image *image)
{
	return image->debug_only;
}

bool image_address_of(const struct image *image, uint64_t offset, uint64_t *address)
{
	const GElf_Phdr *found = NULL;
	for (size_t i = 0; !image->debug_only && i < image->segments.count; i++) {
		const GElf_Phdr *segment = &image->segments.items[i];
		if (offset - segment->p_offset < segment->p_filesz &&
		    !(found && found->p_flags & PF_X))
			found = segment;
	}
	if (found)
		*address = offset - found->p_offset + found->p_vaddr;
	return found;
}

bool image_address_of_mapping(const struct image *image, uint64_t length, uint64_t *address)
{
	const GElf_Phdr *code = NULL;
	for (size_t i = 0; image->debug_only && i < image->segments.count; i++) {
		if (!(image->segments.items[i].p_flags & PF_X))
			continue;
		if (code)
			return false;
		code = &image->segments.items[i];
	}
	/* The size of a page is not recorded, so every size that fits has to agree. */
	bool found = false;
	for (uint64_t page = 4096; code && page <= MIN(code->p_align, 65536); page *= 4) {
		uint64_t start = code->p_vaddr & -page;
		if (align_up(code->p_vaddr + code->p_memsz, page) - start != length)
			continue;
		if (found && *address != start)
			return false;
		*address = start;
		found = true;
	}
	return found;
}

static bool find_symbol(const struct elf_file *file, const char *wanted, uint64_t *address)
{
	struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; (name = elf_symbols_at(symbols, i, &symbol)); i++) {
		if (symbol.st_shndx != SHN_UNDEF && !strcmp(name, wanted)) {
			*address = symbol.st_value;
			return true;
		}
	}
	return false;
}

bool image_symbol_address(struct image *image, const char *name, uint64_t *address)
{
	pthread_mutex_lock(&image->lock);
	bool found = find_symbol(&image->files.of[ELF_BINARY], name, address) ||
		     find_symbol(&image->files.of[ELF_DEBUG], name, address);
	pthread_mutex_unlock(&image->lock);
	return found;
}

static bool build_table(struct image *image, enum elf_symbol_choice choice,
			struct symbol_table *table, struct error *err)
{
	const struct elf_file *binary = &image->files.of[ELF_BINARY];
	symbol_table_free(table);
	if (image->stripped && !image->mini.elf &&
	    !elf_symbols_open_mini(binary, &image->mini, err))
		return false;
	return elf_symbols_add(&image->mini, choice, table, err) &&
	       (elf_file_has_symtab(binary) ||
		elf_symbols_add(&image->files.of[ELF_DEBUG], choice, table, err)) &&
	       elf_symbols_add(binary, choice, table, err) && symbol_table_sort(table, err);
}

static bool build_stubs(struct image *image, struct error *err)
{
	struct symbol_table indirect = { 0 };
	symbol_table_free(&image->stubs);
	bool ok = build_table(image, ELF_INDIRECT_FUNCTIONS, &indirect, err) &&
		  plt_add_symbols(&image->files.of[ELF_BINARY], &indirect, &image->stubs, err) &&
		  symbol_table_sort(&image->stubs, err);
	symbol_table_free(&indirect);
	return ok;
}

static bool is_stub(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->stub_sections.count; i++)
		if (address - image->stub_sections.items[i].start <
		    image->stub_sections.items[i].size)
			return true;
	return false;
}

static bool find_name(struct image *image, uint64_t address, const char **name, struct error *err)
{
	if (is_stub(image, address)) {
		image->has_stubs = image->has_stubs || build_stubs(image, err);
		return image->has_stubs && symbol_table_find(&image->stubs, address, name, err);
	}
	image->has_symbols =
		image->has_symbols || build_table(image, ELF_ALL_CODE, &image->symbols, err);
	return image->has_symbols && symbol_table_find(&image->symbols, address, name, err);
}

static bool find_source(struct image *image, uint64_t address, struct source_frames *frames,
			struct error *err)
{
	if ((!image->options->inlines && !image->options->lines) || is_stub(image, address))
		return true;
	if (!image->tried_dwarf &&
	    !dwarf_open(&image->files, image->path, image->options, &image->dwarf, err))
		return false;
	image->tried_dwarf = true;
	return !image->dwarf || dwarf_frames(image->dwarf, address, frames, err);
}

static bool symbolize(struct image *image, uint64_t address, struct source_frames *frames,
		      struct error *err)
{
	const char *name;
	if (!find_name(image, address, &name, err) || !find_source(image, address, frames, err))
		return false;
	if (!frames->count && !ARRAY_PUSH(frames, (struct source_frame){ 0 }))
		return FAIL_MEMORY(err);
	if (!image->options->inlines) {
		frames->items[0] = frames->items[frames->count - 1];
		frames->count = 1;
	}
	struct source_frame *outermost = &frames->items[frames->count - 1];
	if (name)
		outermost->function = name;
	if (!outermost->function)
		frames->count = 0;
	return true;
}

bool image_symbolize(struct image *image, uint64_t address, struct source_frames *frames,
		     struct error *err)
{
	pthread_mutex_lock(&image->lock);
	image->found.count = 0;
	bool ok = symbolize(image, address, &image->found, err);
	for (size_t i = 0; ok && i < image->found.count; i++)
		ok = ARRAY_PUSH(frames, image->found.items[i]) || FAIL_MEMORY(err);
	pthread_mutex_unlock(&image->lock);
	return ok;
}

static bool open_debug_frame(void *context, Elf **elf, struct error *err)
{
	struct image *image = context;
	*elf = NULL;
	for (size_t role = ELF_BINARY; role <= ELF_DEBUG && !*elf; role++) {
		struct elf_file *file = &image->files.of[role];
		bool intact = true;
		if (!elf_section_bytes(elf_file_section(file, ".debug_frame")).size &&
		    !elf_section_bytes(elf_file_section(file, ".zdebug_frame")).size)
			continue;
		if (!debug_sections_show(file, DEBUG_FRAMES, &intact, err))
			return false;
		*elf = intact ? file->elf : NULL;
	}
	return true;
}

bool image_unwind_rule(struct image *image, uint64_t address, const struct unwind_rule **rule,
		       struct error *err)
{
	pthread_mutex_lock(&image->lock);
	if (!image->cfi)
		image->cfi = cfi_new(image->files.of[ELF_BINARY].elf,
				     (struct debug_frame_source){ open_debug_frame, image }, err);
	bool ok = image->cfi && cfi_find(image->cfi, address, rule, err);
	pthread_mutex_unlock(&image->lock);
	return ok;
}
