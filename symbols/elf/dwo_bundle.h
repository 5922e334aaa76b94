/*
 * dwo_bundle: all the .dwo files of one binary in one file, for a pack.
 *
 * It starts with an ELF header, so that it is packed, shared and held open like a binary's other
 * files. docs/file-format.md has the layout. Any thread may read a bundle.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/elf/elf_file.h"

/* Start from { .fd = -1 }. */
struct dwo_bundle_writer {
	int fd; /* of a temporary file, from the first member on */
	uint64_t size;
	struct buffer index;
};

void drop_dwo_bundle_writer(struct dwo_bundle_writer *writer);

/* Appends the file `fd`, which holds the unit with this id. */
MUST_CHECK bool dwo_bundle_add(struct dwo_bundle_writer *writer, uint64_t id, int fd,
			       struct error *err);

/* Leaves `bundle` closed if nothing was added. */
MUST_CHECK bool dwo_bundle_finish(struct dwo_bundle_writer *writer, struct elf_file *bundle,
				  struct error *err);

/* Fills the empty `dwo`. False if the bundle lacks a unit with this id, or it can't be read. */
bool dwo_bundle_extract(const struct elf_file *bundle, uint64_t id, struct buffer *dwo);
