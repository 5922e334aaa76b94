/* zip_member: a library that is stored uncompressed in a zip, and mapped from there, as in an APK.
 */
#pragma once

#include "base/notice.h"
#include "symbols/elf/elf_file.h"

/*
 * Copies the member that holds `offset`, and sets `file->zip`. Takes `fd`. `file` stays closed
 * unless that is a zip, the member is an ELF file, and nothing changes meanwhile.
 */
MUST_CHECK bool zip_member_open(struct elf_file *file, int fd, uint64_t offset,
				const struct notifier *notifier, struct error *err);
