/*
 * image: one ELF binary with its debug files, and what its addresses mean.
 *
 * Images belong to the image cache, which shares them between recordings. Any thread may use one.
 * Each table is built when it is first needed.
 */
#pragma once

#include "base/array.h"
#include "symbols/module_set.h"

struct elf_files;
struct file_pool;
struct image;

/* Takes the files, and puts them in `pool`. `path` is for messages; `options` is borrowed. */
struct image *image_new(struct elf_files *files, struct file_pool *pool, const char *path,
			const struct symbol_options *options, struct error *err);
void image_free(struct image *image); /* accepts NULL */

const struct elf_files *image_files(const struct image *image);
const struct build_id *image_build_id(const struct image *image);
bool image_is_stripped(const struct image *image);
bool image_is_debug_only(const struct image *image);

/*
 * Whether a read has found one of its files changed or gone. What it gave before stays valid, and
 * it never gives anything from the new contents, but from then on names and rules may be missing.
 */
bool image_has_changed(const struct image *image);

/* Tells the user so, once. */
void image_warn_of_change(struct image *image, const char *path);

/* Whether the answers so far may lack inlined frames that the debug information describes. */
bool image_may_lack_inlines(struct image *image);

/* Turns an offset in the mapped file into an ELF address. False if no segment holds it. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *address);

/*
 * A debug file has lost the binary's offsets. This gives the ELF address at which a mapping starts,
 * if its length shows it to be the whole of such a file's only code segment.
 */
bool image_address_of_mapping(const struct image *image, uint64_t length, uint64_t *address);

/* The address of the symbol called `name`. Searches linearly. */
bool image_symbol_address(struct image *image, const char *name, uint64_t *address);

/*
 * As module_symbolize_all(), for ELF addresses. In a relocatable file, such as a kernel module, an
 * address is an offset in .text. The caller checks image_has_changed() afterwards.
 */
MUST_CHECK bool image_symbolize_all(struct image *image, const uint64_t *addresses, size_t count,
				    unsigned jobs, struct source_frames *frames, uint32_t *ends,
				    struct error *err);

/* The same for one address. It warns by itself if a file has changed. */
MUST_CHECK bool image_symbolize(struct image *image, uint64_t address, struct source_frames *frames,
				struct error *err);

/*
 * The nearest start or end of a symbol at or below `address`, which has the same frames. Gives
 * `address` itself until the image is prepared, and wherever debug information decides the frames.
 */
uint64_t image_round_down(const struct image *image, uint64_t address);
MUST_CHECK bool image_prepare_to_round(struct image *image, struct error *err);

MUST_CHECK bool image_unwind_rule(struct image *image, uint64_t address,
				  const struct unwind_rule **rule, struct error *err);

/* As module_function_address(), for an ELF address, and with the function's end. */
MUST_CHECK bool image_function_address(struct image *image, uint64_t address, uint64_t *start,
				       uint64_t *end, struct error *err);

/* The same from the symbols, or from Go's table, where those have it. */
MUST_CHECK bool image_function_range(struct image *image, uint64_t address, uint64_t *start,
				     uint64_t *end, struct error *err);

/* In nanoseconds since the epoch; 0 when unknown. */
struct mapping_time {
	uint64_t earliest;
	bool is_exact;
};

/* What is known about the file that is wanted. */
struct image_request {
	const char *path;	  /* as recorded; with the build id, it names the file in a pack */
	struct build_id build_id; /* a file with another is never used */
	const char *given_path;	  /* look only here, as for --vmlinux, unless there is a pack */

	/* From a mapping; zero where unknown. */
	int32_t pid;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint64_t file_offset, length;
	struct mapping_time first_mapped;
	bool has_id_from_header; /* which perf reads from the path when the recording ends */
	bool path_is_reused;	 /* by another file, so the header's build id may be that one's */
};

/*
 * Searches for the file and its debug files. `image` is NULL if there is none to use, and
 * `problem`, whose text is static, then says why. It also tells of a file that is unverified.
 */
MUST_CHECK bool image_find(struct module_set *set, const struct image_request *request,
			   struct image **image, struct notice *problem, struct error *err);

/* Offers what image_find() needs to give the same result from a pack. */
MUST_CHECK bool image_export(struct module_set *set, const struct image_request *request,
			     const struct file_sink *sink, struct error *err);

/* As module_symbol_name(). */
MUST_CHECK bool image_symbol_name(struct image *image, uint64_t address, const char **name,
				  struct error *err);
