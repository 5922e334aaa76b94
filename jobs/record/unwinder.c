#include "jobs/record/unwinder.h"

#include "base/parallel.h"
#include "capture/sampling/sampling.h"
#include "order/sorter.h"
#include "profile/chain.h"

#include <errno.h>

enum {
	MOST_WAITING = 32 << 20,
	LARGEST_RECORD = 65528,
	NOTEWORTHY_CUT_PERCENT = 1,
};

struct unwinder {
	/* The draining thread's. */
	struct buffer round;
	pthread_t thread;
	bool is_running;

	/* Shared, under the lock. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer waiting;
	bool has_round, is_ending, has_failed;
	struct error failure;

	/* The unwinding thread's. */
	const struct event_list *opened;
	const struct recording *recording;
	struct writer *writer;
	struct symbol_options symbol_options;
	struct image_cache *images;
	struct module_set *modules;
	struct machine *machine;
	struct chain_builder *chains;
	struct order *order;
	struct buffer taken, encoded, shortened;
	uint64_t unwound, cut, cut_by_size;
	uint32_t stack_size;
};

bool unwinder_takes(const struct attr *attr)
{
	/* CALL_GRAPH_DWARF, whose copies are stored as they are, leaves the user chain out. */
	return (attr->sample_type & SAMPLE_STACK_USER) &&
	       !(attr->flags & ATTR_EXCLUDE_CALLCHAIN_USER);
}

struct attr unwinder_output_attr(const struct attr *attr)
{
	struct attr output = *attr;
	if (unwinder_takes(attr)) {
		output.sample_type &= ~(uint64_t)(SAMPLE_REGS_USER | SAMPLE_STACK_USER);
		output.regs_user = output.stack_user = 0;
		output.max_stack = UINT16_MAX; /* a chain of 127 frames is not thereby a cut one */
	}
	return output;
}

/* The unwinding thread. */

/* Recursion can make a chain that is longer than a record. */
static bool fit_chain(struct unwinder *unwinder, const struct record *record, struct words *chain,
		      struct error *err)
{
	const struct sample *sample = &record->sample;
	size_t others = record->raw.size - 8 * sample->callchain.count - sample->user_stack_size;
	size_t room = (LARGEST_RECORD - others) / 8;
	if (chain->count <= room)
		return true;
	struct buffer *shortened = &unwinder->shortened;
	shortened->size = 0;
	buffer_append(shortened, chain->data, 8 * (room - 1));
	buffer_append_uint(shortened, CHAIN_TRUNCATED, 8);
	*chain = (struct words){ shortened->data, room, HOST_BIG_ENDIAN };
	return !shortened->failed || FAIL_MEMORY(err);
}

static void count_chain(struct unwinder *unwinder, const struct record *record, struct words chain)
{
	uint32_t stack_size = record->raw.event->attr.stack_user;
	unwinder->unwound++;
	if (!chain.count || words_at(chain, chain.count - 1) != CHAIN_TRUNCATED)
		return;
	unwinder->cut++;
	if (record->sample.user_stack.size >= stack_size) {
		unwinder->cut_by_size++;
		unwinder->stack_size = stack_size;
	}
}

static bool write_unwound(struct unwinder *unwinder, struct record *record, struct error *err)
{
	struct words chain;
	const struct thread *thread =
		machine_thread(unwinder->machine, record->sample.pid, record->sample.tid, err);
	if (!thread || !chain_build(unwinder->chains, thread, record, &chain, err) ||
	    !fit_chain(unwinder, record, &chain, err))
		return false;
	count_chain(unwinder, record, chain);

	struct buffer *encoded = &unwinder->encoded;
	record->sample.callchain = chain;
	record->raw.event = unwinder->recording->events.all.items[record->raw.event->index];
	encoded->size = 0;
	return record_encode(record, encoded, err) &&
	       writer_add(unwinder->writer, (struct bytes){ encoded->data, encoded->size }, err);
}

static bool write_record(struct unwinder *unwinder, const struct raw_record *raw, struct error *err)
{
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	if (raw->type == RECORD_SAMPLE && unwinder_takes(&raw->event->attr))
		return write_unwound(unwinder, &record, err);
	return machine_apply(unwinder->machine, &record, err) &&
	       writer_add(unwinder->writer, (struct bytes){ raw->data, raw->size }, err);
}

/* Rounds that waited together count as one, which only makes the order more cautious. */
static bool process_taken(struct unwinder *unwinder, bool is_last, struct error *err)
{
	const struct buffer *taken = &unwinder->taken;
	for (size_t at = 0; at < taken->size;) {
		struct raw_record raw = { .data = taken->data + at, .offset = NO_OFFSET };
		raw.size = record_stated_size(raw.data, HOST_BIG_ENDIAN);
		if (!record_locate(unwinder->opened, &raw, err) ||
		    !order_push(unwinder->order, &raw, err))
			return false;
		at += raw.size;
	}
	if (!(is_last ? order_flush(unwinder->order, err) : order_end_round(unwinder->order, err)))
		return false;
	bool wrote = false;
	for (const struct raw_record *raw; (raw = order_pop(unwinder->order)); wrote = true)
		if (!write_record(unwinder, raw, err))
			return false;
	return !wrote || writer_end_round(unwinder->writer, err);
}

static void swap_buffers(struct buffer *a, struct buffer *b)
{
	struct buffer held = *a;
	*a = *b;
	*b = held;
}

/* Returns whether it is the last. */
static bool take_round(struct unwinder *unwinder)
{
	unwinder->taken.size = 0;
	pthread_mutex_lock(&unwinder->lock);
	while (!unwinder->has_round && !unwinder->is_ending)
		pthread_cond_wait(&unwinder->changed, &unwinder->lock);
	swap_buffers(&unwinder->taken, &unwinder->waiting);
	unwinder->has_round = false;
	bool is_last = unwinder->is_ending;
	pthread_cond_signal(&unwinder->changed);
	pthread_mutex_unlock(&unwinder->lock);
	return is_last;
}

static void *run(void *argument)
{
	struct unwinder *unwinder = argument;
	struct error err;
	for (bool is_last = false; !is_last;) {
		is_last = take_round(unwinder);
		if (process_taken(unwinder, is_last, &err))
			continue;
		pthread_mutex_lock(&unwinder->lock);
		unwinder->failure = err;
		unwinder->has_failed = is_last = true;
		pthread_cond_signal(&unwinder->changed);
		pthread_mutex_unlock(&unwinder->lock);
	}
	return NULL;
}

/* The draining thread. */

struct unwinder *unwinder_start(const struct event_list *opened, const struct recording *recording,
				struct writer *writer, struct error *err)
{
	struct unwinder *unwinder = malloc(sizeof *unwinder);
	if (!unwinder) {
		error_set_no_memory(err);
		return NULL;
	}
	const struct buffer empty = { .big_endian = HOST_BIG_ENDIAN };
	*unwinder = (struct unwinder){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.opened = opened,
		.recording = recording,
		.writer = writer,
		.symbol_options.live = true,
	};
	unwinder->round = unwinder->waiting = unwinder->taken = empty;
	unwinder->encoded = unwinder->shortened = empty;
	if ((unwinder->images = image_cache_new(&unwinder->symbol_options, err)) &&
	    (unwinder->modules = module_set_new(unwinder->images, recording, NULL, err)) &&
	    (unwinder->machine = machine_new(unwinder->modules, err)) &&
	    (unwinder->chains = chain_builder_new(unwinder->machine, recording, err)) &&
	    (unwinder->order = order_new(err))) {
		unwinder->is_running = parallel_start(&unwinder->thread, run, unwinder);
		if (unwinder->is_running)
			return unwinder;
		error_set_os(err, EAGAIN, "can't start a thread to unwind stacks");
		error_hint(err, "--call-graph fp needs none");
	}
	unwinder_free(unwinder);
	return NULL;
}

static void stop_thread(struct unwinder *unwinder)
{
	if (!unwinder->is_running)
		return;
	pthread_mutex_lock(&unwinder->lock);
	unwinder->is_ending = true;
	pthread_cond_signal(&unwinder->changed);
	pthread_mutex_unlock(&unwinder->lock);
	pthread_join(unwinder->thread, NULL);
	unwinder->is_running = false;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	stop_thread(unwinder);
	order_free(unwinder->order);
	chain_builder_free(unwinder->chains);
	machine_free(unwinder->machine);
	module_set_free(unwinder->modules);
	image_cache_free(unwinder->images);
	buffer_free(&unwinder->round);
	buffer_free(&unwinder->waiting);
	buffer_free(&unwinder->taken);
	buffer_free(&unwinder->encoded);
	buffer_free(&unwinder->shortened);
	pthread_cond_destroy(&unwinder->changed);
	pthread_mutex_destroy(&unwinder->lock);
	free(unwinder);
}

bool unwinder_add(struct unwinder *unwinder, const struct raw_record *raw, struct error *err)
{
	if (raw->type != RECORD_SAMPLE || !unwinder_takes(&raw->event->attr)) {
		buffer_append(&unwinder->round, raw->data, raw->size);
		return !unwinder->round.failed || FAIL_MEMORY(err);
	}
	/* Most stacks fill little of their room. A spare word still shows that this one did not. */
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	struct sample *sample = &record.sample;
	sample->user_stack_size =
		MIN(sample->user_stack_size, align_up(sample->user_stack.size, 8) + 8);
	return record_encode(&record, &unwinder->round, err);
}

static bool check_thread(const struct unwinder *unwinder, struct error *err)
{
	if (unwinder->has_failed)
		*err = unwinder->failure;
	return !unwinder->has_failed;
}

bool unwinder_end_round(struct unwinder *unwinder, struct error *err)
{
	pthread_mutex_lock(&unwinder->lock);
	while (unwinder->waiting.size > MOST_WAITING && !unwinder->has_failed)
		pthread_cond_wait(&unwinder->changed, &unwinder->lock);
	if (unwinder->waiting.size)
		buffer_append(&unwinder->waiting, unwinder->round.data, unwinder->round.size);
	else
		swap_buffers(&unwinder->waiting, &unwinder->round);
	unwinder->round.size = 0;
	unwinder->has_round = true;
	bool ok = check_thread(unwinder, err) && (!unwinder->waiting.failed || FAIL_MEMORY(err));
	pthread_cond_signal(&unwinder->changed);
	pthread_mutex_unlock(&unwinder->lock);
	return ok;
}

static void tell_of_cuts(const struct unwinder *unwinder, const struct notifier *notifier)
{
	/* A few are usual: a stack can't be copied while its process starts or ends. */
	enum {
		FEW = 10
	};
	if (unwinder->cut < FEW ||
	    100 * unwinder->cut <= NOTEWORTHY_CUT_PERCENT * unwinder->unwound)
		return;
	const char *advice = "they pass through code with neither unwind rules nor frame pointers, "
			     "or were taken while a task started or ended";
	if (2 * unwinder->cut_by_size > unwinder->cut)
		advice = unwinder->stack_size > DEFAULT_AUTO_STACK_SIZE
				 ? "they are larger than a copy can be; build with frame pointers"
				 : "they are larger than the copy; try --call-graph auto,65528";
	notify(notifier, NOTICE_WARNING,
	       "%.1f%% of the stacks are cut, and start with [truncated]\n%s",
	       100.0 * (double)unwinder->cut / (double)unwinder->unwound, advice);
}

bool unwinder_finish(struct unwinder *unwinder, const struct notifier *notifier, struct error *err)
{
	stop_thread(unwinder);
	if (!check_thread(unwinder, err))
		return false;
	tell_of_cuts(unwinder, notifier);
	return true;
}
