/* boundary: translates between the library's public types and its own. */
#pragma once

#include "base/arena.h"
#include "base/notice.h"
#include "format/record.h"

#include <pconv/pconv.h>

/* `error` may be NULL. `err` is read only if not `ok`. */
enum pconv_status boundary_status(bool ok, const struct error *err, struct pconv_error *error);

/*
 * Copies the options of a caller built against any version, given as NULL or as a struct that
 * starts with its size and its flags. Refuses what this version does not know.
 */
MUST_CHECK bool boundary_load_options(void *options, size_t size, const void *given,
				      uint64_t known_flags, struct error *err);

/* Replaces `*text`, unless it is NULL, with a copy in the arena. */
MUST_CHECK bool boundary_keep(struct arena *arena, const char **text, struct error *err);

/* Fails if the argument `name` is NULL. */
MUST_CHECK bool boundary_need(const void *argument, const char *name, struct error *err);

struct boundary_notifier {
	struct notifier notifier;
	pconv_notice_fn *notice;
	void *context;
};

/* `self` must not move afterwards. */
const struct notifier *boundary_notifier(struct boundary_notifier *self, pconv_notice_fn *notice,
					 void *context);

/* Zeroed to start with; free `callchain.items`. */
struct boundary_record {
	struct record decoded;
	struct pconv_record shown;
	ARRAY(uint64_t) callchain;
};

MUST_CHECK bool boundary_show_record(struct boundary_record *record, const struct raw_record *raw,
				     bool big_endian, struct error *err);
