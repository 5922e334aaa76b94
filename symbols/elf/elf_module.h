/*
 * elf_module: the modules that stand for mapped files and for the vdso.
 *
 * elf_mapping.c makes them from records, elf_loading.c finds their images, and elf_module.c answers
 * the calls of module.h. Private to those.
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

struct elf_module {
	struct module module;

	/* Mapping sets these. Only a record that revises the module changes them later. */
	struct image_request request;
	const struct path_use *path_use;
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
};

extern const struct module_ops elf_ops;

/* Changes whenever a mapping revises the module, which then has to be loaded again. */
static inline unsigned elf_module_version(const struct elf_module *self)
{
	return 1 + self->revision + self->path_use->reused;
}

MUST_CHECK bool elf_module_load(struct elf_module *self, struct error *err);

/* Calls `ask` on the module's image. If a file has changed, renews the image and asks again. */
MUST_CHECK bool elf_module_ask(struct elf_module *self,
			       bool (*ask)(struct image *image, void *question, struct error *err),
			       void *question, struct error *err);

/* As in module_ops. */
MUST_CHECK bool elf_module_export(struct module *module, const struct file_sink *sink,
				  struct error *err);
void elf_module_release(struct module *module);
