/*
 * jit_module: the anonymous code of one process, named by its jitdumps and its perf map.
 * Private to symbols/jit/.
 */
#pragma once

#include "symbols/jit/jit_file.h"

#include <stdatomic.h>

enum {
	JIT_DUMP_BITS = 4,
	JIT_DUMP_LIMIT = 1 << JIT_DUMP_BITS, /* for one process */
	JIT_ANCESTOR_LIMIT = 16,	     /* generations through which code is inherited */
};

/* What a module can report, the least important first. A doubtful name outranks a missing one. */
enum jit_trouble {
	JIT_FINE,
	JIT_UNLISTED,
	JIT_DAMAGED,
	JIT_NO_MAP,
	JIT_NO_DUMP,
	JIT_UNREADABLE,
	JIT_STALE_MAP,
	JIT_UNFINISHED_LINE,
	JIT_NOT_MONOTONIC,
	JIT_NOT_CYCLES,
};

/* The lock in jit_modules guards all that changes here, unless a comment says otherwise. */
struct jit_module {
	struct module module;
	struct jit_file map;
	char packed_map_name[32];
	ARRAY(struct jit_file) dumps; /* unless `live`, grows only while the module is not in use */
	atomic_bool has_dumps;

	/* The time up to which the dumps were read. At UINT64_MAX, pinning needs no lock. */
	_Atomic uint64_t dumps_read_until;

	/* For unwinding. */
	enum jit_map_kind map_kind;
	uint64_t map_read_until;
	unsigned fruitless_peeks;
	atomic_bool seems_without_rules;

	bool was_mapped; /* only the thread that maps uses it */

	/* A forked process runs its parent's code wherever it has mapped none itself. */
	struct jit_module *parent;
	uint64_t forked_at;
	struct jit_ranges own_mappings;

	struct intern epochs; /* an address and the time since which its code has been there */
	ARRAY(struct jit_moment) moments; /* by epoch: the earliest that was pinned */

	enum jit_trouble trouble;
	const char *troubled_path;
};

struct jit_modules {
	pthread_mutex_t lock; /* one for all, because children use their parents' files */
	struct map by_pid;    /* to an index in the set; only the thread that maps uses it */
	struct jit_folders folders;
};

/* Whether the files may still grow. */
static inline bool jit_may_be_running(const struct module_set *set)
{
	return set->options->live || (set->recording->layout == LAYOUT_PIPE && !set->pack);
}

/* jit_pin.c */

MUST_CHECK bool jit_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
			struct error *err);

/* What an offset from jit_pin() stands for. */
struct jit_pinned {
	struct jit_file *file; /* NULL if the code is yet to be sought; then `moment` has a time */
	const struct jit_range *range;
	struct jit_moment moment;
};

struct jit_pinned jit_unpin(const struct jit_module *self, uint64_t offset);

/* As module_unpin(). */
struct code_moment jit_find_moment(struct module *module, uint64_t offset);

/* Whether a file must be read to know what ran at `time`. If so, moves `read_until` on. */
bool jit_is_due(const struct module_set *set, uint64_t time, uint64_t *read_until);

/* Reads as much of the module's dumps as it takes for `time`. The caller holds the lock. */
MUST_CHECK bool jit_read_dumps(struct jit_module *self, uint64_t time, struct error *err);

/* jit_rules.c: as module_generated_rule(). */
MUST_CHECK bool jit_find_rule(struct module *module, uint64_t address, uint64_t time,
			      const struct unwind_rule **rule, bool *is_lasting, struct error *err);

/* jit_names.c */

MUST_CHECK bool jit_refresh(struct module *module, struct error *err);
MUST_CHECK bool jit_symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
			      struct error *err);
MUST_CHECK bool jit_symbolize_all(struct module *module, const uint64_t *offsets, size_t count,
				  unsigned jobs, struct source_frames *frames, uint32_t *ends,
				  struct error *err);

/*
 * jit_problem.c. A report replaces the module's problem only if it matters more. The caller holds
 * the lock.
 */

MUST_CHECK bool jit_report(struct jit_module *self, enum jit_trouble trouble,
			   const struct jit_file *file, struct error *err);

void jit_forget_problem(struct jit_module *self);

/* Reports why some code has no name. */
MUST_CHECK bool jit_report_miss(struct jit_module *self, struct error *err);

/* Reports any reason to doubt a name that came from `file`. */
MUST_CHECK bool jit_report_doubt(struct jit_module *self, const struct jit_file *file,
				 struct error *err);
