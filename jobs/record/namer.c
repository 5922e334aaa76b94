#include "jobs/record/namer.h"

#include "base/scoped.h"
#include "base/text.h"
#include "capture/system.h"
#include "format/limits.h"
#include "jobs/record/name_book.h"
#include "symbols/module_set.h"

#define MILLISECOND UINT64_C(1000000)

enum {
	THREADS = 2, /* so that one slow file does not hold up all others */
	WATCH_EVERY_MS = 100,

	/* A stream waits no longer for names, and holds no more. */
	LONGEST_HOLD_MS = 5000,
	MOST_HELD = 16 << 20,

	/* JIT code without a name is tried again, but for at most a twentieth of the time. */
	SOONEST_RETRY_MS = 1000,
	RETRY_SHARE = 20,
};

struct book_task {
	struct naming_task naming;
	struct name_book *book;
};

struct namer {
	struct write_behind *stream;
	const struct notifier *notifier;
	struct work_queue *queue;
	ARRAY(struct name_book *) books; /* oldest first */
	struct name_book *open;

	/* The batch. Its array does not move while tasks are out. */
	ARRAY(struct book_task) tasks;
	size_t taken;
	uint64_t started_ns, next_retry_ns, offset_count;
	_Atomic uint64_t done;
	bool is_retry, is_abandoned, is_finished, has_told_of_limit;
	size_t held_for_batch; /* bytes of the stream */
};

struct namer *namer_new(struct write_behind *stream, const struct notifier *notifier,
			struct error *err)
{
	struct namer *namer = malloc(sizeof *namer);
	if (!namer) {
		error_set_no_memory(err);
		return NULL;
	}
	*namer = (struct namer){ stream, notifier };
	if (stream)
		write_behind_hold(stream, true);
	if ((namer->queue = work_queue_new(1 + THREADS, err)))
		return namer;
	namer_free(namer);
	return NULL;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	for (size_t i = 0; i < namer->books.count; i++)
		names_log_close(&namer->books.items[i]->log);
	work_queue_free(namer->queue);
	for (size_t i = namer->taken; i < namer->tasks.count; i++)
		free(namer->tasks.items[i].naming.offsets.items);
	for (size_t i = 0; i < namer->books.count; i++)
		name_book_free(namer->books.items[i]);
	free(namer->tasks.items);
	free(namer->books.items);
	free(namer);
}

/* Books. */

struct name_book *namer_open_book(struct namer *namer, struct error *err)
{
	struct name_book *book = name_book_new();
	if (book && ARRAY_PUSH(&namer->books, book))
		return namer->open = book;
	name_book_free(book);
	error_set_no_memory(err);
	return NULL;
}

void namer_close_book(struct name_book *book)
{
	book->state = BOOK_CLOSING;
}

void namer_drop_book(struct name_book *book)
{
	names_log_close(&book->log);
	book->state = BOOK_DROPPED;
}

static const char missing_names_remedy[] =
	"keep the binaries until it is converted, or run 'pconv pack'";

bool namer_take_book(struct namer *namer, struct name_book *book, struct buffer *log)
{
	if (!namer->is_finished &&
	    (book->state != BOOK_CLOSED || book->tasks_out || book->with_waiting.count))
		return false;
	if (names_log_is_full(&book->log) && !namer->has_told_of_limit) {
		namer->has_told_of_limit = true;
		notify(namer->notifier, NOTICE_WARNING,
		       "there is no room for all names (the limit is %d MB), so the recording has "
		       "only some of them\n%s",
		       LIMIT_STORED_NAMES_BYTES >> 20, missing_names_remedy);
	}
	namer_drop_book(book);
	*log = names_log_take(&book->log, &(uint64_t){ 0 });
	return true;
}

static void free_dropped_books(struct namer *namer)
{
	size_t kept = 0;
	for (size_t i = 0; i < namer->books.count; i++) {
		struct name_book *book = namer->books.items[i];
		if (book->state == BOOK_DROPPED && !book->tasks_out)
			name_book_free(book);
		else
			namer->books.items[kept++] = book;
	}
	namer->books.count = kept;
}

void namer_hold_modules(const struct namer *namer)
{
	for (size_t i = 0; i < namer->books.count; i++)
		for (size_t j = 0; j < namer->books.items[i]->modules.count; j++)
			module_hold(namer->books.items[i]->modules.items[j].module);
}

static bool take_samples(void *context, const struct sample_group *group, struct error *err)
{
	struct namer *namer = context;
	const struct stack_table *table = group->table;
	for (size_t i = table->first_new; i < table->locations.count; i++)
		if (table->locations.items[i].module &&
		    !name_book_add(namer->open, &table->locations.items[i]))
			return FAIL_MEMORY(err);
	return true;
}

static bool has_unnamed_jit_code(const struct namer *namer)
{
	for (size_t i = 0; i < namer->books.count; i++)
		if (namer->books.items[i]->state == BOOK_OPEN &&
		    namer->books.items[i]->unnamed_jit_offsets)
			return true;
	return false;
}

/* A perf map has no times, so only its last state shows which names are doubtful. */
static bool ask_again(struct namer *namer, enum book_state state, struct error *err)
{
	for (size_t i = 0; i < namer->books.count; i++) {
		struct name_book *book = namer->books.items[i];
		if (book->state != state)
			continue;
		if (!name_book_ask_again(book, state == BOOK_CLOSING))
			return FAIL_MEMORY(err);
		book->state = state == BOOK_CLOSING ? BOOK_CLOSED : state;
	}
	return true;
}

/* Batches. */

bool namer_is_busy(const struct namer *namer)
{
	return namer->taken < namer->tasks.count;
}

static size_t count_waiting(const struct namer *namer)
{
	size_t count = 0;
	for (size_t i = 0; i < namer->books.count; i++)
		if (namer->books.items[i]->state != BOOK_DROPPED)
			count += namer->books.items[i]->with_waiting.count;
	return count;
}

static bool is_idle(const struct namer *namer)
{
	return !namer_is_busy(namer) && !count_waiting(namer);
}

/* Returns whether there were any. */
static bool add_tasks(struct namer *namer, struct name_book *book, enum module_kind kind)
{
	size_t kept = 0, count = book->with_waiting.count;
	for (size_t i = 0; i < count; i++) {
		uint32_t index = book->with_waiting.items[i];
		struct sampled_module *sampled = &book->modules.items[index];
		if (module_info(sampled->module)->kind != kind) {
			book->with_waiting.items[kept++] = index;
			continue;
		}
		struct book_task *task = &namer->tasks.items[namer->tasks.count++];
		task->naming = (struct naming_task){ { .run = naming_task_run },
						     &book->log,
						     sampled->module,
						     sampled->waiting,
						     &namer->done };
		task->book = book;
		book->tasks_out++;
		namer->offset_count += sampled->waiting.count;
		sampled->waiting = (struct sampled_offsets){ 0 };
		work_queue_add(namer->queue, &task->naming.task);
	}
	book->with_waiting.count = kept;
	return kept < count;
}

static bool start_batch(struct namer *namer, struct error *err)
{
	namer->tasks.count = namer->taken = 0;
	namer->offset_count = 0;
	namer->done = 0;
	namer->started_ns = system_now_ns();
	free_dropped_books(namer);
	if (!ARRAY_RESERVE(&namer->tasks, count_waiting(namer)))
		return FAIL_MEMORY(err);
	/* JIT code of one book only: its module keeps the problem of one task at a time. */
	for (size_t i = 0; i < namer->books.count; i++)
		if (add_tasks(namer, namer->books.items[i], MODULE_JIT))
			break;
	/* Files go last, because only they can take long: see wait_for_revised(). */
	for (size_t i = 0; i < namer->books.count; i++)
		add_tasks(namer, namer->books.items[i], MODULE_KERNEL);
	for (size_t i = 0; i < namer->books.count; i++)
		add_tasks(namer, namer->books.items[i], MODULE_ELF);
	return true;
}

/* The oldest task has come back. */
static bool retire(struct namer *namer, struct error *err)
{
	struct name_book *book = namer->tasks.items[namer->taken].book;
	struct naming_task *task = &namer->tasks.items[namer->taken++].naming;
	book->tasks_out--;
	const struct module_info *info = module_info(task->module);
	struct sampled_module *sampled = &book->modules.items[info->index];
	if (!task->task.ok && !sampled->has_failed)
		notify(namer->notifier, NOTICE_WARNING, "can't store the names of %s: %s",
		       info->path, task->task.error.message);
	sampled->has_failed |= !task->task.ok;
	bool ok = info->kind != MODULE_JIT || sampled->has_failed ||
		  name_book_keep_jit_offsets(book, sampled, &task->offsets);
	free(task->offsets.items);
	if (!namer_is_busy(namer) && namer->is_retry) {
		uint64_t now = system_now_ns();
		namer->next_retry_ns = now + MAX(SOONEST_RETRY_MS * MILLISECOND,
						 RETRY_SHARE * (now - namer->started_ns));
		namer->is_retry = false;
	}
	return ok || FAIL_MEMORY(err);
}

/* The recorder stands still meanwhile, so this does not wait for files that are not concerned. */
static bool wait_for_revised(void *context, const struct record *mapping, struct error *err)
{
	struct namer *namer = context;
	size_t end = namer->taken;
	for (size_t i = namer->taken; i < namer->tasks.count; i++) {
		const struct module_info *info = module_info(namer->tasks.items[i].naming.module);
		if (info->kind != MODULE_ELF || text_starts_with(mapping->mmap.path, info->path))
			end = i + 1;
	}
	while (namer->taken < end)
		if (work_queue_take_within(namer->queue, WATCH_EVERY_MS) && !retire(namer, err))
			return false;
	return true;
}

struct sink namer_sink(struct namer *namer)
{
	return (struct sink){ .resolution = RESOLVE_LOCATIONS,
			      .take = take_samples,
			      .before_revision = wait_for_revised,
			      .context = namer };
}

/* Writes the names that were found, and then that many bytes of the records that are held. */
static bool release(struct namer *namer, size_t size, struct error *err)
{
	uint64_t position;
	SCOPED(buffer) struct buffer piece = names_log_take(&namer->open->log, &position);
	SCOPED(buffer) struct buffer records = { .big_endian = HOST_BIG_ENDIAN };
	names_append_records((struct bytes){ piece.data, piece.size }, position, &records);
	namer->held_for_batch -= MIN(size, namer->held_for_batch);
	return (!records.failed || FAIL_MEMORY(err)) &&
	       write_behind_release(namer->stream, (struct bytes){ records.data, records.size },
				    size, err);
}

static bool release_what_is_due(struct namer *namer, struct error *err)
{
	size_t held = write_behind_held(namer->stream);
	if (!namer_is_busy(namer))
		return release(namer, count_waiting(namer) ? namer->held_for_batch : held, err);
	bool is_overdue = held > MOST_HELD ||
			  system_now_ns() - namer->started_ns > LONGEST_HOLD_MS * MILLISECOND;
	return !is_overdue || release(namer, held, err);
}

bool namer_collect(struct namer *namer, struct error *err)
{
	while (work_queue_take_if_done(namer->queue))
		if (!retire(namer, err))
			return false;
	return !namer->stream || release_what_is_due(namer, err);
}

bool namer_go_on(struct namer *namer, struct error *err)
{
	if (namer_is_busy(namer))
		return true;
	namer->is_retry = has_unnamed_jit_code(namer) && system_now_ns() >= namer->next_retry_ns;
	if ((namer->is_retry && !ask_again(namer, BOOK_OPEN, err)) ||
	    !ask_again(namer, BOOK_CLOSING, err))
		return false;
	namer->held_for_batch = namer->stream ? write_behind_held(namer->stream) : 0;
	return start_batch(namer, err);
}

/* The end. */

static bool name_all_that_waits(struct namer *namer, struct naming_watch watch, uint64_t since_ns,
				struct error *err)
{
	uint64_t watched_ms = (system_now_ns() - since_ns) / MILLISECOND;
	while (!namer->is_abandoned && !is_idle(namer)) {
		if (!namer_is_busy(namer) && !start_batch(namer, err))
			return false;
		if (work_queue_take_within(namer->queue, WATCH_EVERY_MS) && !retire(namer, err))
			return false;
		uint64_t waited_ms = (system_now_ns() - since_ns) / MILLISECOND;
		if (waited_ms - watched_ms < WATCH_EVERY_MS || is_idle(namer))
			continue;
		watched_ms = waited_ms;
		notify_progress(namer->notifier, "storing names", namer->done, namer->offset_count);
		namer->is_abandoned =
			watch.may_go_on && !watch.may_go_on(watch.context, (unsigned)waited_ms);
	}
	return true;
}

static bool name_the_rest(struct namer *namer, struct naming_watch watch, struct error *err)
{
	uint64_t since_ns = system_now_ns();
	if (!name_all_that_waits(namer, watch, since_ns, err))
		return false;
	if (namer->is_abandoned)
		return true;
	if (has_unnamed_jit_code(namer) && watch.end_command)
		watch.end_command(watch.context);
	for (size_t i = 0; i < namer->books.count; i++)
		if (namer->books.items[i]->state == BOOK_OPEN)
			namer_close_book(namer->books.items[i]);
	return ask_again(namer, BOOK_CLOSING, err) &&
	       name_all_that_waits(namer, watch, since_ns, err);
}

bool namer_finish(struct namer *namer, struct naming_watch watch, struct error *err)
{
	struct error later;
	bool ok = name_the_rest(namer, watch, err);
	namer->is_finished = true;
	for (size_t i = 0; i < namer->books.count; i++)
		names_log_close(&namer->books.items[i]->log);
	if (namer->is_abandoned)
		notify(namer->notifier, NOTICE_WARNING,
		       "stopped storing names, so the recording has only some of them\n%s",
		       missing_names_remedy);
	if (namer->stream) {
		ok = release(namer, write_behind_held(namer->stream), ok ? err : &later) && ok;
		write_behind_hold(namer->stream, false);
	}
	return ok;
}

bool namer_is_abandoned(const struct namer *namer)
{
	return namer->is_abandoned;
}
