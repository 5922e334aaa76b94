#include "symbols/elf/dwarf.h"

#if HAVE_LIBDW

#include "base/key_sort.h"
#include "base/parallel.h"
#include "base/scoped.h"
#include "symbols/elf/dwarf_reader.h"
#include "symbols/elf/dwo_bundle.h"
#include "symbols/elf/folding.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
	MOST_READERS = 16,
	FEWEST_ADDRESSES_PER_READER = 32,
};

struct dwarf {
	const struct symbol_options *options;
	const char *path;
	const struct elf_files *files;
	const struct elf_file *file;
	struct dwarf_store *alt_store;
	struct split_sources split_sources;
	struct dwarf_units units;
	struct dwarf_reader *readers[MOST_READERS]; /* made when first needed */
	enum folding folding;
	bool has_warned;
};

static void warn(const struct symbol_options *options, const char *path, const char *cause,
		 const char *remedy)
{
	notify(options->notifier, NOTICE_WARNING, "inlined frames of %s may be missing: %s\n%s",
	       path, cause, remedy);
}

static void warn_once(struct dwarf *dwarf, const char *cause, const char *remedy)
{
	if (!dwarf->has_warned)
		warn(dwarf->options, dwarf->path, cause, remedy);
	dwarf->has_warned = true;
}

bool dwarf_is_incomplete(const struct dwarf *dwarf)
{
	return dwarf->has_warned;
}

static void warn_of_split_units(struct dwarf *dwarf)
{
	bool lacks_unit = false, has_met_size_limit = false;
	for (size_t i = 0; i < MOST_READERS; i++) {
		if (!dwarf->readers[i])
			continue;
		lacks_unit |= dwarf->readers[i]->split_units.lacks_unit;
		has_met_size_limit |= dwarf->readers[i]->split_units.has_met_size_limit;
	}
	if (!lacks_unit)
		return;
	if (has_met_size_limit)
		warn_once(dwarf, "a .dwo file that it refers to is over the limit on file sizes",
			  "raise 'ulimit -f'");
	else if (dwarf->split_sources.package)
		warn_once(dwarf, "its .dwp file is damaged, incomplete or from another build",
			  "make it again from the .dwo files of this build");
	else if (dwarf->files->packed)
		warn_once(dwarf, "the pack lacks a .dwo file that it refers to",
			  "pack again with its .dwo files or its .dwp file beside it");
	else
		warn_once(dwarf, "a .dwo file that it refers to is missing or from another build",
			  "put its .dwo files or its .dwp file beside it");
}

/* The order is fixed, so that the one warning does not depend on the threads. */
static void warn_of_findings(struct dwarf *dwarf)
{
	const struct elf_file *alt = &dwarf->files->of[ELF_ALT];
	if (dwarf->has_warned || elf_file_has_changed(dwarf->file) || elf_file_has_changed(alt) ||
	    elf_file_has_changed(&dwarf->files->of[ELF_PACKAGE]))
		return; /* image_warn_of_change() covers that */
	if (!elf_file_is_open(alt) && elf_file_section(dwarf->file, ".gnu_debugaltlink").index)
		warn_once(dwarf, "the dwz file that it refers to was not found",
			  "install the package that holds it, or try --debuginfod");
	if (elf_file_section(dwarf->file, ".debug_sup").index)
		warn_once(dwarf, "pconv does not read the file that .debug_sup refers to",
			  "run dwz without --dwarf-5");
	warn_of_split_units(dwarf);
	if (dwarf_store_is_damaged(dwarf->units.store) ||
	    (dwarf->alt_store && dwarf_store_is_damaged(dwarf->alt_store)))
		warn_once(dwarf, "its debug information is damaged", "install or build it again");
}

static uint64_t lowest_code_address(const struct elf_file *file)
{
	uint64_t lowest = UINT64_MAX;
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_flags & SHF_EXECINSTR)
			lowest = MIN(lowest, section.header.sh_addr);
	return lowest;
}

static bool open_stores(struct dwarf *dwarf, unsigned jobs, struct error *err)
{
	struct dwarf_store_options options = { .lines = dwarf->options->lines, .jobs = jobs };
	const struct elf_file *alt = &dwarf->files->of[ELF_ALT];
	const struct elf_file *package = &dwarf->files->of[ELF_PACKAGE];
	dwarf->units.store = dwarf_store_new(dwarf->file, options, err);
	options.one_slice = true;
	return dwarf->units.store &&
	       (!elf_file_is_open(alt) ||
		(dwarf->alt_store = dwarf_store_new(alt, options, err))) &&
	       (!elf_file_is_open(package) ||
		(dwarf->split_sources.package = dwarf_package_new(package, err)));
}

bool dwarf_open(const struct elf_files *files, const char *path,
		const struct symbol_options *options, unsigned jobs, struct dwarf **dwarf,
		struct error *err)
{
	const struct elf_file *file = elf_files_with_dwarf(files);
	*dwarf = NULL;
	if (!file)
		return true;
	if (file->header.e_type == ET_REL) {
		warn(options, path, "pconv does not read the DWARF of relocatable files",
		     "--no-inline leaves out all inlined frames");
		return true;
	}
	struct dwarf *self = malloc(sizeof *self);
	if (!self)
		return FAIL_MEMORY(err);
	*self = (struct dwarf){
		.options = options,
		.path = path,
		.files = files,
		.file = file,
		.folding = MAX(folding_of(file), folding_of(&files->of[ELF_BINARY])),
		.split_sources = { .bundle = &files->of[ELF_DWO_BUNDLE],
				   .binary = files->packed ? NULL : path,
				   .symfs = options->symfs },
		.units.lowest_code = lowest_code_address(file),
	};
	if (!open_stores(self, jobs, err)) {
		dwarf_free(self);
		return false;
	}
	*dwarf = self;
	return true;
}

void dwarf_free(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < MOST_READERS; i++) {
		if (dwarf->readers[i])
			dwarf_reader_free(dwarf->readers[i]);
		free(dwarf->readers[i]);
	}
	dwarf_units_free(&dwarf->units);
	dwarf_store_free(dwarf->units.store);
	dwarf_store_free(dwarf->alt_store);
	dwarf_package_free(dwarf->split_sources.package);
	free(dwarf);
}

static struct dwarf_reader *reader_at(struct dwarf *dwarf, size_t number)
{
	struct dwarf_reader **reader = &dwarf->readers[number];
	if (!*reader && (*reader = malloc(sizeof **reader)))
		**reader = (struct dwarf_reader){
			.lines = dwarf->options->lines,
			.may_be_folded = dwarf->folding != FOLDS_NOTHING,
			.index = { &dwarf->units, dwarf->alt_store },
			.split_units = { dwarf->units.store, &dwarf->split_sources },
		};
	return *reader;
}

/* One call of dwarf_frames(). Reading a unit is most of the work, so threads take whole units. */
struct batch {
	struct dwarf *dwarf;
	const uint64_t *addresses;
	struct frame_span *spans;
	ARRAY(struct numbered_key) by_unit; /* a unit's offset, and an index in `addresses` */
	ARRAY(size_t) unit_starts;	    /* indexes in `by_unit`, and then its count */
	atomic_size_t next_unit;
};

static bool sort_by_unit(struct batch *batch, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t unit;
		if (!batch->spans[i].is_wanted)
			continue;
		if (!dwarf_units_find(&batch->dwarf->units, batch->addresses[i], &unit) ||
		    (unit != NO_UNIT &&
		     !ARRAY_PUSH(&batch->by_unit, (struct numbered_key){ unit, (uint32_t)i })))
			return false;
	}
	const struct numbered_key *keys = batch->by_unit.items;
	if (!key_sort(batch->by_unit.items, batch->by_unit.count))
		return false;
	for (size_t i = 0; i < batch->by_unit.count; i++)
		if ((!i || keys[i].key != keys[i - 1].key) && !ARRAY_PUSH(&batch->unit_starts, i))
			return false;
	return ARRAY_PUSH(&batch->unit_starts, batch->by_unit.count);
}

static bool read_units(void *context, size_t reader_number, struct error *err)
{
	struct batch *batch = context;
	struct dwarf_reader *reader = reader_at(batch->dwarf, reader_number);
	if (!reader)
		return FAIL_MEMORY(err);
	reader->frames.count = 0;
	const size_t *starts = batch->unit_starts.items;
	for (size_t unit; (unit = batch->next_unit++) + 1 < batch->unit_starts.count;) {
		for (size_t i = starts[unit]; i < starts[unit + 1]; i++) {
			struct numbered_key wanted = batch->by_unit.items[i];
			size_t first = reader->frames.count;
			if (!dwarf_reader_add_frames(reader, wanted.key,
						     batch->addresses[wanted.number]))
				return FAIL_MEMORY(err);
			batch->spans[wanted.number] =
				(struct frame_span){ true,	     &reader->frames,
						     first,	     reader->frames.count - first,
						     &reader->index, reader->last_unit };
		}
	}
	return true;
}

bool dwarf_frames(struct dwarf *dwarf, const uint64_t *addresses, size_t count, unsigned jobs,
		  struct frame_span *spans, struct error *err)
{
	struct batch batch = { .dwarf = dwarf, .addresses = addresses, .spans = spans };
	bool ok = sort_by_unit(&batch, count) || FAIL_MEMORY(err);
	size_t readers = MIN(MIN(jobs, MOST_READERS), count / FEWEST_ADDRESSES_PER_READER);
	readers = MAX(MIN(readers, batch.unit_starts.count - 1), 1);
	ok = ok && parallel_for((unsigned)readers, readers, read_units, &batch, err) &&
	     elf_files_check(dwarf->files, err);
	free(batch.by_unit.items);
	free(batch.unit_starts.items);
	if (ok)
		warn_of_findings(dwarf);
	return ok;
}

bool dwarf_is_of_other_function(struct dwarf *dwarf, struct frame_span span, const char *symbol,
				bool is_shared, bool *is_other, struct error *err)
{
	const char *function =
		span.count ? span.frames->items[span.first + span.count - 1].function : NULL;
	enum symbol_kinship kinship =
		function ? folding_judge(dwarf->folding, symbol, is_shared, function)
			 : SAME_FUNCTION;
	*is_other = kinship == OTHER_FUNCTION;
	return kinship != OTHER_IF_DEFINED ||
	       dwarf_index_defines(span.index, span.unit, symbol, is_other) || FAIL_MEMORY(err);
}

static bool bundle_units(struct dwarf *dwarf, struct dwo_bundle_writer *writer, struct error *err)
{
	struct dwarf_reader *reader = reader_at(dwarf, 0);
	struct root_walk walk = { 0 };
	bool ok = reader || FAIL_MEMORY(err);
	for (Dwarf_Die root;
	     ok && root_walk_next(&walk, dwarf->units.store, &(struct map){ 0 }, &root);) {
		SCOPED(fd) int fd = -1;
		uint64_t id;
		ok = (split_units_copy_file(&reader->split_units, &root, &id, &fd) ||
		      FAIL_MEMORY(err)) &&
		     (fd < 0 || dwo_bundle_add(writer, id, fd, err));
	}
	root_walk_end(&walk);
	if (ok)
		warn_of_split_units(dwarf);
	return ok;
}

bool dwarf_bundle_dwo_files(struct elf_files *files, const char *path,
			    const struct symbol_options *options, struct error *err)
{
	if (!elf_files_may_have_split_dwarf(files) ||
	    elf_files_with_dwarf(files)->header.e_type == ET_REL)
		return true;
	struct symbol_options without_lines = *options;
	without_lines.lines = false;
	struct dwarf *dwarf;
	SCOPED(dwo_bundle_writer) struct dwo_bundle_writer writer = { .fd = -1 };
	bool ok = dwarf_open(files, path, &without_lines, 1, &dwarf, err) &&
		  (!dwarf || bundle_units(dwarf, &writer, err));
	dwarf_free(dwarf);
	return ok && elf_files_check(files, err) &&
	       dwo_bundle_finish(&writer, &files->of[ELF_DWO_BUNDLE], err);
}

#else

bool dwarf_open(const struct elf_files *files, const char *path,
		const struct symbol_options *options, unsigned jobs, struct dwarf **dwarf,
		struct error *err)
{
	(void)jobs, (void)err;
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

bool dwarf_is_incomplete(const struct dwarf *dwarf)
{
	(void)dwarf;
	return false;
}

bool dwarf_frames(struct dwarf *dwarf, const uint64_t *addresses, size_t count, unsigned jobs,
		  struct frame_span *spans, struct error *err)
{
	(void)dwarf, (void)addresses, (void)count, (void)jobs, (void)spans, (void)err;
	return true;
}

bool dwarf_is_of_other_function(struct dwarf *dwarf, struct frame_span span, const char *symbol,
				bool is_shared, bool *is_other, struct error *err)
{
	(void)dwarf, (void)span, (void)symbol, (void)is_shared, (void)err;
	*is_other = false;
	return true;
}

bool dwarf_bundle_dwo_files(struct elf_files *files, const char *path,
			    const struct symbol_options *options, struct error *err)
{
	(void)err;
	if (elf_files_may_have_split_dwarf(files) && !elf_file_is_open(&files->of[ELF_PACKAGE]))
		notify(options->notifier, NOTICE_NOTE,
		       "any .dwo files of %s are left out, as this pconv was built without libdw",
		       path);
	return true;
}

#endif
