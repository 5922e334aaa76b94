#include "jobs/record/outlet.h"

#include "base/text.h"
#include "convert/diagnosis.h"
#include "jobs/record/destination.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#define NEVER UINT64_MAX

enum {
	/* The flight recorder holds up to a stretch more than its window. */
	STRETCHES_IN_WINDOW = 2,
	STRETCHES_IN_CAP = 8,
	SHORTEST_STRETCH_NS = 500 * 1000 * 1000,
};

struct outlet {
	const struct record_options *options;
	const struct rotation *rotation;
	struct shelf shelf;
	struct courier courier;
	struct run_part part; /* of the file that is being written, or of the next window */

	/* The present stretch is the last. Only the flight recorder has more, and has no file. */
	struct stretches stretches;
	struct out_file *file;
	struct series_file place;
	struct record_file single; /* in place of that, where names have no stamps */
	struct wait_watch watch;

	uint64_t size_at_turn, due_ns;
	bool is_requested, has_told_of_cap, round_has_records;
	uint64_t files_for_request;	    /* how many have to be sent for the last request */
	uint64_t window_end;		    /* if it is held, on the samples' clock; else 0 */
	uint64_t pass_began, has_all_until; /* likewise */
	shelf_stamp last_stamp;
};

static bool is_single(const struct outlet *outlet)
{
	return !rotation_stamps_names(outlet->rotation);
}

static struct stretch *present(const struct outlet *outlet)
{
	return &outlet->stretches.items[outlet->stretches.count - 1];
}

static bool open_destination(struct outlet *outlet, struct error *err)
{
	const struct record_options *options = outlet->options;
	if (is_single(outlet)) {
		if (!record_file_open(&outlet->single, options->output, err))
			return false;
		if (outlet->single.is_stream && outlet->shelf.lends)
			return FAIL(err, STATUS_USAGE, "--on-file needs a file, and %s is none",
				    outlet->single.name);
	} else if (!shelf_open(&outlet->shelf, err) || !series_check_output(&outlet->shelf, err)) {
		return false;
	}
	return !outlet->shelf.lends ||
	       (outlet->courier.hook =
			hook_new(outlet->rotation->on_file, options->origin, &outlet->shelf, err));
}

struct outlet *outlet_open(const struct record_options *options, struct error *err)
{
	struct outlet *outlet = malloc(sizeof *outlet);
	if (!outlet) {
		error_set_no_memory(err);
		return NULL;
	}
	const struct rotation *rotation = &options->rotation;
	*outlet = (struct outlet){
		options,
		rotation,
		.shelf = { options->output, rotation->most_files, rotation->on_file != NULL,
			   options->session.notifier, PTHREAD_MUTEX_INITIALIZER },
		.courier = { &outlet->shelf, .zstd_level = options->zstd_level },
		.place.fd = -1,
		.single = { .fd = -1, .oldest_fd = -1 },
		.due_ns = NEVER,
	};
	if (open_destination(outlet, err))
		return outlet;
	outlet_free(outlet);
	return NULL;
}

void outlet_free(struct outlet *outlet)
{
	if (!outlet)
		return;
	namer_free(outlet->courier.namer);
	courier_free(&outlet->courier);
	hook_free(outlet->courier.hook);
	out_file_free(outlet->file);
	series_file_close(&outlet->place, &outlet->shelf);
	record_file_close(&outlet->single);
	stretches_free(&outlet->stretches);
	shelf_close(&outlet->shelf);
	free(outlet);
}

bool outlet_is_stdout(const struct outlet *outlet)
{
	return outlet->single.is_stdout;
}

struct namer *outlet_namer(const struct outlet *outlet)
{
	return outlet->courier.namer;
}

/* Beginning. */

/* 0 if the samples' clock can't be read. */
static uint64_t clock_now(const struct outlet *outlet)
{
	const struct clock_data *clock = &outlet->courier.recording->clock;
	return clock->present ? system_clock_ns((clockid_t)clock->clockid) : 0;
}

/* The present part, with both clocks as they are now, and starting where the samples have got to.
 */
static struct run_part part_from_now(const struct outlet *outlet)
{
	struct run_part part = outlet->part;
	part.start = outlet->has_all_until;
	part.clock_ns = clock_now(outlet);
	part.wall_ns = part.clock_ns ? system_clock_ns(CLOCK_REALTIME) : 0;
	return part;
}

static bool begin_run(struct outlet *outlet, struct error *err)
{
	const struct recording *recording = outlet->courier.recording;
	if (outlet->rotation->keep_ns && !recording->clock.present)
		return FAIL(err, STATUS_UNSUPPORTED, "--keep needs Linux 4.1 or later");
	for (size_t i = 0; i < recording->events.all.count; i++)
		if (recording->events.all.items[i]->attr.sample_type & SAMPLE_READ)
			return FAIL(err, STATUS_USAGE,
				    "samples with :S hold totals since the start, so they can't be "
				    "divided into files");
	struct run_part *part = &outlet->part;
	if (getrandom(part->id, sizeof part->id, 0) != sizeof part->id)
		return FAIL_OS(err, errno, "can't make an id for the run");
	part->run_start = outlet->has_all_until = clock_now(outlet);
	*part = part_from_now(outlet);
	return part->present = true;
}

static bool begin_single(struct outlet *outlet, struct error *err)
{
	const struct record_file *single = &outlet->single;
	struct writer_options layout = { .fd = single->fd,
					 .name = single->name,
					 .pipe_layout = single->is_stream,
					 .zstd_level = outlet->options->zstd_level,
					 .checksums = true };
	outlet->file = out_file_open(&layout, outlet->courier.recording, &outlet->part, err);
	if (!outlet->file || !single->is_stream)
		return outlet->file;
	/* An output that can't be written shows before the command runs. */
	struct stat status;
	if (fstat(single->fd, &status) || !S_ISREG(status.st_mode))
		outlet->watch = outlet->options->watch;
	return write_behind_end_round(outlet->file->output, err) &&
	       write_behind_wait(outlet->file->output, outlet->watch, err);
}

static bool begin_series(struct outlet *outlet, struct error *err)
{
	return series_file_create(&outlet->place, &outlet->shelf, shelf_next_stamp(&outlet->shelf),
				  err) &&
	       (outlet->file =
			courier_open_file(&outlet->courier, &outlet->place, &outlet->part, err));
}

static bool add_stretch(struct outlet *outlet, uint32_t number, uint64_t start, struct error *err)
{
	if (!ARRAY_PUSH(&outlet->stretches, (struct stretch){ number, start }))
		return FAIL_MEMORY(err);
	present(outlet)->records.big_endian = HOST_BIG_ENDIAN;
	return !outlet->courier.namer ||
	       (present(outlet)->book = namer_open_book(outlet->courier.namer, err));
}

bool outlet_begin(struct outlet *outlet, const struct recording *recording, bool stores_names,
		  struct error *err)
{
	outlet->courier.recording = recording;
	if ((rotation_has_stretches(outlet->rotation) && !begin_run(outlet, err)) ||
	    !(is_single(outlet) ? begin_single(outlet, err)
				: outlet->rotation->keep_ns || begin_series(outlet, err)))
		return false;
	struct write_behind *stream = outlet->single.is_stream ? outlet->file->output : NULL;
	return (!stores_names ||
		(outlet->courier.namer = namer_new(stream, outlet->shelf.notifier, err))) &&
	       add_stretch(outlet, 0, outlet->part.start, err);
}

static void schedule_turn(struct outlet *outlet)
{
	const struct rotation *rotation = outlet->rotation;
	uint64_t now = system_now_ns(), every = rotation->every_ns;
	if (rotation->keep_ns)
		outlet->due_ns =
			now + MAX(rotation->keep_ns / STRETCHES_IN_WINDOW, SHORTEST_STRETCH_NS);
	else if (every && outlet->due_ns == NEVER)
		outlet->due_ns = now + every;
	else if (every &&
		 outlet->due_ns <= now) /* in step with the first, so that it does not drift */
		outlet->due_ns += ((now - outlet->due_ns) / every + 1) * every;
}

bool outlet_install(struct outlet *outlet, struct error *err)
{
	schedule_turn(outlet);
	if (is_single(outlet))
		return record_file_install(&outlet->single, err);
	return !outlet->file || series_file_come_forward(&outlet->place, &outlet->shelf, err);
}

/* Records. */

void outlet_begin_pass(struct outlet *outlet)
{
	outlet->pass_began = clock_now(outlet);
}

void outlet_end_pass(struct outlet *outlet)
{
	outlet->has_all_until = outlet->pass_began;
}

bool outlet_add(struct outlet *outlet, struct bytes records, struct error *err)
{
	if (outlet->file)
		return out_file_add(outlet->file, records, err);
	struct buffer *held = &present(outlet)->records;
	buffer_append(held, records.data, records.size);
	outlet->round_has_records = true;
	return !held->failed || FAIL_MEMORY(err);
}

bool outlet_repeat(struct outlet *outlet, struct bytes records, uint32_t said_in, struct error *err)
{
	if (!records.size)
		return true;
	return outlet->file ? out_file_add(outlet->file, records, err)
			    : stretch_repeat(present(outlet), records, said_in) || FAIL_MEMORY(err);
}

bool outlet_end_round(struct outlet *outlet, struct error *err)
{
	if (outlet->file)
		return write_behind_end_round(outlet->file->output, err);
	bool has_records = outlet->round_has_records;
	outlet->round_has_records = false;
	return !has_records || record_encode(&(struct record){ .raw.type = RECORD_FINISHED_ROUND },
					     &present(outlet)->records, err);
}

bool outlet_is_full(const struct outlet *outlet)
{
	return outlet->file && write_behind_is_full(outlet->file->output);
}

/* When a stretch ends. */

static uint64_t stretch_size(const struct outlet *outlet)
{
	if (!outlet->file)
		return present(outlet)->records.size;
	return outlet->options->zstd_level ? write_behind_written(outlet->file->output)
					   : outlet->file->added;
}

static uint64_t flight_cap(const struct outlet *outlet)
{
	return outlet->rotation->max_size ? outlet->rotation->max_size : DEFAULT_FLIGHT_CAP;
}

bool outlet_is_at_limit(const struct outlet *outlet)
{
	uint64_t limit = outlet->rotation->max_size;
	return limit && outlet->file && stretch_size(outlet) >= limit;
}

void outlet_request_file(struct outlet *outlet)
{
	outlet->is_requested = true;
	outlet_hold_window(outlet); /* the file before may take a while */
}

bool outlet_has_pending_request(const struct outlet *outlet)
{
	uint64_t sent = outlet->part.number - outlet->courier.deliveries.count;
	return outlet->is_requested || sent < outlet->files_for_request;
}

void outlet_hold_window(struct outlet *outlet)
{
	if (!outlet->window_end)
		outlet->window_end = clock_now(outlet);
}

static bool may_turn(const struct outlet *outlet)
{
	return !outlet->file || !courier_is_full(&outlet->courier);
}

bool outlet_is_due_by_size(const struct outlet *outlet)
{
	uint64_t size = outlet->file ? outlet->rotation->every_size
				     : MAX(flight_cap(outlet) / STRETCHES_IN_CAP, 1);
	return size && stretch_size(outlet) - outlet->size_at_turn >= size && may_turn(outlet);
}

uint64_t outlet_due_ns(const struct outlet *outlet)
{
	return may_turn(outlet) ? outlet->due_ns : NEVER;
}

bool outlet_is_due(const struct outlet *outlet)
{
	return (outlet->is_requested && !courier_is_full(&outlet->courier)) ||
	       system_now_ns() >= outlet_due_ns(outlet) || outlet_is_due_by_size(outlet);
}

/* Turning. */

static uint64_t window_start(const struct outlet *outlet, uint64_t now)
{
	uint64_t end = outlet->window_end ? outlet->window_end : now;
	return end - MIN(end, outlet->rotation->keep_ns);
}

static void tell_of_cap(struct outlet *outlet, uint64_t now)
{
	SCOPED(buffer) struct buffer cap = { 0 };
	text_append_size(&cap, flight_cap(outlet));
	if (!outlet->has_told_of_cap)
		notify(outlet->shelf.notifier, NOTICE_WARNING,
		       "--keep holds only the last %s for now, because more would not fit in %s\n"
		       "raise that with --max-size, or sample less often",
		       duration_of(now - outlet->stretches.items[0].start).text, buffer_text(&cap));
	outlet->has_told_of_cap = true;
}

/* Leaves room for the next stretch. */
static void slide_window(struct outlet *outlet, uint64_t now)
{
	struct stretches *held = &outlet->stretches;
	uint64_t size = 0, room = flight_cap(outlet) - flight_cap(outlet) / STRETCHES_IN_CAP;
	for (size_t i = 0; i < held->count; i++)
		size += held->items[i].records.size;
	bool was_cut_short = false;
	while (held->count > 1) {
		bool is_too_old = held->items[0].end <= window_start(outlet, now);
		if (!is_too_old && size <= room)
			break;
		was_cut_short |= !is_too_old;
		size -= held->items[0].records.size;
		if (held->items[0].book)
			namer_drop_book(held->items[0].book);
		stretches_drop_oldest(held);
	}
	if (was_cut_short)
		tell_of_cap(outlet, now);
}

/* Hands over all that is held. `now` has the clocks of this moment. */
static bool send(struct outlet *outlet, const struct run_part *now, shelf_stamp stamp,
		 struct error *err)
{
	struct parcel parcel = { outlet->stretches, stamp, outlet->place, outlet->file, *now };
	parcel.from = window_start(outlet, now->clock_ns);
	parcel.part.start = MAX(parcel.from, outlet->stretches.items[0].start);
	if (!courier_add(&outlet->courier, &parcel, err))
		return false;
	outlet->stretches = (struct stretches){ 0 };
	outlet->place = (struct series_file){ .fd = -1 };
	outlet->file = NULL;
	outlet->part = *now;
	outlet->part.number++;
	if (outlet->is_requested)
		outlet->files_for_request = outlet->part.number;
	outlet->is_requested = false;
	outlet->window_end = 0;
	return true;
}

static void close_books(struct outlet *outlet)
{
	for (size_t i = 0; outlet->courier.namer && i < outlet->stretches.count; i++)
		namer_close_book(outlet->stretches.items[i].book);
}

/* The next file is made first, so that a failure leaves this one as it is. */
static bool switch_file(struct outlet *outlet, const struct run_part *now, struct error *err)
{
	shelf_stamp stamp = shelf_next_stamp(&outlet->shelf);
	struct run_part part = *now;
	part.number++;
	struct series_file place;
	struct out_file *file = NULL;
	if (!series_file_create(&place, &outlet->shelf, stamp, err) ||
	    !(file = courier_open_file(&outlet->courier, &place, &part, err)) ||
	    !series_file_step_back(&outlet->place, &outlet->shelf, err) ||
	    !send(outlet, now, stamp, err)) {
		out_file_free(file);
		series_file_close(&place, &outlet->shelf);
		return false;
	}
	outlet->place = place;
	outlet->file = file;
	return series_file_come_forward(&outlet->place, &outlet->shelf, err);
}

bool outlet_turn(struct outlet *outlet, struct error *err)
{
	uint32_t number = present(outlet)->number + 1;
	struct run_part now = part_from_now(outlet);
	schedule_turn(outlet);
	if (outlet->file) {
		close_books(outlet);
		return switch_file(outlet, &now, err) &&
		       add_stretch(outlet, number, now.start, err);
	}
	present(outlet)->end = now.clock_ns;
	slide_window(outlet, now.clock_ns);
	if (outlet->is_requested && !courier_is_full(&outlet->courier)) {
		close_books(outlet);
		if (!send(outlet, &now, shelf_next_stamp(&outlet->shelf), err))
			return false;
	}
	return add_stretch(outlet, number, now.start, err);
}

void outlet_end_turn(struct outlet *outlet)
{
	outlet->size_at_turn = stretch_size(outlet);
}

bool outlet_tend(struct outlet *outlet, struct error *err)
{
	uint64_t files = outlet->courier.delivered.files;
	bool is_awaited = outlet_has_pending_request(outlet);
	if (!courier_tend(&outlet->courier, err))
		return false;
	if (is_awaited && !outlet_has_pending_request(outlet) &&
	    outlet->courier.delivered.files > files)
		notify(outlet->shelf.notifier, NOTICE_NOTE, "wrote %s",
		       outlet->courier.delivered.last_path);
	return true;
}

bool outlet_is_busy(const struct outlet *outlet)
{
	return outlet->courier.deliveries.count;
}

/* The end. */

void outlet_stop(struct outlet *outlet)
{
	outlet_hold_window(outlet);
	if (!is_single(outlet))
		outlet->last_stamp = shelf_next_stamp(&outlet->shelf);
}

static bool finish_single(struct outlet *outlet, struct error *err)
{
	SCOPED(buffer) struct buffer names = { 0 };
	if (outlet->courier.namer)
		namer_take_book(outlet->courier.namer, present(outlet)->book, &names);
	struct error later;
	struct out_file *file = outlet->file;
	bool ok = out_file_finish(file, &names, outlet->watch, err);
	struct delivered *delivered = &outlet->courier.delivered;
	*delivered = (struct delivered){ 1, file->samples, loss_total(&file->loss),
					 writer_size(file->writer) };
	snprintf(delivered->last_path, sizeof delivered->last_path, "%s", outlet->single.name);
	return record_file_commit(&outlet->single, ok ? err : &later) &&
	       (!writer_is_whole(file->writer) || !outlet->shelf.lends ||
		shelf_add(&outlet->shelf, 0, ok ? err : &later)) &&
	       ok;
}

static bool finish_series(struct outlet *outlet, struct error *err)
{
	struct error later;
	struct run_part now = part_from_now(outlet);
	/* A turn that failed may have left no stretch. */
	bool ok = !outlet->stretches.count || send(outlet, &now, outlet->last_stamp, err);
	return courier_finish(&outlet->courier, ok ? err : &later) && ok;
}

bool outlet_finish(struct outlet *outlet, struct record_result *result, struct error *err)
{
	bool ok = is_single(outlet) ? finish_single(outlet, err) : finish_series(outlet, err);
	result->written = outlet->courier.delivered;
	const struct naming_watch *watch = &outlet->options->naming_watch;
	if (outlet->courier.hook) {
		hook_wake(outlet->courier.hook);
		if (watch->end_command)
			watch->end_command(watch->context);
		hook_finish(outlet->courier.hook, outlet->options->stop_fd);
	}
	return ok;
}
