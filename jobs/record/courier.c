#include "jobs/record/courier.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/work_queue.h"
#include "convert/diagnosis.h"

enum {
	MOST_DELIVERIES = 32,
	MOST_UNWRITTEN = 32 << 20,
	WAIT_STEP_MS = 1000,
	MOST_HALVINGS = 10,
};

struct delivery {
	struct task task;
	const struct courier *courier;
	size_t unwritten; /* when it was added */
	bool is_window;

	/* The task's. */
	struct parcel parcel;
	bool is_on_shelf;
};

static void delivery_free(struct delivery *delivery)
{
	out_file_free(delivery->parcel.file);
	series_file_close(&delivery->parcel.place, delivery->courier->shelf);
	stretches_free(&delivery->parcel.stretches);
	free(delivery);
}

void courier_free(struct courier *courier)
{
	work_queue_free(courier->queue);
	for (size_t i = 0; i < courier->deliveries.count; i++)
		delivery_free(courier->deliveries.items[i]);
	free(courier->deliveries.items);
}

static bool make_room(void *shelf)
{
	return shelf_make_room(shelf);
}

struct out_file *courier_open_file(const struct courier *courier, const struct series_file *place,
				   const struct run_part *part, struct error *err)
{
	struct writer_options options = { .fd = place->fd,
					  .name = courier->shelf->output,
					  .zstd_level = courier->zstd_level,
					  .checksums = true,
					  .make_room = make_room,
					  .context = courier->shelf };
	return out_file_open(&options, courier->recording, part, err);
}

/* On its thread. */

static bool publish(struct delivery *delivery, struct error *err)
{
	struct shelf *shelf = delivery->courier->shelf;
	struct parcel *parcel = &delivery->parcel;
	bool is_there;
	if (!series_file_publish(&parcel->place, shelf, parcel->stamp, &is_there, err))
		return false;
	delivery->is_on_shelf = is_there;
	return !is_there || shelf_add(shelf, parcel->stamp, err);
}

static void say_where_it_is(const struct delivery *delivery, struct error *err)
{
	const struct shelf *shelf = delivery->courier->shelf;
	char path[PATH_MAX];
	if (delivery->is_on_shelf) {
		shelf_path(shelf, delivery->parcel.stamp, path);
		error_hint(err,
			   "%s holds the records that fitted; it lacks the last ones and the "
			   "names, so keep the binaries",
			   path);
	} else {
		series_file_path(&delivery->parcel.place, shelf, path);
		error_hint(err, "--salvage reads the records that fitted in %s", path);
	}
}

static bool finish_file(struct parcel *parcel, struct buffer *names, struct error *err)
{
	return out_file_finish(parcel->file, names, (struct wait_watch){ 0 }, err);
}

static bool write_window(const struct courier *courier, struct parcel *parcel, struct error *err)
{
	if (!series_file_create(&parcel->place, courier->shelf, parcel->stamp, err) ||
	    !(parcel->file = courier_open_file(courier, &parcel->place, &parcel->part, err)))
		return false;
	struct error later;
	SCOPED(buffer) struct buffer names = { 0 };
	bool ok = stretches_write(&parcel->stretches, parcel->from, parcel->file, err) &&
		  stretches_join_names(&parcel->stretches, &names, err);
	return finish_file(parcel, &names, ok ? err : &later) && ok;
}

/* Its end matters most, so a window that does not fit is halved from its start. */
static bool write_what_fits(const struct courier *courier, struct parcel *parcel,
			    struct error *shortage, struct error *err)
{
	struct stretches *stretches = &parcel->stretches;
	for (unsigned halvings = 0; !write_window(courier, parcel, err); halvings++) {
		if (!parcel->file || !file_is_out_of_room(err->os_error) ||
		    halvings == MOST_HALVINGS)
			return false;
		*shortage = *err;
		out_file_free(parcel->file);
		parcel->file = NULL;
		series_file_close(&parcel->place, courier->shelf);
		parcel->part.start += (parcel->part.clock_ns - parcel->part.start) / 2;
		parcel->from = parcel->part.start;
		while (stretches->count > 1 && stretches->items[0].end <= parcel->from)
			stretches_drop_oldest(stretches);
	}
	return true;
}

static bool deliver(struct task *task, unsigned worker, struct error *err)
{
	(void)worker;
	struct delivery *delivery = (struct delivery *)task;
	struct parcel *parcel = &delivery->parcel;
	struct error later, shortage = { 0 };
	bool ok = delivery->is_window ? write_what_fits(delivery->courier, parcel, &shortage, err)
				      : finish_file(parcel, &parcel->stretches.items[0].names, err);
	if (!parcel->file)
		return false;
	parcel->place.is_in_use = true;
	if (writer_is_whole(parcel->file->writer))
		ok = publish(delivery, ok ? err : &later) && ok;
	if (!ok && parcel->file->has_failed_to_write)
		say_where_it_is(delivery, err);
	if (!ok || !shortage.status)
		return ok;
	char path[PATH_MAX];
	shelf_path(delivery->courier->shelf, parcel->stamp, path);
	error_set_os(err, shortage.os_error, "can't write all that --keep held");
	error_hint(err, "%s has its last %s", path,
		   duration_of(parcel->part.clock_ns - parcel->part.start).text);
	return false;
}

/* On the recorder's. */

bool courier_add(struct courier *courier, const struct parcel *parcel, struct error *err)
{
	if (!courier->queue && !(courier->queue = work_queue_new(2, err)))
		return false;
	struct delivery *delivery = malloc(sizeof *delivery);
	if (!delivery || !ARRAY_PUSH(&courier->deliveries, delivery)) {
		free(delivery);
		return FAIL_MEMORY(err);
	}
	/* A window is all unwritten, and counts as too much however small it is. */
	*delivery = (struct delivery){ { .run = deliver },
				       courier,
				       parcel->file ? write_behind_waiting(parcel->file->output)
						    : MOST_UNWRITTEN,
				       !parcel->file,
				       *parcel };
	return true;
}

bool courier_is_full(const struct courier *courier)
{
	size_t unwritten = 0;
	for (size_t i = 0; i < courier->deliveries.count; i++)
		unwritten += courier->deliveries.items[i]->unwritten;
	return courier->deliveries.count >= MOST_DELIVERIES || unwritten >= MOST_UNWRITTEN;
}

static bool take_names(struct courier *courier, struct stretches *stretches)
{
	for (size_t i = 0; i < stretches->count; i++) {
		struct stretch *stretch = &stretches->items[i];
		if (stretch->book &&
		    !namer_take_book(courier->namer, stretch->book, &stretch->names))
			return false;
		stretch->book = NULL;
	}
	return true;
}

static void send_what_has_its_names(struct courier *courier)
{
	for (size_t i = work_queue_count(courier->queue); i < courier->deliveries.count; i++) {
		struct delivery *delivery = courier->deliveries.items[i];
		struct out_file *file = delivery->parcel.file;
		if (i == work_queue_count(courier->queue) &&
		    take_names(courier, &delivery->parcel.stretches))
			work_queue_add(courier->queue, &delivery->task);
		else if (file) /* a failure comes again when the file is finished */
			(void)!write_behind_end_round(file->output, &(struct error){ 0 });
	}
}

/* The oldest has come back. */
static bool retire(struct courier *courier, bool goes_on, struct error *err)
{
	struct delivery *delivery = courier->deliveries.items[0];
	struct delivered *delivered = &courier->delivered;
	memmove(courier->deliveries.items, courier->deliveries.items + 1,
		--courier->deliveries.count * sizeof(struct delivery *));
	if (delivery->is_on_shelf) {
		const struct out_file *file = delivery->parcel.file;
		delivered->files++;
		delivered->samples += file->samples;
		delivered->lost += loss_total(&file->loss);
		delivered->size += writer_size(file->writer);
		shelf_path(courier->shelf, delivery->parcel.stamp, delivered->last_path);
	}
	/* The next window may fare better, and ending would end the recorded command too. */
	bool ok = delivery->task.ok || (goes_on && delivery->is_window);
	if (!ok) {
		*err = delivery->task.error;
	} else if (!delivery->task.ok) {
		const struct error *failure = &delivery->task.error;
		notify(courier->shelf->notifier, NOTICE_WARNING, "%s; recording goes on%s%s",
		       failure->message, failure->hint[0] ? "\n" : "", failure->hint);
		courier->failure = courier->failure.status ? courier->failure : *failure;
	}
	delivery_free(delivery);
	return ok;
}

bool courier_tend(struct courier *courier, struct error *err)
{
	bool ok = true;
	if (courier->deliveries.count)
		send_what_has_its_names(courier);
	while (ok && courier->deliveries.count && work_queue_take_if_done(courier->queue))
		ok = retire(courier, true, err);
	if (courier->hook)
		hook_wake(courier->hook);
	return ok;
}

bool courier_finish(struct courier *courier, struct error *err)
{
	struct error later;
	bool ok = true;
	if (courier->deliveries.count)
		send_what_has_its_names(courier);
	/* work_queue_take() would run a later delivery here, ahead of its turn. */
	while (courier->queue && work_queue_count(courier->queue))
		if (work_queue_take_within(courier->queue, WAIT_STEP_MS))
			ok = retire(courier, false, ok ? err : &later) && ok;
	if (ok && courier->failure.status)
		*err = courier->failure;
	return ok && !courier->failure.status;
}
