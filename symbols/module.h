/*
 * module: a piece of code that a recording mapped, and what its offsets mean.
 *
 * Nothing is loaded until an offset is asked about. A missing or unusable file is no failure: the
 * offset just has no name, and module_problem() says why. Calls fail only when the system does.
 * Any number of threads may use a module at once, also while one more adds mappings to its set.
 */
#pragma once

#include "base/array.h"
#include "base/file.h"
#include "base/notice.h"
#include "format/recording.h"

struct module;
struct unwind_rule;

enum module_kind {
	MODULE_ELF,    /* the vdso too; an offset is one in the file */
	MODULE_KERNEL, /* the kernel, one of its modules, or code that a KSYMBOL record announced */
	MODULE_JIT,    /* the anonymous code of one process */
};

/* Never changes. */
struct module_info {
	enum module_kind kind;
	uint32_t index;	  /* dense in its set, and in order of first mapping until a sweep */
	const char *path; /* as recorded */
	const char *name; /* what perf calls the dso: "libc.so.6", "[kernel.kallsyms]", "[vdso]" */
};

const struct module_info *module_info(const struct module *module);

/* What finds the module's stored names. */
const struct module_key *module_key(const struct module *module);

enum kernel_part {
	KERNEL_PROPER,
	KERNEL_LOADABLE,
	KERNEL_ANNOUNCED, /* by a KSYMBOL record */
};

/* Only for a MODULE_KERNEL. */
enum kernel_part module_kernel_part(const struct module *module);

/* As recorded, or that of the file once it is loaded. */
struct build_id module_build_id(struct module *module);

/*
 * JIT code is replaced over time, so for MODULE_JIT an offset alone does not say which function
 * ran. This turns an offset and a time into the offset to use for the calls below; the same code
 * at the same address always gives the same one. Other modules leave the offset as it is.
 * `is_lasting` is set only if every other time gives the same result.
 */
MUST_CHECK bool module_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
			   struct error *err);

/* What an offset from module_pin() stands for. Both times are 0 where they don't matter. */
struct code_moment {
	uint64_t offset;
	uint64_t since, time; /* from when that code was there, and when it was seen */
};

struct code_moment module_unpin(struct module *module, uint64_t offset);

/*
 * For a caller that shows only names: may move `offset` to another that has the same frames, so
 * that a function's many offsets become a few.
 */
MUST_CHECK bool module_round_down(struct module *module, uint64_t *offset, struct error *err);

/*
 * Zeroed is empty; release it with free(frames.items). The text lives as long as the recording,
 * the image cache and the module's set all do, or until module_set_release_idle() returns true.
 */
struct source_frames {
	ARRAY(struct source_frame);
};

/*
 * Appends the frames at an offset, innermost first: all but the last are inlined. Appends nothing
 * if the offset has no name. The caller takes 1 off a return address.
 */
MUST_CHECK bool module_symbolize(struct module *module, uint64_t offset,
				 struct source_frames *frames, struct error *err);

/*
 * The same for `count` offsets in any order, on up to `jobs` threads. `ends[i]` is what
 * `frames->count` was after the frames of `offsets[i]`.
 */
MUST_CHECK bool module_symbolize_all(struct module *module, const uint64_t *offsets, size_t count,
				     unsigned jobs, struct source_frames *frames, uint32_t *ends,
				     struct error *err);

/*
 * The ELF address at which the offset's function starts, or 0 if that is unknown. It comes from
 * the unwind tables, so a stripped file has it too.
 */
MUST_CHECK bool module_function_address(struct module *module, uint64_t offset, uint64_t *address,
					struct error *err);

/* The same as an offset. It is `offset` itself where that is unknown. */
MUST_CHECK bool module_function_start(struct module *module, uint64_t offset, uint64_t *start,
				      struct error *err);

/* Whether frames without a name are to be told apart by their function's address. */
bool module_splits_unnamed(const struct module *module);

/*
 * For the recorder. After this, a MODULE_JIT answers from its perf map and jitdumps as they are
 * now, and its problem is only that of the offsets named since. A file that is gone keeps what was
 * read. Cheap if nothing has changed; does nothing for other modules.
 */
MUST_CHECK bool module_refresh(struct module *module, struct error *err);

/*
 * The name in a file's symbol table, or NULL. Unwinding uses this: it reads no debug information,
 * and never waits for a thread that does.
 */
MUST_CHECK bool module_symbol_name(struct module *module, uint64_t offset, const char **name,
				   struct error *err);

/* The rule for unwinding from an offset, or NULL. Cached; it lives as long as the text does. */
MUST_CHECK bool module_unwind_rule(struct module *module, uint64_t offset,
				   const struct unwind_rule **rule, struct error *err);

/* The same for a MODULE_JIT, whose rules depend on the time. `is_lasting` is as in module_pin(). */
MUST_CHECK bool module_generated_rule(struct module *module, uint64_t address, uint64_t time,
				      const struct unwind_rule **rule, bool *is_lasting,
				      struct error *err);

/* Copies `size` bytes of code. `was_read` is false if the file is missing, or has no such bytes. */
MUST_CHECK bool module_read_code(struct module *module, uint64_t offset, size_t size, uint8_t *code,
				 bool *was_read, struct error *err);

/* The name of a problem with names that come from a file which may not be the recorded one. */
#define PROBLEM_UNVERIFIED "unverified"
/* And of one with a file that was found, but is known not to be. */
#define PROBLEM_MISMATCHED "mismatched"
/* And with the right file, which lacks symbols. */
#define PROBLEM_STRIPPED "stripped"

/* Why names are missing or doubtful, for the offsets named so far, whatever their order. */
struct notice module_problem(struct module *module);

/* Whether some of those offsets needed debug information that could not be read. */
bool module_may_lack_inlines(struct module *module);

/* Takes the files of a pack. Each has either an `fd`, borrowed, or -1 and `contents`. */
struct file_sink {
	bool (*add)(void *context, const char *name, int fd, struct bytes contents,
		    struct error *err);
	void *context;
};

/* Offers all that names and unwinds this module, under the names that a pack is searched for. */
MUST_CHECK bool module_export(struct module *module, const struct file_sink *sink,
			      struct error *err);
