/*
 * code_file: the instructions of a module, from the very file that was accepted for its names.
 *
 * It lasts as long as the image cache, also after the module's set is freed. Addresses are those
 * of the ELF file.
 */
#pragma once

#include "symbols/module.h"

struct code_file {
	struct image *image; /* NULL if there is no file with the module's code */
	bool has_bias;	     /* an address is then an offset plus `bias` */
	uint64_t bias;
	struct notice problem; /* why there is none, or that it is unverified. Static text */
};

MUST_CHECK bool module_code_file(struct module *module, struct code_file *file, struct error *err);

/* The calls below need an `image`. */

bool code_file_address(const struct code_file *file, uint64_t offset, uint64_t *address);

struct code_range {
	uint64_t start, end;
};

/* The function, or the part of one, that holds an address. Empty if no table tells. */
MUST_CHECK bool code_file_function(const struct code_file *file, uint64_t address,
				   struct code_range *range, struct error *err);

/* Appends the range's bytes, as far as the file has them. None if it has changed since. */
MUST_CHECK bool code_file_read(const struct code_file *file, struct code_range range,
			       struct buffer *code, struct error *err);

/* As module_symbolize_all(). */
MUST_CHECK bool code_file_symbolize(const struct code_file *file, const uint64_t *addresses,
				    size_t count, struct source_frames *frames, uint32_t *ends,
				    struct error *err);
