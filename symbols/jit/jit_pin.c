/*
 * jit_pin: turns an address and a time into an offset that says which code ran. Its forms are:
 *
 *   the address itself                    the process has no dump and no parent: time is irrelevant
 *   PINNED | FINAL | address              the last code that its finished dumps put at the address
 *   PINNED | IN_DUMP | dump, range, byte  other code in one of its finished dumps
 *   PINNED | the number of a moment       all else, which is sought when it is named
 *
 * Only the last needs a table and a lock.
 */
#include "symbols/jit/jit_module.h"

#include <time.h>

#define PINNED BIT(63)
#define IN_DUMP BIT(62)
#define FINAL BIT(61)			 /* only without IN_DUMP */
#define OTHER_CLOCK_PAUSE (SECOND / 100) /* between looks at a file */

enum {
	RANGE_SHIFT = 32,
	DUMP_SHIFT = RANGE_SHIFT + JIT_RANGE_BITS,
};

_Static_assert(BIT(DUMP_SHIFT + JIT_DUMP_BITS) <= IN_DUMP, "the fields of an offset overlap");

bool jit_is_due(const struct module_set *set, uint64_t time, uint64_t *read_until)
{
	struct timespec clock = { 0 };
	if (*read_until && time <= *read_until)
		return false;
	if (!jit_may_be_running(set) || clock_gettime(CLOCK_MONOTONIC, &clock)) {
		*read_until = UINT64_MAX;
		return true;
	}
	uint64_t now = (uint64_t)clock.tv_sec * SECOND + (uint64_t)clock.tv_nsec;
	/* A time in the future is on another clock, or from a boot whose processes have ended. */
	if (time > now && set->options->live && now - *read_until < OTHER_CLOCK_PAUSE)
		return false;
	*read_until = time <= now || set->options->live ? now : UINT64_MAX;
	return true;
}

bool jit_read_dumps(struct jit_module *self, uint64_t time, struct error *err)
{
	const struct module_set *set = self->module.set;
	uint64_t until = self->dumps_read_until;
	if (!jit_is_due(set, time, &until))
		return true;
	for (size_t i = 0; i < self->dumps.count; i++)
		if (!jit_file_read(&self->dumps.items[i], set, err))
			return false;
	self->dumps_read_until = until;
	return true;
}

static bool read_finished_dumps(struct jit_module *self, struct error *err)
{
	if (self->dumps_read_until == UINT64_MAX)
		return true;
	pthread_mutex_lock(&self->module.set->jit->lock);
	bool ok = jit_read_dumps(self, UINT64_MAX, err);
	pthread_mutex_unlock(&self->module.set->jit->lock);
	return ok;
}

static bool is_final(const struct jit_module *self, struct jit_moment moment)
{
	for (size_t i = 0; i < self->dumps.count; i++)
		if (!jit_ranges_is_final(&self->dumps.items[i].code.ranges, moment.address,
					 moment.time))
			return false;
	return !self->parent && moment.address < FINAL;
}

/* False unless a dump has the code. The dump that was announced last is searched first. */
static bool pin_in_dump(const struct jit_module *self, struct jit_moment moment, uint64_t *offset)
{
	for (uint64_t i = self->dumps.count; i-- > 0;) {
		const struct jit_file *dump = &self->dumps.items[i];
		const struct jit_range *range = jit_file_find(dump, moment.address, moment.time);
		if (!range)
			continue;
		uint64_t number = (uint64_t)(range - dump->code.ranges.all.items);
		uint64_t byte = moment.address - range->start;
		*offset = PINNED | IN_DUMP | i << DUMP_SHIFT | number << RANGE_SHIFT | byte;
		return byte < BIT(RANGE_SHIFT);
	}
	return false;
}

/* 1 more than the time of the last change at the address, or 0 if there was none. */
static uint64_t unchanged_since(const struct jit_ranges *ranges, struct jit_moment moment)
{
	const struct jit_range *range =
		jit_ranges_find(ranges, moment.address, moment.time).current;
	return range ? add_saturating(range->time, 1) : 0;
}

/* All moments between two changes at an address get one number. */
static bool pin_moment(struct jit_module *self, struct jit_moment moment, uint64_t *offset,
		       struct error *err)
{
	if (!jit_read_dumps(self, moment.time, err))
		return false;
	if (!jit_ranges_index(&self->own_mappings))
		return FAIL_MEMORY(err);
	uint64_t since = unchanged_since(&self->own_mappings, moment);
	for (size_t i = 0; i < self->dumps.count; i++) {
		uint64_t in_dump = unchanged_since(&self->dumps.items[i].code.ranges, moment);
		since = MAX(since, in_dump);
	}

	const uint64_t epoch[] = { moment.address, since };
	uint32_t number = ARRAY_RESERVE(&self->moments, self->moments.count + 1)
				  ? intern_add(&self->epochs, epoch, sizeof epoch)
				  : NO_INDEX;
	if (number == NO_INDEX)
		return FAIL_MEMORY(err);
	if (number == self->moments.count)
		self->moments.items[self->moments.count++] = moment;
	struct jit_moment *earliest = &self->moments.items[number];
	earliest->time = MIN(earliest->time, moment.time);
	*offset = PINNED | number;
	return true;
}

bool jit_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
	     struct error *err)
{
	struct jit_module *self = (struct jit_module *)module;
	struct jit_moment moment = { *offset, time };
	*is_lasting = !self->has_dumps && !self->parent;
	if (*is_lasting && !(*offset & PINNED))
		return true;
	if (!jit_may_be_running(module->set)) {
		if (!read_finished_dumps(self, err))
			return false;
		*offset = PINNED | FINAL | moment.address;
		if (is_final(self, moment) || pin_in_dump(self, moment, offset))
			return true;
	}
	pthread_mutex_lock(&module->set->jit->lock);
	bool ok = pin_moment(self, moment, offset, err);
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

struct jit_pinned jit_unpin(const struct jit_module *self, uint64_t offset)
{
	if ((offset & ~(FINAL - 1)) == (PINNED | FINAL))
		return (struct jit_pinned){ .moment = { offset % FINAL, UINT64_MAX } };
	size_t dump = (offset >> DUMP_SHIFT) % JIT_DUMP_LIMIT;
	size_t number = (offset >> RANGE_SHIFT) % BIT(JIT_RANGE_BITS);
	if (offset & PINNED && offset & IN_DUMP && dump < self->dumps.count) {
		struct jit_file *file = &self->dumps.items[dump];
		if (number < file->code.ranges.all.count) {
			const struct jit_range *range = &file->code.ranges.all.items[number];
			uint64_t address = range->start + offset % BIT(RANGE_SHIFT);
			return (struct jit_pinned){ file, range, { address } };
		}
	}
	if (offset & PINNED && offset - PINNED < self->moments.count)
		return (struct jit_pinned){ .moment = self->moments.items[offset - PINNED] };
	return (struct jit_pinned){ .moment = { offset } };
}

struct code_moment jit_find_moment(struct module *module, uint64_t offset)
{
	struct jit_module *self = (struct jit_module *)module;
	pthread_mutex_lock(&module->set->jit->lock);
	struct jit_pinned pinned = jit_unpin(self, offset);
	struct code_moment found = { pinned.moment.address, 0, pinned.moment.time };
	if (pinned.range) {
		found.since = found.time = pinned.range->time;
	} else if (offset - PINNED < self->moments.count) {
		uint64_t epoch[2];
		memcpy(epoch, self->epochs.entries.items[offset - PINNED].data, sizeof epoch);
		found.since = MAX(epoch[1], 1) - 1;
	}
	pthread_mutex_unlock(&module->set->jit->lock);
	/* An earlier process may have had the same id. */
	found.since = MAX(found.since, self->forked_at);
	return found;
}
