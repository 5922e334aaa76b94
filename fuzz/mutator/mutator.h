/*
 * mutator: changes the fields, attrs and order of records in a recording, and writes it again with
 * the sizes, offsets and checksums that fit. These are the functions that AFL++ loads.
 */
#pragma once

#include "base/macros.h"

struct mutator;

struct mutator *afl_custom_init(void *fuzzer, unsigned seed);
void afl_custom_deinit(struct mutator *mutator);

/* Returns the size of `*output`, which is valid until the next call. `donor` may be NULL. */
size_t afl_custom_fuzz(struct mutator *mutator, const uint8_t *input, size_t size,
		       const uint8_t **output, const uint8_t *donor, size_t donor_size,
		       size_t largest);
