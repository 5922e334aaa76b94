/*
 * stored: puts the names that a recording holds in front of a module's own.
 *
 * They were taken from the very files that ran, so they win unless the module tells more. It is
 * asked only where it could, and so is often not loaded at all.
 */
#pragma once

#include "symbols/backend.h"

/* The module's number among the stored names, or NO_INDEX if the recording has none for it. */
uint32_t stored_module(struct module *module);

/* As module_pin(), if the JIT code has a stored name. */
bool stored_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting);

/* NULL if nothing is stored for the offset. */
const struct stored_address *stored_address_at(struct module *module, uint32_t number,
					       uint64_t offset);

/* As module_symbolize_all(), for a module that has a number. */
MUST_CHECK bool stored_symbolize_all(struct module *module, uint32_t number,
				     const uint64_t *offsets, size_t count, unsigned jobs,
				     struct source_frames *frames, uint32_t *ends,
				     struct error *err);

/* What is left of the module's own problem. The caller holds its lock. */
struct notice stored_problem(const struct module *module);
