/*
 * module: a piece of code that a recording mapped, and what its offsets mean.
 *
 * Nothing is loaded until an offset is asked about. A missing or unusable file is no failure: the
 * offset just has no name, and module_problem() says why. Calls fail only when the system does.
 * Different modules may be used by different threads at once, one module by one at a time.
 */
#pragma once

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

struct module_info {
	enum module_kind kind;
	uint32_t index;	  /* dense, in order of first mapping within its set */
	const char *path; /* as recorded */
	const char *name; /* what perf calls the dso: "libc.so.6", "[kernel.kallsyms]", "[vdso]" */
	struct build_id build_id; /* as recorded, or that of the file once it is loaded */
};

const struct module_info *module_info(const struct module *module);

/*
 * JIT code is replaced over time, so for MODULE_JIT an offset alone does not say which function
 * ran. This turns an offset and a time into the offset to use for the calls below, and gives the
 * last time for which that holds. Other modules leave the offset as it is, for ever.
 */
MUST_CHECK bool module_pin(struct module *module, uint64_t *offset, uint64_t time,
			   uint64_t *valid_until, struct error *err);

/* Text lives as long as the image cache and the module's set both do. It may hold any bytes. */
struct source_frame {
	const char *function; /* demangled, without its parameter list */
	const char *file;     /* NULL when unknown */
	uint32_t line;	      /* 0 when unknown */
};

/*
 * The frames at an offset, innermost first: all but the last are inlined. None if it has no name.
 * The array is valid until the next call on the module. The caller takes 1 off a return address.
 */
MUST_CHECK bool module_symbolize(struct module *module, uint64_t offset,
				 const struct source_frame **frames, size_t *count,
				 struct error *err);

/* The rule for unwinding from an offset, or NULL. Cached; it lives as long as the module. */
MUST_CHECK bool module_unwind_rule(struct module *module, uint64_t offset,
				   const struct unwind_rule **rule, struct error *err);

/* The name of a problem with names that come from a file which may not be the recorded one. */
#define PROBLEM_UNVERIFIED "unverified"

/* Why names are missing or doubtful. Meaningful after module_symbolize(). */
struct notice module_problem(const struct module *module);

/* Takes the files of a pack. Each has either an `fd`, borrowed, or -1 and `contents`. */
struct file_sink {
	bool (*add)(void *context, const char *name, int fd, struct bytes contents,
		    struct error *err);
	void *context;
};

/* Offers all that names and unwinds this module, under the names that a pack is searched for. */
MUST_CHECK bool module_export(struct module *module, const struct file_sink *sink,
			      struct error *err);
