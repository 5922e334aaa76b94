/*
 * elf_module: the modules that stand for mapped files and for the vdso.
 *
 * elf_mapping.c makes them from records, elf_loading.c finds their images, elf_holding.c decides
 * how long those are held, and elf_module.c answers the calls of module.h. Private to those.
 */
#pragma once

#include "symbols/backend.h"
#include "symbols/elf/image.h"
#include "symbols/embedded.h"

#include <stdatomic.h>

/* What was mapped under one path. */
struct path_use {
	uint64_t inode, generation;
	bool reused; /* by files that differ */
};

/* The outcome of a search. */
struct finding {
	struct image *image; /* or NULL */
	struct notice problem;
};

struct elf_module {
	struct module module;

	/* Mapping sets these. Only a record that revises the module changes them later. */
	struct image_request request;
	const struct path_use *path_use;
	uint64_t first_time, first_time_in_set; /* of mappings */
	bool is_mapped_as_code;
	bool holds_addresses; /* it describes JIT code, so offsets are addresses */
	unsigned revision;

	_Atomic int32_t latest_pid; /* the last to map it, and so the likeliest to be running */
	atomic_uint mapping_count, rounding_requests;

	/* Loading sets these, under the module's lock. They are read without it afterwards. */
	atomic_uint loaded_version;    /* see elf_module_version(); 0 until it is loaded */
	_Atomic(struct image *) image; /* renew_image() may replace it by an equal one */
	bool has_bias;		       /* for a debug file without its binary */
	uint64_t bias;
	struct embedded_symbols embedded; /* lookups write to it, so they take the lock */
	unsigned renewal_failed_at;	  /* the mapping count then; under the lock */
	ARRAY(struct image *) taken;	  /* from the cache, earlier ones too; under the lock */

	/* Only the thread that maps uses these. */
	struct elf_module *next_part; /* of the same file; see slot_of_part() */
	struct finding found_again;   /* for the next mapping to put in place */
	int32_t sought_for_pid;
	uint64_t sought_at;
	unsigned idle_checks; /* in a row */
	bool is_in_use;	      /* as far as the present check has seen */
};

extern const struct module_ops elf_ops;

/* NULL for another kind, and for NULL. */
static inline struct elf_module *module_as_elf(struct module *module)
{
	return module && module->ops == &elf_ops ? (struct elf_module *)module : NULL;
}

/* Changes whenever a mapping revises the module, which then has to be loaded again. */
static inline unsigned elf_module_version(const struct elf_module *self)
{
	return 1 + self->revision + self->path_use->reused;
}

MUST_CHECK bool elf_module_load(struct elf_module *self, struct error *err);

/* Searches anew, and leaves what it finds in `found_again`. The module must be loaded. */
MUST_CHECK bool elf_module_seek_again(struct elf_module *self, struct error *err);

/* Takes `found_again`. No other thread may use the module. */
void elf_module_revive(struct elf_module *self);

/* Gives back all images, or only the earlier ones. No other thread may use the module. */
void elf_module_unload(struct elf_module *self);
bool elf_module_drop_earlier_images(struct elf_module *self);

/* The module that this mapping of a file would get. NULL if there is none yet. */
struct elf_module *elf_module_of(const struct module_set *set, const struct rec_mmap *mmap);
struct elf_module *elf_module_make(struct module_set *set, const struct record *record,
				   struct error *err);

/* Calls `ask` on the module's image. If a file has changed, renews the image and asks again. */
MUST_CHECK bool elf_module_ask(struct elf_module *self,
			       bool (*ask)(struct image *image, void *question, struct error *err),
			       void *question, struct error *err);

/* As in module_ops. */
MUST_CHECK bool elf_module_export(struct module *module, const struct file_sink *sink,
				  struct error *err);
bool elf_module_may_go(const struct module *module);
void elf_module_release(struct module *module);
