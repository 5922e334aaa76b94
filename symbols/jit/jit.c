/*
 * jit: the module for the anonymous code of one process, named by its jitdumps and its perf map.
 *
 * An offset is an address, or else PINNED plus the number of a moment: an address at a time.
 */
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/jit/jit_file.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#define PINNED BIT(63)

enum {
	DUMP_LIMIT = 16,     /* for one process */
	ANCESTOR_LIMIT = 16, /* through which code is inherited */
	RECORDED_MONOTONIC = 1,
};

struct moment {
	uint64_t address, time;
};

struct jit_module {
	struct module module;
	struct jit_file map;
	ARRAY(struct jit_file) dumps;
	uint64_t dumps_hold_until; /* the time up to which they have been read */

	/* A forked process runs its parent's code wherever it has mapped none itself. */
	struct jit_module *parent;
	struct jit_ranges own_mappings;
	uint64_t forked_at;

	struct intern epochs; /* an address and the time since which its code has been there */
	ARRAY(struct moment) moments;
	struct source_frame frame;
	struct arena names;
};

struct jit_modules {
	pthread_mutex_t lock; /* children use their parents' files */
	struct map by_pid;    /* to an index in the set */
};

void jit_modules_free(struct jit_modules *jit)
{
	if (!jit)
		return;
	pthread_mutex_destroy(&jit->lock);
	map_free(&jit->by_pid);
	free(jit);
}

/* Clocks, and files that grow. */

static bool uses_clock(const struct recording *recording, bool monotonic)
{
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct attr *attr = &recording->events.all.items[i]->attr;
		if (attr->sample_type & SAMPLE_TIME)
			return attr->flags & ATTR_USE_CLOCKID
				       ? monotonic && attr->clockid == RECORDED_MONOTONIC
				       : !monotonic;
	}
	return false;
}

static bool clocks_agree(const struct recording *recording, const struct jit_file *dump)
{
	if (dump->code.dump.counts_cycles)
		return recording->time_conversion.present && uses_clock(recording, false);
	return uses_clock(recording, true);
}

static bool may_be_running(const struct module_set *set)
{
	return set->options->live || (set->recording->layout == LAYOUT_PIPE && !set->pack);
}

static bool read_dumps(struct jit_module *self, uint64_t time, struct error *err)
{
	const struct module_set *set = self->module.set;
	if (self->dumps_hold_until && time <= self->dumps_hold_until)
		return true;
	/* A sample that is yet to come on this clock is from another boot, and its files are done.
	 */
	struct timespec clock = { 0 };
	clock_gettime(CLOCK_MONOTONIC, &clock);
	uint64_t now = (uint64_t)clock.tv_sec * SECOND + (uint64_t)clock.tv_nsec;
	self->dumps_hold_until = may_be_running(set) && time <= now ? now : UINT64_MAX;
	for (size_t i = 0; i < self->dumps.count; i++)
		if (!jit_file_read(&self->dumps.items[i], set, err))
			return false;
	return true;
}

/* Pinning. */

/* A stretch of time in which the code at an address stays the same. */
struct epoch {
	uint64_t since, until;
};

static void narrow(struct epoch *epoch, const struct jit_match *match)
{
	if (match->current)
		epoch->since = MAX(epoch->since, match->current->time + 1);
	if (match->next)
		epoch->until = MIN(epoch->until, match->next->time - 1);
}

static bool find_epoch(struct jit_module *self, struct moment moment, struct epoch *epoch,
		       struct error *err)
{
	struct jit_match match;
	if (!read_dumps(self, moment.time, err))
		return false;
	*epoch = (struct epoch){ 0, self->dumps.count ? self->dumps_hold_until : UINT64_MAX };
	for (size_t i = 0; i <= self->dumps.count; i++) {
		struct jit_ranges *ranges = i < self->dumps.count
						    ? &self->dumps.items[i].code.ranges
						    : &self->own_mappings;
		if (!jit_ranges_find(ranges, moment.address, moment.time, &match))
			return FAIL_MEMORY(err);
		narrow(epoch, &match);
	}
	return true;
}

static bool pin_moment(struct jit_module *self, uint64_t *offset, uint64_t time, bool *is_lasting,
		       struct error *err)
{
	if (!self->dumps.count && !self->parent && !(*offset & PINNED))
		return true;
	struct moment moment = { *offset, time };
	struct epoch epoch;
	if (!find_epoch(self, moment, &epoch, err))
		return false;

	const uint64_t key[] = { moment.address, epoch.since };
	uint32_t number = ARRAY_RESERVE(&self->moments, self->moments.count + 1)
				  ? intern_add(&self->epochs, key, sizeof key)
				  : NO_INDEX;
	if (number == NO_INDEX)
		return FAIL_MEMORY(err);
	if (number == self->moments.count)
		self->moments.items[self->moments.count++] = moment;
	*offset = PINNED | number;
	*is_lasting = !epoch.since && epoch.until == UINT64_MAX && !self->parent;
	return true;
}

static bool pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
		struct error *err)
{
	pthread_mutex_lock(&module->set->jit->lock);
	bool ok = pin_moment((struct jit_module *)module, offset, time, is_lasting, err);
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

/* Naming. */

struct search {
	struct jit_module *asker;
	struct moment moment;
	bool found;
};

/* A doubtful name matters more than a missing one. The text settles a tie, not the order. */
static bool report(struct search *search, const char *before, const struct jit_file *file,
		   const char *after, const char *remedy, struct error *err)
{
	struct module *module = &search->asker->module;
	SCOPED(buffer) struct buffer cause = { 0 };
	buffer_printf(&cause, "%s%s%s", before, file->path, after);
	const char *kept = module_set_keep(module->set, buffer_text(&cause), err);
	if (!kept || cause.failed)
		return FAIL_MEMORY(err);
	pthread_mutex_lock(&module->lock);
	struct notice *problem = &module->problem;
	bool was_doubt = notice_is(problem, PROBLEM_UNVERIFIED);
	if (!problem->text ||
	    (was_doubt == search->found ? strcmp(kept, problem->text) < 0 : search->found))
		*problem =
			(struct notice){ kept, remedy, search->found ? PROBLEM_UNVERIFIED : NULL };
	pthread_mutex_unlock(&module->lock);
	return true;
}

static bool search_dump(struct search *search, struct jit_file *dump, struct error *err)
{
	struct jit_module *asker = search->asker;
	uint64_t address = search->moment.address;
	struct jit_match match;
	if (!jit_ranges_find(&dump->code.ranges, address, search->moment.time, &match))
		return FAIL_MEMORY(err);
	/* On another clock, code may seem to run before it was loaded. */
	bool is_timed = clocks_agree(asker->module.set->recording, dump);
	const struct jit_range *range = match.current || is_timed ? match.current : match.next;
	search->found = jit_code_describe(&dump->code, range, address, &asker->frame);
	if (!search->found)
		return true;
	asker->frame.function = demangle(asker->frame.function, &asker->names);
	if (!asker->frame.function)
		return FAIL_MEMORY(err);
	return is_timed ||
	       report(search, "the recording's clock is not that of ", dump,
		      ", so code that was replaced may have the wrong name",
		      dump->code.dump.counts_cycles ? "record without -k" : "record with -k mono",
		      err);
}

static bool search_map(struct search *search, struct jit_file *map, struct error *err)
{
	struct jit_module *asker = search->asker;
	const struct module_set *set = asker->module.set;
	uint64_t address = search->moment.address;
	struct jit_match match;
	if (!map->was_sought && !jit_file_read(map, set, err))
		return false;
	if (!jit_ranges_find(&map->code.ranges, address, 0, &match))
		return FAIL_MEMORY(err);
	search->found = jit_code_describe(&map->code, match.current, address, &asker->frame);

	const struct jit_unfinished *last = &map->code.unfinished;
	if (!search->found && last->start <= address && address < last->end) {
		asker->frame = (struct source_frame){ .function = last->name };
		search->found = true;
		return report(search, "the last line of ", map,
			      " has no newline, so its name may be cut short",
			      "convert again once the runtime has finished the file", err);
	}
	return !search->found || !jit_file_looks_stale(map, set) ||
	       report(search, "", map,
		      " was written well before or after the recording, perhaps by another process "
		      "of that pid",
		      "run pconv pack right after recording", err);
}

static bool search_files(struct search *search, struct jit_module *owner, struct error *err)
{
	if (!read_dumps(owner, search->moment.time, err))
		return false;
	for (size_t i = owner->dumps.count; i-- > 0 && !search->found;)
		if (!search_dump(search, &owner->dumps.items[i], err))
			return false;
	return search->found || search_map(search, &owner->map, err);
}

static bool search_family(struct search *search, struct error *err)
{
	struct jit_module *owner = search->asker;
	for (size_t depth = 0; owner && !search->found && depth <= ANCESTOR_LIMIT; depth++) {
		struct moment *moment = &search->moment;
		struct jit_match mapped;
		if (!search_files(search, owner, err))
			return false;
		if (!jit_ranges_find(&owner->own_mappings, moment->address, moment->time, &mapped))
			return FAIL_MEMORY(err);
		moment->time = MIN(moment->time, owner->forked_at);
		owner = mapped.current ? NULL : owner->parent;
	}
	return true;
}

static bool explain_miss(struct search *search, struct error *err)
{
	const struct jit_module *self = search->asker;
	const struct jit_file *file = &self->map;
	if (self->dumps.count && (self->dumps.items[0].was_found || !file->was_found))
		file = &self->dumps.items[0];
	if (!file->was_found && file->open_error != ENOENT)
		return report(search, "", file, " can't be read, or is no regular file",
			      "check its permissions", err);
	if (!file->was_found && file->is_dump)
		return report(search, "its JIT code was described in ", file, ", which is missing",
			      "restore the file, or give the folder above its path with --symfs",
			      err);
	if (!file->was_found)
		return report(search, "it is JIT code, and there is no ", file, "",
			      "have the runtime write that file (node --perf-basic-prof, java "
			      "-XX:+DumpPerfMapAtExit); copy a container's there under this pid",
			      err);
	if (file->code.is_damaged || (file->is_dump && file->consumed < file->size))
		return report(search, "", file, " is damaged or cut short",
			      "let the runtime exit normally, so that it finishes the file", err);
	return report(search, "", file, " does not list some of the code",
		      "have the runtime list all of its code, stubs too, from its start", err);
}

static bool name_moment(struct jit_module *self, struct moment moment, bool *found,
			struct error *err)
{
	struct search search = { self, moment };
	if (!search_family(&search, err))
		return false;
	if (!search.found && may_be_running(self->module.set)) {
		self->dumps_hold_until = 0;
		self->map.was_sought = false;
		search.moment = moment;
		if (!search_family(&search, err))
			return false;
	}
	*found = search.found;
	return search.found || explain_miss(&search, err);
}

static bool symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		      struct error *err)
{
	struct jit_module *self = (struct jit_module *)module;
	pthread_mutex_lock(&module->set->jit->lock);
	struct moment moment = { offset, 0 };
	if (offset & PINNED && offset - PINNED < self->moments.count)
		moment = self->moments.items[offset - PINNED];
	bool found = false;
	bool ok = name_moment(self, moment, &found, err) &&
		  (!found || ARRAY_PUSH(frames, self->frame) || FAIL_MEMORY(err));
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

static bool export(struct module *module, const struct file_sink *sink, struct error *err)
{
	struct jit_module *owner = (struct jit_module *)module;
	bool ok = true;
	pthread_mutex_lock(&module->set->jit->lock);
	for (size_t depth = 0; ok && owner && depth <= ANCESTOR_LIMIT; depth++) {
		ok = jit_file_export(&owner->map, module->set, sink, err);
		for (size_t i = 0; ok && i < owner->dumps.count; i++)
			ok = jit_file_export(&owner->dumps.items[i], module->set, sink, err);
		owner = owner->parent;
	}
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

static void release(struct module *module)
{
	struct jit_module *self = (struct jit_module *)module;
	jit_code_free(&self->map.code);
	for (size_t i = 0; i < self->dumps.count; i++)
		jit_code_free(&self->dumps.items[i].code);
	free(self->dumps.items);
	jit_ranges_free(&self->own_mappings);
	intern_free(&self->epochs);
	free(self->moments.items);
	arena_free(&self->names);
}

static const struct module_ops jit_ops = {
	.pin = pin,
	.symbolize = symbolize,
	.export = export,
	.release = release,
};

/* Mapping. */

static struct jit_module *add_module(struct module_set *set, int32_t pid, struct error *err)
{
	char path[64], packed_name[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	snprintf(packed_name, sizeof packed_name, "jit/%d/perf.map", pid);
	struct jit_module *self = (struct jit_module *)module_set_add(
		set, sizeof *self, &jit_ops, MODULE_JIT, path, text_base_name(path), err);
	if (!self)
		return NULL;
	self->map = (struct jit_file){ .path = self->module.info.path,
				       .packed_name = module_set_keep(set, packed_name, err),
				       .pid = pid };
	if (self->map.packed_name &&
	    map_put(&set->jit->by_pid, (uint32_t)pid, self->module.info.index))
		return self;
	error_set_no_memory(err);
	return NULL;
}

static struct jit_module *module_of(struct module_set *set, const struct record *record,
				    struct error *err)
{
	if (!set->jit) {
		set->jit = malloc(sizeof *set->jit);
		if (!set->jit) {
			error_set_no_memory(err);
			return NULL;
		}
		*set->jit = (struct jit_modules){ .lock = PTHREAD_MUTEX_INITIALIZER };
	}
	uint32_t index = map_get(&set->jit->by_pid, (uint32_t)record->mmap.pid);
	if (index != NO_INDEX)
		return (struct jit_module *)set->modules.items[index];
	struct jit_module *self = add_module(set, record->mmap.pid, err);
	if (self)
		self->map.first_use = record->raw.time;
	return self;
}

bool jit_map(struct module_set *set, const struct record *record, struct mapping *mapping,
	     struct error *err)
{
	struct jit_module *self = module_of(set, record, err);
	if (!self)
		return false;
	mapping->module = &self->module;
	mapping->offset = mapping->start;
	if (!self->parent)
		return true;
	pthread_mutex_lock(&set->jit->lock);
	struct jit_range range = { mapping->start, mapping->end, record->raw.time };
	bool ok = jit_ranges_add(&self->own_mappings, range);
	pthread_mutex_unlock(&set->jit->lock);
	return ok || FAIL_MEMORY(err);
}

static bool takes_dump(const struct jit_module *self, const char *path)
{
	for (size_t i = 0; i < self->dumps.count; i++)
		if (!strcmp(self->dumps.items[i].path, path))
			return false;
	return self->dumps.count < DUMP_LIMIT;
}

bool jit_dump_revises(const struct module_set *set, const struct record *record)
{
	uint32_t index =
		set->jit ? map_get(&set->jit->by_pid, (uint32_t)record->mmap.pid) : NO_INDEX;
	return index != NO_INDEX &&
	       takes_dump((const struct jit_module *)set->modules.items[index], record->mmap.path);
}

static bool add_dump(struct jit_module *self, const char *path, struct error *err)
{
	if (!takes_dump(self, path))
		return true;
	char packed_name[64];
	snprintf(packed_name, sizeof packed_name, "jit/%d/%zu.dump", self->map.pid,
		 self->dumps.count);
	struct jit_file dump = { .path = module_set_keep(self->module.set, path, err),
				 .packed_name = module_set_keep(self->module.set, packed_name, err),
				 .pid = self->map.pid,
				 .is_dump = true };
	self->dumps_hold_until = 0;
	return (dump.path && dump.packed_name && ARRAY_PUSH(&self->dumps, dump)) ||
	       FAIL_MEMORY(err);
}

bool jit_announce_dump(struct module_set *set, const struct record *record, struct error *err)
{
	struct jit_module *self = module_of(set, record, err);
	if (!self)
		return false;
	pthread_mutex_lock(&set->jit->lock);
	bool ok = add_dump(self, record->mmap.path, err);
	pthread_mutex_unlock(&set->jit->lock);
	return ok;
}

struct module *jit_fork(struct module_set *set, struct module *inherited, int32_t child_pid,
			uint64_t time, struct error *err)
{
	struct jit_module *self = add_module(set, child_pid, err);
	if (!self)
		return NULL;
	self->parent = (struct jit_module *)inherited;
	self->forked_at = time;
	return &self->module;
}
