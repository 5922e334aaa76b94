/* verdict: whether a file is the one that was recorded, and what to tell the user if not. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

/* From the least informative to the most. A search reports the highest that it met. */
enum verdict {
	VERDICT_MISSING,
	VERDICT_NO_FILE,
	VERDICT_OTHER_VDSO,
	VERDICT_NOT_PACKED,
	VERDICT_NOT_REGULAR,
	VERDICT_UNREADABLE,
	VERDICT_NOT_ELF,
	VERDICT_DELETED,
	VERDICT_OTHER_ARCHITECTURE,
	VERDICT_OTHER_LAYOUT,
	VERDICT_REPLACED,
	VERDICT_OTHER_BUILD_ID,
	VERDICT_TRUNCATED,
	VERDICT_UNVERIFIED, /* from here on, the file is used */
	VERDICT_CHANGED_MEANWHILE,
	VERDICT_SAME,
};

struct notice verdict_problem(enum verdict verdict);

/* One stable word, for packs. An unknown word is VERDICT_NOT_PACKED. */
const char *verdict_word(enum verdict verdict);
enum verdict verdict_from_word(const char *word);

enum verdict verdict_on(const struct module_set *set, const struct image_request *request,
			const struct elf_file *file);

/* For a file that a running process has mapped, with the request's inode if that has one. */
enum verdict verdict_on_running(const struct module_set *set, const struct image_request *request,
				const struct elf_file *file);

/* Whether the file may have been written between its first mapping and the recording's end. */
bool was_written_meanwhile(const struct module_set *set, const struct image_request *request,
			   const struct stat *status);

/* Whether the file has the inode that was mapped, and has not changed since. */
bool is_mapped_file(const struct module_set *set, const struct image_request *request,
		    const struct elf_file *file);
