/* finder: where a binary and its debug files are. docs/symbols.md lists the places in order. */
#pragma once

#include "symbols/find/verdict.h"

enum elf_role {
	ELF_BINARY,
	ELF_DEBUG,	/* has the symbols or the DWARF that the binary lacks */
	ELF_ALT,	/* has the DWARF that dwz moved out of either */
	ELF_PACKAGE,	/* a .dwp file, which has the DWARF that -gsplit-dwarf left out */
	ELF_DWO_BUNDLE, /* only in a pack: the .dwo files that have the rest of that */
	ELF_ROLES,
};

/* Zeroed is empty. */
struct elf_files {
	struct elf_file of[ELF_ROLES];
	enum verdict verdict; /* on the binary, which is closed unless it may be used */
	bool packed;
};

void drop_elf_files(struct elf_files *files);

/* As elf_file_check(), for each. */
MUST_CHECK bool elf_files_check(const struct elf_files *files, struct error *err);

/* Whether the same roles are filled, by files of the same sizes and places in a zip. */
bool elf_files_have_same_sizes(const struct elf_files *a, const struct elf_files *b);

/* The binary if it has DWARF, else the debug file if that has, else NULL. */
const struct elf_file *elf_files_with_dwarf(const struct elf_files *files);

/* False if a look at the sections shows that no DWARF is in .dwo or .dwp files. */
bool elf_files_may_have_split_dwarf(const struct elf_files *files);

/* On disk. The caller drops `files`, also after a failure. */
MUST_CHECK bool find_binary(const struct module_set *set, const struct image_request *request,
			    struct elf_files *files, struct error *err);
MUST_CHECK bool find_debug_file(const struct module_set *set, const struct image_request *request,
				struct elf_files *files, struct error *err);
MUST_CHECK bool find_alt_file(const struct module_set *set, const struct image_request *request,
			      struct elf_files *files, struct error *err);
MUST_CHECK bool find_package_file(const struct module_set *set, const struct image_request *request,
				  struct elf_files *files, struct error *err);

/* In the set's pack, with the verdict that the search on disk gave. */
MUST_CHECK bool find_packed_files(const struct module_set *set, const struct image_request *request,
				  struct elf_files *files, struct error *err);
MUST_CHECK bool pack_files(struct module_set *set, const struct image_request *request,
			   const struct elf_files *files, const struct file_sink *sink,
			   struct error *err);
