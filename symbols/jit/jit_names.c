/* jit_names: names pinned offsets from a process's dumps, then its map, then its ancestors'. */
#include "base/parallel.h"
#include "symbols/demangle.h"
#include "symbols/jit/jit_module.h"

enum {
	OFFSETS_PER_TASK = 8192,
};

struct search {
	struct jit_module *asker;
	struct jit_moment moment;
	struct source_frame frame; /* has no function until one is found */
};

static bool take_from_dump(struct search *search, struct jit_file *dump,
			   const struct jit_range *range, struct error *err)
{
	if (!jit_code_demangle(&dump->code, range, err))
		return false;
	search->frame = jit_code_describe(&dump->code, range, search->moment.address);
	return jit_report_doubt(search->asker, dump, err);
}

static bool read_map(struct jit_module *owner, struct error *err)
{
	return owner->map.was_sought || jit_file_read(&owner->map, owner->module.set, err);
}

/* A map's own text is freed when it is written anew. */
static bool make_lasting(struct jit_module *self, struct source_frame *frame, struct error *err)
{
	return !self->module.set->options->live ||
	       (frame->function = module_keep(&self->module, frame->function, err));
}

/* The recorder takes no doubtful name, because the right one may yet come. */
static bool is_worth_waiting(const struct jit_module *self, const struct jit_file *map)
{
	return self->module.set->options->live && jit_file_looks_stale(map, self->module.set);
}

static bool search_map(struct search *search, const struct jit_file *map, struct error *err)
{
	uint64_t address = search->moment.address;
	if (is_worth_waiting(search->asker, map))
		return true;
	const struct jit_range *range = jit_file_find(map, address, 0);
	if (range) {
		search->frame = jit_code_describe(&map->code, range, address);
		return make_lasting(search->asker, &search->frame, err) &&
		       jit_report_doubt(search->asker, map, err);
	}
	const struct jit_unfinished *last = &map->code.unfinished;
	if (address < last->start || address >= last->end ||
	    search->asker->module.set->options->live)
		return true;
	search->frame = (struct source_frame){ .function = last->name };
	return jit_report(search->asker, JIT_UNFINISHED_LINE, map, err);
}

static bool search_files(struct search *search, struct jit_module *owner, struct error *err)
{
	struct jit_moment moment = search->moment;
	if (!jit_read_dumps(owner, moment.time, err))
		return false;
	for (size_t i = owner->dumps.count; i-- > 0;) {
		struct jit_file *dump = &owner->dumps.items[i];
		const struct jit_range *range = jit_file_find(dump, moment.address, moment.time);
		if (range)
			return take_from_dump(search, dump, range, err);
	}
	return read_map(owner, err) && search_map(search, &owner->map, err);
}

static bool search_family(struct search *search, struct jit_moment moment, struct error *err)
{
	struct jit_module *owner = search->asker;
	for (size_t depth = 0; owner && depth <= JIT_ANCESTOR_LIMIT; depth++) {
		search->moment = moment;
		if (!search_files(search, owner, err))
			return false;
		if (!jit_ranges_index(&owner->own_mappings))
			return FAIL_MEMORY(err);
		if (search->frame.function ||
		    jit_ranges_find(&owner->own_mappings, moment.address, moment.time).current)
			break;
		moment.time = MIN(moment.time, owner->forked_at);
		owner = owner->parent;
	}
	return true;
}

/* Makes the next search read what a running process has written since the last. */
static bool expect_growth(struct jit_module *self)
{
	if (!jit_may_be_running(self->module.set))
		return false;
	for (size_t depth = 0; self && depth <= JIT_ANCESTOR_LIMIT; depth++, self = self->parent) {
		self->dumps_read_until = 0;
		self->map.was_sought = false;
	}
	return true;
}

bool jit_refresh(struct module *module, struct error *err)
{
	struct jit_module *self = (struct jit_module *)module;
	pthread_mutex_lock(&module->set->jit->lock);
	if (module->set->options->live)
		jit_forget_problem(self);
	bool ok = !expect_growth(self) || (jit_read_dumps(self, 0, err) && read_map(self, err));
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

/* `may_reread` says whether a miss is worth another look at the files. */
static bool name_offset(struct jit_module *self, uint64_t offset, bool may_reread,
			struct source_frame *frame, struct error *err)
{
	struct jit_pinned pinned = jit_unpin(self, offset);
	struct search search = { self, pinned.moment };
	bool ok = pinned.file ? take_from_dump(&search, pinned.file, pinned.range, err)
			      : search_family(&search, pinned.moment, err);
	if (ok && !search.frame.function && may_reread && expect_growth(self))
		ok = search_family(&search, pinned.moment, err);
	*frame = search.frame;
	return ok && (frame->function || jit_report_miss(self, err));
}

bool jit_symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		   struct error *err)
{
	struct source_frame frame;
	pthread_mutex_lock(&module->set->jit->lock);
	bool ok = name_offset((struct jit_module *)module, offset, true, &frame, err);
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok && (!frame.function || ARRAY_PUSH(frames, frame) || FAIL_MEMORY(err));
}

/* Many offsets at once. Threads name those that need only reading; the caller does the rest. */
struct batch {
	struct jit_module *module;
	const uint64_t *offsets;
	size_t count;
	struct source_frame *frames; /* one for each offset */
	atomic_bool used_map;
	atomic_bool used_dumps[JIT_DUMP_LIMIT];
};

static void mark(atomic_bool *flag)
{
	if (!atomic_load_explicit(flag, memory_order_relaxed))
		*flag = true;
}

/* Seeks the offsets that have no range yet, but only in the file that name_offset() tries first. */
static void seek_group(struct jit_module *self, struct jit_pinned *pinned, size_t count)
{
	if (self->dumps.count && self->dumps_read_until != UINT64_MAX)
		return;
	struct jit_file *file =
		self->dumps.count ? &self->dumps.items[self->dumps.count - 1] : &self->map;
	struct jit_moment moments[JIT_GROUP_SIZE] = { 0 };
	struct jit_match matches[JIT_GROUP_SIZE];
	for (size_t i = 0; i < count; i++)
		moments[i] = pinned[i].moment;
	jit_ranges_find_group(&file->code.ranges, moments, count, matches);
	for (size_t i = 0; i < count; i++) {
		if (pinned[i].range)
			continue;
		pinned[i].file = file;
		pinned[i].range = jit_file_choose(file, matches[i]);
		if (pinned[i].range)
			__builtin_prefetch(&file->code.functions.items[pinned[i].range->value]);
	}
}

/*
 * Takes each step for all offsets before the next, so that their cache misses overlap. An offset
 * whose frame gets no function is left to name_offset().
 */
static void name_group(struct batch *batch, size_t first, size_t count)
{
	struct jit_module *self = batch->module;
	struct source_frame *frames = batch->frames + first;
	struct jit_pinned pinned[JIT_GROUP_SIZE];
	for (size_t i = 0; i < count; i++)
		pinned[i] = jit_unpin(self, batch->offsets[first + i]);
	seek_group(self, pinned, count);
	for (size_t i = 0; i < count; i++) {
		const struct jit_file *file = pinned[i].file;
		frames[i] = (struct source_frame){ 0 };
		if (!pinned[i].range)
			continue;
		frames[i] =
			jit_code_describe(&file->code, pinned[i].range, pinned[i].moment.address);
		mark(file->is_dump ? &batch->used_dumps[file - self->dumps.items]
				   : &batch->used_map);
	}
	for (size_t i = 0; self->dumps.count && i < count; i++)
		if (frames[i].function && is_mangled(frames[i].function))
			frames[i].function = NULL;
}

static bool name_share(void *context, size_t task, struct error *err)
{
	(void)err;
	struct batch *batch = context;
	size_t first = task * OFFSETS_PER_TASK, end = MIN(first + OFFSETS_PER_TASK, batch->count);
	for (; first < end; first += JIT_GROUP_SIZE)
		name_group(batch, first, MIN(end - first, JIT_GROUP_SIZE));
	return true;
}

static bool report_doubts(struct jit_module *self, const struct batch *batch, struct error *err)
{
	for (size_t i = 0; i < self->dumps.count; i++)
		if (batch->used_dumps[i] && !jit_report_doubt(self, &self->dumps.items[i], err))
			return false;
	return !batch->used_map || jit_report_doubt(self, &self->map, err);
}

static bool name_batch(struct jit_module *self, struct batch *batch, unsigned jobs,
		       struct source_frames *frames, uint32_t *ends, struct error *err)
{
	size_t tasks = (batch->count + OFFSETS_PER_TASK - 1) / OFFSETS_PER_TASK;
	expect_growth(self);
	/* The recorder's batches are small, and each of its names needs a closer look. */
	bool is_live = self->module.set->options->live;
	if (is_live)
		memset(batch->frames, 0, batch->count * sizeof *batch->frames);
	else if ((!self->dumps.count && !read_map(self, err)) ||
		 !parallel_for(jobs, tasks, name_share, batch, err) ||
		 !report_doubts(self, batch, err))
		return false;
	for (size_t i = 0; i < batch->count; i++) {
		struct source_frame frame = batch->frames[i];
		if (!frame.function && !name_offset(self, batch->offsets[i], false, &frame, err))
			return false;
		if (frame.function)
			frames->items[frames->count++] = frame;
		ends[i] = (uint32_t)frames->count;
	}
	return true;
}

bool jit_symbolize_all(struct module *module, const uint64_t *offsets, size_t count, unsigned jobs,
		       struct source_frames *frames, uint32_t *ends, struct error *err)
{
	if (!ARRAY_RESERVE(frames, frames->count + count))
		return FAIL_MEMORY(err);
	/* An offset has at most one frame, so the batch can work in the room reserved above. */
	struct jit_module *self = (struct jit_module *)module;
	struct batch batch = { self, offsets, count, frames->items + frames->count };
	pthread_mutex_lock(&module->set->jit->lock);
	bool ok = name_batch(self, &batch, jobs, frames, ends, err);
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}
