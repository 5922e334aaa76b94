/* module_set: the modules of one recording, and the image cache that recordings share. */
#pragma once

#include "base/notice.h"
#include "symbols/module.h"

/* Zero is the default for each. The strings are borrowed. */
struct symbol_options {
	const char *symfs, *kallsyms, *vmlinux;
	bool debuginfod;
	bool inlines;	    /* expand inlined functions */
	bool lines;	    /* give files and lines */
	bool split_unnamed; /* tell unnamed functions apart by where they start */
	bool live;	    /* the processes run on this machine now, as when recording */
	const struct notifier *notifier;
};

/* Holds loaded files, shared by build id. Safe to use from several threads. */
struct image_cache;

struct image_cache *image_cache_new(const struct symbol_options *options, struct error *err);
void image_cache_free(struct image_cache *cache); /* accepts NULL */

/* One thread calls the functions below, in time order. Others may use the modules meanwhile. */
struct module_set;

/* Borrows all three. With a `pack`, files come from it alone. */
struct module_set *module_set_new(struct image_cache *images, const struct recording *recording,
				  const struct file_source *pack, struct error *err);
void module_set_free(struct module_set *set); /* accepts NULL */

/*
 * When the recording's file was made and last written, in nanoseconds since the epoch, or 0. A
 * binary without a recorded build id that changed since it was mapped is not trusted.
 */
void module_set_written_at(struct module_set *set, uint64_t created_ns, uint64_t written_ns);

/* Whether an executable mapping in user space is of JIT code, as far as its record shows. */
bool mapping_is_generated(const struct rec_mmap *mmap);

/* A runtime maps its jitdump to say where that is. */
bool mapping_is_jitdump(const struct rec_mmap *mmap);

/* An address in [start, end) is at `offset + address - start` in the module. */
struct mapping {
	uint64_t start, end, offset;
	struct module *module;
};

/*
 * What an MMAP, MMAP2 or KSYMBOL record maps. One file mapped by many processes is one module.
 * Opens nothing. `mapping->module` is NULL for a record that maps no code.
 */
MUST_CHECK bool module_set_map(struct module_set *set, const struct record *record,
			       struct mapping *mapping, struct error *err);

/*
 * Whether mapping this record would change what an existing module means, as when it shows that a
 * path was reused or announces a jitdump. That is rare. No other thread may use the set's modules
 * while such a record is mapped, and results that were cached before it are void.
 */
bool module_set_map_revises(const struct module_set *set, const struct record *record);

/*
 * For an MMAP or MMAP2 record that has just happened, ahead of its turn. A live set gets hold of
 * the file before it can be deleted. Any set seeks a file again that was missing or has changed.
 */
MUST_CHECK bool module_set_foresee(struct module_set *set, const struct record *record,
				   struct error *err);

/*
 * When a release is due, a recorder notes each mapping of each process that still runs, and then
 * releases. No other thread may use the set meanwhile. That gives up the files and
 * memory of modules that are out of use, soonest those of deleted files. They load again if they
 * are asked and their files are still there. If it returns true, text and rules that any module
 * gave before are void.
 */
bool module_set_release_is_due(struct module_set *set);
void module_note_use(const struct mapping *mapping, int32_t pid);
bool module_set_release_idle(struct module_set *set);

/*
 * A recorder holds each module that it still points to, and then sweeps. That frees the modules
 * that were held for neither this sweep nor the one before, and have given up their files. No other
 * thread may use the set meanwhile. With `has_freed`, what was cached by a module's address or
 * index is void.
 */
void module_hold(struct module *module); /* accepts NULL */
MUST_CHECK bool module_set_sweep(struct module_set *set, bool *has_freed, struct error *err);

/* Whether any module stands for a file of this path. */
bool module_set_has_file(const struct module_set *set, const char *path);

/* The MODULE_JIT that a process has now, or NULL; and the jitdumps that it announced, until NULL.
 */
struct module *module_set_jit_of(const struct module_set *set, int32_t pid);
const char *module_jitdump_path(const struct module *jit, size_t index);

/* A mapping without a time that stands for its code, and yet tells how old a perf map may be. */
struct rec_mmap module_jit_mapping(const struct module *jit);

/* The MODULE_JIT of a forked child that inherited mappings of its parent's `inherited`. */
struct module *module_set_fork_jit(struct module_set *set, struct module *inherited,
				   int32_t child_pid, uint64_t time, struct error *err);

/*
 * The time of day at which the perf map of a process, or of one that it was forked from, was last
 * written. 0 if there is none of its own, and UINT64_MAX if there is a jitdump.
 */
MUST_CHECK bool module_set_jit_names_written(struct module_set *set, int32_t pid, uint64_t *wall_ns,
					     struct error *err);

/* For a set that is never swept. */
size_t module_set_count(const struct module_set *set);
struct module *module_set_at(const struct module_set *set, size_t index);
