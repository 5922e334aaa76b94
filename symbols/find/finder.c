#include "symbols/find/finder.h"

#include "base/scoped.h"
#include "symbols/backend.h"
#include "symbols/elf/dwarf.h"
#include "symbols/elf/image_cache.h"

void drop_elf_files(struct elf_files *files)
{
	for (size_t role = 0; role < ELF_ROLES; role++)
		elf_file_close(&files->of[role]);
}

bool elf_files_check(const struct elf_files *files, struct error *err)
{
	for (size_t role = 0; role < ELF_ROLES; role++)
		if (!elf_file_check(&files->of[role], err))
			return false;
	return true;
}

bool elf_files_have_same_sizes(const struct elf_files *a, const struct elf_files *b)
{
	for (size_t role = 0; role < ELF_ROLES; role++)
		if (a->of[role].status.st_size != b->of[role].status.st_size)
			return false;
	return a->of[ELF_BINARY].zip.start == b->of[ELF_BINARY].zip.start;
}

const struct elf_file *elf_files_with_dwarf(const struct elf_files *files)
{
	if (elf_file_has_dwarf(&files->of[ELF_BINARY]))
		return &files->of[ELF_BINARY];
	return elf_file_has_dwarf(&files->of[ELF_DEBUG]) ? &files->of[ELF_DEBUG] : NULL;
}

/* Skeleton units keep their addresses in that section. */
bool elf_files_may_have_split_dwarf(const struct elf_files *files)
{
	const struct elf_file *file = elf_files_with_dwarf(files);
	return file && elf_file_section(file, ".debug_addr").index;
}

static bool find_files(const struct module_set *set, const struct image_request *request,
		       bool with_dwarf, struct elf_files *files, struct error *err)
{
	if (set->pack)
		return find_packed_files(set, request, files, err);
	return find_binary(set, request, files, err) && find_debug_file(set, request, files, err) &&
	       (!with_dwarf || (find_alt_file(set, request, files, err) &&
				find_package_file(set, request, files, err))) &&
	       elf_files_check(files, err);
}

bool image_find(struct module_set *set, const struct image_request *request, struct image **image,
		struct notice *problem, struct error *err)
{
	SCOPED(elf_files) struct elf_files files = { 0 };
	*image = NULL;
	if (!find_files(set, request, set->options->inlines || set->options->lines, &files, err))
		return false;
	*problem = verdict_problem(files.verdict);
	if (!elf_file_is_open(&files.of[ELF_BINARY]))
		return true;
	*image = image_cache_share(set->images, &files, request->path, err);
	return *image;
}

bool image_export(struct module_set *set, const struct image_request *request,
		  const struct file_sink *sink, struct error *err)
{
	SCOPED(elf_files) struct elf_files files = { 0 };
	return find_files(set, request, true, &files, err) &&
	       (files.packed || dwarf_bundle_dwo_files(&files, request->path, set->options, err)) &&
	       pack_files(set, request, &files, sink, err);
}
