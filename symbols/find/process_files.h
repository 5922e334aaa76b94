/*
 * process_files: the files that a running process has mapped, also after they were deleted.
 *
 * A process that has ended or may not be looked at is no failure: it just has no mappings.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "symbols/elf/elf_file.h"

#define DELETED_SUFFIX " (deleted)"

/* Zeroed is empty. In the order of their addresses. */
struct process_maps {
	ARRAY(struct rec_mmap);
	pid_t entry; /* in /proc */
	struct buffer text;
};

MUST_CHECK bool process_maps_read(struct process_maps *maps, int32_t pid, struct error *err);
void drop_process_maps(struct process_maps *maps);

/* NULL if nothing is mapped there. */
const struct rec_mmap *process_maps_find(const struct process_maps *maps, uint64_t address);

/* Opens the very file that `map` maps. `fd` is -1 if this user has no way to it. */
MUST_CHECK bool process_open_mapped(const struct process_maps *maps, const struct rec_mmap *map,
				    int *fd, struct error *err);

/*
 * Rebuilds it from the process's memory, with its code, unwind rules and exported symbols. `file`
 * stays closed if that can't be read, or is no ELF file.
 */
MUST_CHECK bool process_copy_mapped(const struct process_maps *maps, const struct rec_mmap *map,
				    struct elf_file *file, struct error *err);

/* False unless all of it could be read. */
bool process_read_memory(int32_t pid, uint64_t address, void *data, size_t size);

/* False only if the process is known to have no deleted file at the start of this range. */
bool process_may_map_deleted(int32_t pid, uint64_t start, uint64_t end);
