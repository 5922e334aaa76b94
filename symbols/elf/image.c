#include "symbols/elf/image.h"

#include "base/parallel.h"
#include "symbols/cfi/cfi.h"
#include "symbols/elf/dwarf.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/plt.h"
#include "symbols/find/finder.h"
#include "symbols/go/go_binary.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
	FEWEST_ADDRESSES_FOR_THREADS = 64,
};

struct address_range {
	uint64_t start, size;
};

struct image {
	const struct symbol_options *options;
	char *path;
	ARRAY(GElf_Phdr) segments;
	ARRAY(struct address_range) stub_sections;
	bool debug_only, stripped;
	struct elf_files files;
	struct file_pool *pool;
	struct go_binary *go; /* or NULL */
	atomic_bool warned_of_change;

	/* Each lock is for the members below it. Whoever takes the first two does so in order. */
	pthread_mutex_t dwarf_lock;
	bool tried_dwarf;
	struct dwarf *dwarf;

	pthread_mutex_t names_lock;
	struct elf_file mini;
	struct symbol_table symbols, stubs;
	struct symbol_table scanned; /* see scan_for_names() */
	struct address_set edges;    /* where a name starts or ends; read without the lock */
	atomic_bool has_edges;
	bool has_symbols, has_stubs, has_scanned;

	pthread_mutex_t rules_lock;
	struct cfi *cfi;
	bool warned_of_rules;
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

static void add_to_pool(struct image *image, struct elf_file *file)
{
	if (elf_file_is_open(file))
		file_pool_add(image->pool, file->stable, file->is_copy || image->files.packed);
}

struct image *image_new(struct elf_files *files, struct file_pool *pool, const char *path,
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
			.pool = pool,
			.dwarf_lock = PTHREAD_MUTEX_INITIALIZER,
			.names_lock = PTHREAD_MUTEX_INITIALIZER,
			.rules_lock = PTHREAD_MUTEX_INITIALIZER,
			.files.packed = files->packed,
		};
	if (!image || !image->path || !read_layout(image, binary)) {
		image_free(image);
		error_set_no_memory(err);
		return NULL;
	}
	for (size_t role = 0; role < ELF_ROLES; role++) {
		elf_file_move(&image->files.of[role], &files->of[role]);
		add_to_pool(image, &image->files.of[role]);
	}
	if (go_binary_new(&image->files.of[ELF_BINARY], &image->go))
		return image;
	image_free(image);
	error_set_no_memory(err);
	return NULL;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	cfi_free(image->cfi);
	go_binary_free(image->go);
	dwarf_free(image->dwarf);
	symbol_table_free(&image->symbols);
	symbol_table_free(&image->stubs);
	symbol_table_free(&image->scanned);
	address_set_free(&image->edges);
	elf_file_close(&image->mini);
	drop_elf_files(&image->files);
	free(image->segments.items);
	free(image->stub_sections.items);
	free(image->path);
	pthread_mutex_destroy(&image->dwarf_lock);
	pthread_mutex_destroy(&image->names_lock);
	pthread_mutex_destroy(&image->rules_lock);
	free(image);
}

const struct elf_files *image_files(const struct image *image)
{
	return &image->files;
}

bool image_has_changed(const struct image *image)
{
	for (size_t role = 0; role < ELF_ROLES; role++)
		if (elf_file_has_changed(&image->files.of[role]))
			return true;
	return false;
}

bool image_may_lack_inlines(struct image *image)
{
	pthread_mutex_lock(&image->dwarf_lock);
	bool is_incomplete = image->dwarf && dwarf_is_incomplete(image->dwarf);
	pthread_mutex_unlock(&image->dwarf_lock);
	return is_incomplete || image_has_changed(image);
}

void image_warn_of_change(struct image *image, const char *path)
{
	if (!atomic_exchange(&image->warned_of_change, true))
		notify(image->options->notifier, NOTICE_WARNING,
		       "frames of %s may be missing: it or its debug file changed while it was "
		       "read\n"
		       "let nothing overwrite or remove them while pconv runs",
		       path);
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
	offset -= image->files.of[ELF_BINARY].zip.start;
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
	/* The page size is not recorded. All sizes that fit the length must give one address. */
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
	for (size_t i = 0; (name = elf_symbols_at(&symbols, i, &symbol)); i++) {
		if (symbol.st_shndx != SHN_UNDEF && !strcmp(name, wanted)) {
			*address = symbol.st_value;
			return true;
		}
	}
	return false;
}

bool image_symbol_address(struct image *image, const char *name, uint64_t *address)
{
	return find_symbol(&image->files.of[ELF_BINARY], name, address) ||
	       find_symbol(&image->files.of[ELF_DEBUG], name, address);
}

static bool open_mini(struct image *image, struct error *err)
{
	if (!image->stripped || elf_file_is_open(&image->mini))
		return true;
	if (!elf_symbols_open_mini(&image->files.of[ELF_BINARY], &image->mini, err))
		return false;
	add_to_pool(image, &image->mini);
	return true;
}

static bool build_table(struct image *image, struct elf_symbol_choice choice,
			struct symbol_table *table, struct error *err)
{
	const struct elf_file *binary = &image->files.of[ELF_BINARY];
	symbol_table_free(table);
	if (!open_mini(image, err) || !elf_symbols_add(&image->mini, choice, table, err) ||
	    !(elf_file_has_symtab(binary) ||
	      elf_symbols_add(&image->files.of[ELF_DEBUG], choice, table, err)) ||
	    !elf_symbols_add(binary, choice, table, err))
		return false;
	/* With some symbols missing, one without a size would name its neighbours' code. */
	if (image_has_changed(image))
		symbol_table_free(table);
	return symbol_table_sort(table, err);
}

static bool build_stubs(struct image *image, struct error *err)
{
	struct symbol_table indirect = { 0 };
	symbol_table_free(&image->stubs);
	bool ok = build_table(image, (struct elf_symbol_choice){ .only_indirect_functions = true },
			      &indirect, err) &&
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

static bool need_stubs(struct image *image, struct error *err)
{
	return image->has_stubs || (image->has_stubs = build_stubs(image, err));
}

static bool need_symbols(struct image *image, struct error *err)
{
	return image->has_symbols ||
	       (image->has_symbols =
			build_table(image, (struct elf_symbol_choice){ 0 }, &image->symbols, err));
}

static bool find_name(struct image *image, uint64_t address, const char **name, struct error *err)
{
	if (is_stub(image, address))
		return need_stubs(image, err) &&
		       symbol_table_find(&image->stubs, address, name, err);
	return need_symbols(image, err) && symbol_table_find(&image->symbols, address, name, err);
}

bool image_symbol_name(struct image *image, uint64_t address, const char **name, struct error *err)
{
	pthread_mutex_lock(&image->names_lock);
	bool ok = find_name(image, address, name, err);
	pthread_mutex_unlock(&image->names_lock);
	return ok;
}

static bool uses_dwarf(const struct image *image)
{
	return (image->options->inlines || image->options->lines) &&
	       (image->tried_dwarf ? image->dwarf != NULL
				   : elf_files_with_dwarf(&image->files) != NULL);
}

static bool find_edges(struct image *image, struct error *err)
{
	ARRAY(uint64_t) edges = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < image->stub_sections.count; i++) {
		struct address_range stubs = image->stub_sections.items[i];
		ok = ARRAY_PUSH(&edges, stubs.start + stubs.size);
	}
	for (size_t i = 0; ok && i < image->symbols.symbols.count; i++) {
		const struct symbol *symbol = &image->symbols.symbols.items[i];
		ok = ARRAY_PUSH(&edges, symbol->start) && ARRAY_PUSH(&edges, symbol->end);
	}
	ok = ok && (!edges.count || address_set_init(&image->edges, edges.items, edges.count));
	image->has_edges = ok && edges.count;
	free(edges.items);
	return ok || FAIL_MEMORY(err);
}

bool image_prepare_to_round(struct image *image, struct error *err)
{
	pthread_mutex_lock(&image->dwarf_lock);
	pthread_mutex_lock(&image->names_lock);
	bool ok = image->has_edges || uses_dwarf(image) || image->go ||
		  (need_symbols(image, err) && find_edges(image, err));
	pthread_mutex_unlock(&image->names_lock);
	pthread_mutex_unlock(&image->dwarf_lock);
	return ok;
}

uint64_t image_round_down(const struct image *image, uint64_t address)
{
	return image->has_edges && !is_stub(image, address)
		       ? address_set_round_down(&image->edges, address)
		       : address;
}

/* One call of image_symbolize_all(). Its two halves share nothing, so they can run side by side. */
struct lookup {
	struct image *image;
	const uint64_t *addresses;
	size_t count;
	unsigned jobs;
	bool uses_dwarf;
	const char **names;
	bool *is_shared; /* by symbols of other names */
	struct frame_span *spans;
	struct source_frames go_frames;
};

/* Go's own table tells as much as its DWARF, is far quicker to read, and is never stripped. */
static bool find_go_spans(struct lookup *lookup, struct error *err)
{
	struct image *image = lookup->image;
	const struct go_table *table = go_binary_table(image->go);
	for (size_t i = 0; table && i < lookup->count; i++) {
		size_t first = lookup->go_frames.count;
		if (!go_frames(table, lookup->addresses[i], image->options, &lookup->go_frames))
			return FAIL_MEMORY(err);
		lookup->spans[i] = (struct frame_span){ .frames = &lookup->go_frames,
							.first = first,
							.count = lookup->go_frames.count - first };
	}
	return !image->go || elf_file_check(&image->files.of[ELF_BINARY], err);
}

static bool wants_dwarf(const struct lookup *lookup, size_t index)
{
	return !lookup->spans[index].count && !is_stub(lookup->image, lookup->addresses[index]);
}

/*
 * Most conversions ask about a binary once, and about few of its symbols. One scan for those is
 * much quicker than sorting them all.
 */
static bool scan_for_names(struct lookup *lookup, struct error *err)
{
	struct image *image = lookup->image;
	struct address_set wanted;
	image->has_scanned = true;
	bool ok =
		(address_set_init(&wanted, lookup->addresses, lookup->count) || FAIL_MEMORY(err)) &&
		build_table(image, (struct elf_symbol_choice){ .only_at = &wanted },
			    &image->scanned, err);
	address_set_free(&wanted);
	return ok;
}

static bool find_names(struct lookup *lookup, struct error *err)
{
	struct image *image = lookup->image;
	bool scans = lookup->count > 1 && !image->has_symbols && !image->has_scanned;
	if (scans && !scan_for_names(lookup, err))
		return false;
	for (size_t i = 0; i < lookup->count; i++) {
		uint64_t address = lookup->addresses[i];
		/* Only the whole table shows where a symbol without a size ends. */
		bool was_scanned = scans && !is_stub(image, address) &&
				   !symbol_table_is_unsized_at(&image->scanned, address);
		if (!(was_scanned
			      ? symbol_table_find(&image->scanned, address, &lookup->names[i], err)
			      : find_name(image, address, &lookup->names[i], err)))
			return false;
		lookup->is_shared[i] =
			lookup->uses_dwarf && !is_stub(image, address) &&
			symbol_table_is_shared_at(was_scanned ? &image->scanned : &image->symbols,
						  address);
	}
	return true;
}

static bool needs_dwarf(const struct lookup *lookup)
{
	const struct image *image = lookup->image;
	if (!uses_dwarf(image))
		return false;
	for (size_t i = 0; i < lookup->count; i++)
		if (wants_dwarf(lookup, i))
			return true;
	return false;
}

/* Stubs have no DWARF, and seeking it for them would read the root of every unit. */
static bool find_spans(struct lookup *lookup, struct error *err)
{
	struct image *image = lookup->image;
	if (!image->tried_dwarf && !dwarf_open(&image->files, image->path, image->options,
					       lookup->jobs, &image->dwarf, err))
		return false;
	image->tried_dwarf = true;
	for (size_t i = 0; i < lookup->count; i++)
		lookup->spans[i].is_wanted = wants_dwarf(lookup, i);
	return !image->dwarf || dwarf_frames(image->dwarf, lookup->addresses, lookup->count,
					     lookup->jobs, lookup->spans, err);
}

static bool find_half(void *context, size_t half, struct error *err)
{
	struct lookup *lookup = context;
	if (half)
		return find_spans(lookup, err);
	pthread_mutex_lock(&lookup->image->names_lock);
	bool ok = find_names(lookup, err);
	pthread_mutex_unlock(&lookup->image->names_lock);
	return ok;
}

/*
 * The outermost frame takes the symbol's name, so that it is the same without inlined frames. But
 * it keeps its own where the symbol may be another function's.
 */
static bool drop_foreign_name(struct lookup *lookup, size_t index, struct error *err)
{
	struct frame_span span = lookup->spans[index];
	bool is_other = false;
	if (span.unit && lookup->names[index] &&
	    !dwarf_is_of_other_function(lookup->image->dwarf, span, lookup->names[index],
					lookup->is_shared[index], &is_other, err))
		return false;
	if (is_other)
		lookup->names[index] = NULL;
	return true;
}

static bool append_frames(const struct image *image, const char *symbol, struct frame_span span,
			  struct source_frames *frames)
{
	struct source_frame outermost = { 0 };
	if (span.count)
		outermost = span.frames->items[span.first + --span.count];
	if (symbol)
		outermost.function = symbol;
	if (!outermost.function)
		return true;
	for (size_t i = 0; image->options->inlines && i < span.count; i++)
		if (!ARRAY_PUSH(frames, span.frames->items[span.first + i]))
			return false;
	return ARRAY_PUSH(frames, outermost);
}

bool image_symbolize_all(struct image *image, const uint64_t *addresses, size_t count,
			 unsigned jobs, struct source_frames *frames, uint32_t *ends,
			 struct error *err)
{
	if (!count)
		return true;
	struct lookup lookup = {
		.image = image,
		.addresses = addresses,
		.count = count,
		.jobs = jobs,
		.names = calloc(count, sizeof *lookup.names),
		.is_shared = calloc(count, sizeof *lookup.is_shared),
		.spans = calloc(count, sizeof *lookup.spans),
	};
	pthread_mutex_lock(&image->dwarf_lock);
	bool ok = ((lookup.names && lookup.is_shared && lookup.spans) || FAIL_MEMORY(err)) &&
		  find_go_spans(&lookup, err);
	lookup.uses_dwarf = ok && needs_dwarf(&lookup);
	ok = ok && parallel_for(count < FEWEST_ADDRESSES_FOR_THREADS ? 1 : jobs,
				1 + lookup.uses_dwarf, find_half, &lookup, err);
	for (size_t i = 0; ok && i < count; i++) {
		ok = drop_foreign_name(&lookup, i, err) &&
		     (append_frames(image, lookup.names[i], lookup.spans[i], frames) ||
		      FAIL_MEMORY(err));
		ends[i] = (uint32_t)frames->count;
	}
	pthread_mutex_unlock(&image->dwarf_lock);
	free(lookup.names);
	free(lookup.is_shared);
	free(lookup.spans);
	free(lookup.go_frames.items);
	return ok;
}

bool image_symbolize(struct image *image, uint64_t address, struct source_frames *frames,
		     struct error *err)
{
	if (!image_symbolize_all(image, &address, 1, 1, frames, &(uint32_t){ 0 }, err))
		return false;
	if (image_has_changed(image))
		image_warn_of_change(image, image->path);
	return true;
}

static bool need_cfi(struct image *image, struct error *err)
{
	if (!image->cfi)
		image->cfi = cfi_new(&image->files.of[ELF_BINARY], &image->files.of[ELF_DEBUG],
				     image->go, err);
	return image->cfi;
}

bool image_function_address(struct image *image, uint64_t address, uint64_t *start, uint64_t *end,
			    struct error *err)
{
	pthread_mutex_lock(&image->rules_lock);
	bool ok = need_cfi(image, err) && cfi_function_range(image->cfi, address, start, end, err);
	pthread_mutex_unlock(&image->rules_lock);
	return ok;
}

bool image_function_range(struct image *image, uint64_t address, uint64_t *start, uint64_t *end,
			  struct error *err)
{
	const struct go_table *table = go_binary_table(image->go);
	struct go_function go;
	pthread_mutex_lock(&image->names_lock);
	bool ok = find_name(image, address, &(const char *){ NULL }, err);
	const struct symbol_table *names =
		is_stub(image, address) ? &image->stubs : &image->symbols;
	const struct symbol *symbol = ok ? symbol_table_at(names, address) : NULL;
	struct symbol found = symbol ? *symbol : (struct symbol){ 0 };
	pthread_mutex_unlock(&image->names_lock);
	if (!symbol && table && go_function_at(table, address, &go))
		found = (struct symbol){ go.entry, go.entry + go.size };
	*start = found.start;
	*end = found.end;
	return ok && (found.end || image_function_address(image, address, start, end, err));
}

bool image_unwind_rule(struct image *image, uint64_t address, const struct unwind_rule **rule,
		       struct error *err)
{
	pthread_mutex_lock(&image->rules_lock);
	bool ok = need_cfi(image, err) && cfi_find(image->cfi, address, rule, err);
	if (ok && !image->warned_of_rules && cfi_has_unreadable_table(image->cfi) &&
	    !image_has_changed(image)) {
		notify(image->options->notifier, NOTICE_WARNING,
		       "stacks through %s may be cut: its .debug_frame is damaged\n"
		       "install or build it again",
		       image->path);
		image->warned_of_rules = true;
	}
	pthread_mutex_unlock(&image->rules_lock);
	return ok;
}
