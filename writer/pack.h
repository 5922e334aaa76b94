/*
 * pack: writes a .tar.zst whose bytes depend on its entries alone.
 * The first entry, "pconv-pack", marks it as a pack and holds the version of its layout.
 */
#pragma once

#include "base/output.h"

struct pack;

/* Borrows `out`, which the caller commits after pack_finish(). */
struct pack *pack_open(struct output *out, struct error *err);
void pack_free(struct pack *pack); /* accepts NULL */

MUST_CHECK bool pack_add_bytes(struct pack *pack, const char *name, struct bytes contents,
			       struct error *err);

/* `size` bytes of `fd` from `offset` on. Its position is left alone. */
MUST_CHECK bool pack_add_file(struct pack *pack, const char *name, int fd, uint64_t offset,
			      uint64_t size, struct error *err);

MUST_CHECK bool pack_finish(struct pack *pack, struct error *err);

/* Bytes written so far. */
uint64_t pack_size(const struct pack *pack);
