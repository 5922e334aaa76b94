#include "jobs/record/record.h"

#include "base/text.h"
#include "capture/control.h"
#include "convert/diagnosis.h"
#include "jobs/record/store.h"
#include "unwind/arch.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/utsname.h>

#define NEVER UINT64_MAX

enum {
	/* The longest time between passes, and so about what SIGKILL loses. */
	TICK_NS = 100 * 1000 * 1000,
	/* After a pass, side-band waits this long, so that an exec's records make one wakeup. */
	SIDE_BAND_PAUSE_NS = 5 * 1000 * 1000,
	/* While a file is being finished. */
	TEND_EVERY_NS = 4 * 1000 * 1000,
};

/* The first entries of `polled`; the session's follow. */
enum {
	POLL_STOP,
	POLL_COMMAND,
	POLL_CONTROL,
	POLL_REQUEST,
	OWN_POLLS,
};

struct recorder {
	const struct record_options *options;
	const struct notifier *notifier;
	const struct capture_system *system;
	struct record_result *result;
	struct control control;
	struct outlet *outlet;
	struct session_options session_options;
	struct session *session;
	struct record_store *store;
	ARRAY(struct pollfd) polled;
	uint64_t start_ns, end_ns, next_pass_ns, next_tick_ns;
	uint64_t side_band_from_ns;
	size_t gone_cgroups;
	bool is_done, has_waited_for_output;
	bool owes_answer; /* to a snapshot; later commands wait for it */
};

enum call_graph_mode record_default_call_graph(void)
{
	struct utsname names;
	bool can_unwind = !uname(&names) && unwind_arch_find(names.machine, REGS_ABI_64);
	return can_unwind ? CALL_GRAPH_AUTO : CALL_GRAPH_FP;
}

static bool check_unwinding(const struct recorder *recorder, struct error *err)
{
	if (!record_store_needs_unwinding(recorder->session) ||
	    record_default_call_graph() == CALL_GRAPH_AUTO)
		return true;
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "can't unwind while recording: pconv does not know this architecture's stacks");
	error_hint(err, "use --call-graph fp, or --call-graph dwarf and unwind elsewhere");
	return false;
}

static bool drain(struct recorder *recorder, struct error *err)
{
	return record_store_drain(recorder->store, err);
}

static bool make_pass(struct recorder *recorder, struct error *err)
{
	return drain(recorder, err) && record_store_end_round(recorder->store, err);
}

static bool has_dense_side_band(const struct record_options *options)
{
	return options->session.sampling.switch_events;
}

static bool prepare(struct recorder *recorder, struct error *err)
{
	const struct record_options *options = recorder->options;
	struct child *command = &recorder->result->command;
	struct session_options *session = &recorder->session_options;
	*session = options->session;
	if (!control_open(&recorder->control, options->control, err) ||
	    !(recorder->outlet = outlet_open(options, err)))
		return false;
	if (session->target.command &&
	    !child_spawn(command, session->target.command, options->origin,
			 outlet_is_stdout(recorder->outlet) ? STDERR_FILENO : -1, err))
		return false;

	session->system = recorder->system;
	session->command_pid = command->pid;
	/* A program's file is opened as soon as it is mapped, before it can be deleted. */
	session->batch_side_band = has_dense_side_band(options);
	session->may_substitute = true;
	session->stays_on = rotation_has_stretches(&options->rotation);
	recorder->session = session_open(session, err);
	if (!recorder->session || !check_unwinding(recorder, err))
		return false;
	recorder->store =
		record_store_open(options, recorder->outlet, recorder->session, session, err);
	/* Describing what already runs can take a while, and no sample should wait for that. */
	return recorder->store && make_pass(recorder, err);
}

static bool start_sampling(struct recorder *recorder, struct error *err)
{
	return session_start(recorder->session, err) &&
	       record_store_set_paused(recorder->store, false, err);
}

/* `event` is a name, or NULL for all. */
static bool switch_sampling(struct recorder *recorder, const char *event, bool is_on,
			    struct error *err)
{
	if (event && recorder->options->session.sampling.wall)
		return FAIL(err, STATUS_USAGE,
			    "under --wall all events start and stop together, so give no name");
	if (is_on)
		return session_enable(recorder->session, event, err) &&
		       (event || record_store_set_paused(recorder->store, false, err));
	return (event || record_store_set_paused(recorder->store, true, err)) &&
	       session_disable(recorder->session, event, err);
}

static bool start(struct recorder *recorder, struct error *err)
{
	const struct target_request *request = &recorder->options->session.target;
	struct child *command = &recorder->result->command;
	if (!request->start_paused && !request->delay_ns && !start_sampling(recorder, err))
		return false;
	if (command->pid && !child_release(command, err)) {
		recorder->result->could_not_run = true;
		return false;
	}
	uint64_t sampling_from = add_saturating(system_now_ns(), request->delay_ns);
	recorder->start_ns = request->delay_ns && !request->start_paused ? sampling_from : NEVER;
	recorder->end_ns =
		request->duration_ns ? add_saturating(sampling_from, request->duration_ns) : NEVER;
	return outlet_install(recorder->outlet, err);
}

static void end_with(struct recorder *recorder, enum record_end end)
{
	if (!recorder->is_done)
		recorder->result->end = end;
	recorder->is_done = true;
}

static void list_events(const struct recorder *recorder)
{
	const struct event_list *events = session_events(recorder->session);
	for (size_t i = 0; i < events->all.count; i++)
		if (events->all.items[i] != session_switch_event(recorder->session))
			notify(recorder->notifier, NOTICE_NOTE, "recording %s",
			       events->all.items[i]->name);
}

static void acknowledge(const struct recorder *recorder, const char *line)
{
	if (!control_acknowledge(&recorder->control))
		notify(recorder->notifier, NOTICE_WARNING, "can't acknowledge '%s': %s", line,
		       strerror(errno));
}

static bool take_snapshot(struct recorder *recorder, struct error *err)
{
	if (!rotation_has_stretches(&recorder->options->rotation))
		return FAIL(err, STATUS_USAGE, "that needs --keep or --switch-output");
	outlet_request_file(recorder->outlet);
	return recorder->owes_answer = true;
}

static bool obey(struct recorder *recorder, struct control_command command, struct error *err)
{
	bool ok = true;
	if (command.verb == CONTROL_UNKNOWN) {
		notify(recorder->notifier, NOTICE_WARNING,
		       "unknown control command '%s'; there are enable, disable, evlist, ping, "
		       "snapshot and stop",
		       command.line);
		return true;
	}
	if (command.verb == CONTROL_STOP)
		end_with(recorder, RECORD_TOLD_TO_STOP);
	else if (command.verb == CONTROL_ENABLE || command.verb == CONTROL_DISABLE)
		ok = switch_sampling(recorder, command.event, command.verb == CONTROL_ENABLE, err);
	else if (command.verb == CONTROL_EVLIST)
		list_events(recorder);
	else if (command.verb == CONTROL_SNAPSHOT)
		ok = take_snapshot(recorder, err);

	/* A request that makes no sense is no reason to end a recording. */
	if (!ok && err->status != STATUS_USAGE)
		return false;
	if (!ok)
		notify(recorder->notifier, NOTICE_WARNING, "%s: %s", command.line, err->message);
	if (!recorder->owes_answer)
		acknowledge(recorder, command.line);
	return true;
}

static void answer_snapshot(struct recorder *recorder)
{
	if (recorder->owes_answer && !outlet_has_pending_request(recorder->outlet)) {
		recorder->owes_answer = false;
		acknowledge(recorder, "snapshot");
	}
}

static bool serve_control(struct recorder *recorder, struct error *err)
{
	if (recorder->polled.items[POLL_CONTROL].revents &&
	    !control_receive(&recorder->control, err))
		return false;
	for (struct control_command command;
	     !recorder->owes_answer && (command = control_next(&recorder->control)).verb;)
		if (!obey(recorder, command, err))
			return false;
	return true;
}

static void serve_requests(struct recorder *recorder)
{
	const struct pollfd *polled = &recorder->polled.items[POLL_REQUEST];
	char bytes[256];
	if (polled->revents && read(polled->fd, bytes, sizeof bytes) > 0)
		outlet_request_file(recorder->outlet);
}

/* `is_for_outlet` says that nothing else needs a turn. */
static bool wait_for_work(struct recorder *recorder, bool *is_for_outlet, struct error *err)
{
	const struct child *command = &recorder->result->command;
	const struct session_descriptor *descriptors;
	size_t count = outlet_is_full(recorder->outlet)
			       ? 0
			       : session_descriptors(recorder->session, &descriptors);
	if (!ARRAY_RESERVE(&recorder->polled, OWN_POLLS + count))
		return FAIL_MEMORY(err);
	recorder->polled.count = OWN_POLLS + count;
	struct pollfd *polled = recorder->polled.items;
	polled[POLL_STOP] = (struct pollfd){ recorder->options->stop_fd, POLLIN };
	polled[POLL_COMMAND] = (struct pollfd){ command->pid ? command->exit_fd : -1, POLLIN };
	polled[POLL_CONTROL] =
		(struct pollfd){ recorder->owes_answer ? -1 : recorder->control.fd, POLLIN };
	bool takes_requests = rotation_has_stretches(&recorder->options->rotation);
	polled[POLL_REQUEST] =
		(struct pollfd){ takes_requests ? recorder->options->request_fd : -1, POLLIN };
	uint64_t now = system_now_ns();
	uint64_t until = MIN(recorder->next_pass_ns, MIN(recorder->start_ns, recorder->end_ns));
	until = MIN(until, record_store_next_drain_ns(recorder->store));
	until = MIN(until, outlet_due_ns(recorder->outlet));
	for (size_t i = 0; i < count; i++) {
		bool must_wait = descriptors[i].cpu < 0 && now < recorder->side_band_from_ns;
		polled[OWN_POLLS + i] =
			(struct pollfd){ must_wait ? -1 : descriptors[i].fd, POLLIN };
		if (must_wait)
			until = MIN(until, recorder->side_band_from_ns);
	}
	uint64_t wake = outlet_is_busy(recorder->outlet) ? MIN(until, now + TEND_EVERY_NS) : until;
	int timeout_ms = wake > now ? (int)((wake - now + 999999) / 1000000) : 0;
	int ready = poll(polled, OWN_POLLS + count, timeout_ms);
	*is_for_outlet = ready <= 0 && system_now_ns() < until;
	return ready >= 0 || errno == EINTR || FAIL_OS(err, errno, "can't wait for samples");
}

/* A large process takes long to dump its core, and the crash must not slide out of the window. */
static void watch_for_crash(struct recorder *recorder)
{
	const struct capture_system *system = recorder->system;
	pid_t pid = recorder->result->command.pid;
	if (!pid || !recorder->options->rotation.keep_ns)
		return;
	char task[16];
	snprintf(task, sizeof task, "%d", procfs_entry_of(procfs_at(system->proc_root), pid));
	SCOPED(buffer) struct buffer value = { 0 };
	if (system_task_status(system, task, "CoreDumping:", &value) &&
	    strchr(buffer_text(&value), '1'))
		outlet_hold_window(recorder->outlet);
}

/* Warns when more are gone than before. */
static bool all_cgroups_are_gone(struct recorder *recorder, const struct target *target)
{
	SCOPED(buffer) struct buffer names = { 0 };
	size_t gone = 0;
	for (size_t i = 0; i < target->cgroups.count; i++)
		if (target_cgroup_is_gone(&target->cgroups.items[i]))
			buffer_printf(&names, "%s%s", gone++ ? ", " : "",
				      target->cgroups.items[i].name);
	if (gone > recorder->gone_cgroups)
		notify(recorder->notifier, NOTICE_WARNING,
		       "no more samples can come from the cgroup %s, which has been removed",
		       buffer_text(&names));
	recorder->gone_cgroups = gone;
	return gone && gone == target->cgroups.count;
}

static bool target_has_ended(struct recorder *recorder, bool is_tick)
{
	struct child *command = &recorder->result->command;
	if (command->pid &&
	    (command->exit_fd < 0 || recorder->polled.items[POLL_COMMAND].revents) &&
	    child_has_ended(command))
		return true;
	const struct target *target = session_target(recorder->session);
	if (is_tick && all_cgroups_are_gone(recorder, target))
		return !command->pid;
	return is_tick && !command->pid && target->kind == TARGET_TASKS &&
	       !target_is_alive(target, recorder->system);
}

static bool was_woken_by_side_band(const struct recorder *recorder)
{
	const struct session_descriptor *descriptors;
	size_t count = session_descriptors(recorder->session, &descriptors);
	for (size_t i = 0; i < count && OWN_POLLS + i < recorder->polled.count; i++)
		if (descriptors[i].cpu < 0)
			return recorder->polled.items[OWN_POLLS + i].revents;
	return false;
}

static bool do_work(struct recorder *recorder, struct error *err)
{
	uint64_t now = system_now_ns();
	/* Such passes can be many, so they leave the round, and the writing, to the next. */
	bool is_for_mappings =
		was_woken_by_side_band(recorder) && !has_dense_side_band(recorder->options);
	bool is_early = now < recorder->next_pass_ns &&
			(is_for_mappings || recorder->options->session.sampling.wall);
	if (!is_early)
		recorder->next_pass_ns = now + TICK_NS;
	else if (is_for_mappings)
		recorder->side_band_from_ns = now + SIDE_BAND_PAUSE_NS;
	bool is_tick = now >= recorder->next_tick_ns;
	if (is_tick) {
		recorder->next_tick_ns = now + TICK_NS;
		watch_for_crash(recorder);
	}
	if (now >= recorder->start_ns) {
		recorder->start_ns = NEVER;
		if (!start_sampling(recorder, err))
			return false;
	}
	serve_requests(recorder);
	if (!serve_control(recorder, err))
		return false;

	if (target_has_ended(recorder, is_tick))
		end_with(recorder, RECORD_TARGET_ENDED);
	if (recorder->polled.items[POLL_STOP].revents)
		end_with(recorder, RECORD_INTERRUPTED);
	if (now >= recorder->end_ns)
		end_with(recorder, RECORD_TOLD_TO_STOP);
	if (recorder->is_done)
		return true;
	if (!outlet_is_full(recorder->outlet))
		return is_early ? drain(recorder, err) : make_pass(recorder, err);
	recorder->has_waited_for_output = true;
	return record_store_end_round(recorder->store, err);
}

static void stop_at_size_limit(struct recorder *recorder)
{
	if (recorder->is_done || !outlet_is_at_limit(recorder->outlet))
		return;
	SCOPED(buffer) struct buffer size = { 0 };
	text_append_size(&size, recorder->options->rotation.max_size);
	notify(recorder->notifier, NOTICE_NOTE,
	       "the file has reached --max-size (%s), so recording ends", buffer_text(&size));
	end_with(recorder, RECORD_TOLD_TO_STOP);
}

static bool take_turn(struct recorder *recorder, struct error *err)
{
	bool is_for_outlet;
	if (!wait_for_work(recorder, &is_for_outlet, err) ||
	    (!is_for_outlet && !do_work(recorder, err)))
		return false;
	stop_at_size_limit(recorder);
	if (!recorder->is_done && !record_store_tend(recorder->store, err))
		return false;
	answer_snapshot(recorder);
	return true;
}

static bool sample_until_done(struct recorder *recorder, struct error *err)
{
	recorder->next_pass_ns = recorder->next_tick_ns = system_now_ns() + TICK_NS;
	while (!recorder->is_done)
		if (!take_turn(recorder, err))
			return false;
	return record_store_set_paused(recorder->store, true, err) &&
	       session_stop(recorder->session, err) && make_pass(recorder, err) &&
	       session_count_loss(recorder->session, &recorder->result->loss, err);
}

static void advise_on_loss(const struct recorder *recorder)
{
	const struct record_result *result = recorder->result;
	const struct session_loss *loss = &result->loss;
	const struct attr *attr = &session_events(recorder->session)->all.items[0]->attr;
	char more_room[64] = "raise 'ulimit -l', which limits them";
	if (!session_rings_were_shrunk(recorder->session))
		snprintf(more_room, sizeof more_room, "-m %zuK",
			 4 * (session_ring_size(recorder->session) >> 10));
	bool is_slow = recorder->has_waited_for_output;
	char remedy[192];
	snprintf(remedy, sizeof remedy, "%s (%s)%s or %s",
		 is_slow ? "the output fell behind; try a faster one" : "try larger rings",
		 is_slow ? "a file, and no high level of -z" : more_room,
		 attr->sample_type & SAMPLE_STACK_USER ? ", smaller samples (--call-graph fp)" : "",
		 attr->flags & ATTR_FREQ ? "a lower rate (-F)" : "a longer period (-c)");
	struct loss totals = { .in_closing_totals = loss->samples,
			       .side_band = loss->side_band,
			       .throttles = loss->throttles };
	diagnose_loss(&totals, result->samples, (struct loss_details){ loss->may_be_more, remedy },
		      recorder->notifier);
}

static bool record_and_finish(struct recorder *recorder, struct error *err)
{
	struct error later;
	bool ok = sample_until_done(recorder, err);
	recorder->result->has_stopped = true;
	recorder->result->has_seen_crash = recorder->result->end == RECORD_TARGET_ENDED &&
					   recorder->result->command.fatal_signal;
	if (!record_store_finish(recorder->store, recorder->result, &later)) {
		/* The same failure, with word of what became of the file. */
		if (ok || later.os_error == err->os_error)
			*err = later;
		ok = false;
	}
	answer_snapshot(recorder);
	if (ok)
		advise_on_loss(recorder);
	return ok;
}

bool record_run(const struct record_options *options, struct record_result *result,
		struct error *err)
{
	*result = (struct record_result){ 0 };
	struct recorder recorder = {
		.options = options,
		.notifier = options->session.notifier,
		.system = options->session.system ? options->session.system : &real_system,
		.result = result,
	};
	bool ok = prepare(&recorder, err) && start(&recorder, err) &&
		  record_and_finish(&recorder, err);
	if (!result->has_abandoned_threads) {
		outlet_free(recorder.outlet);
		record_store_free(recorder.store);
	}
	session_close(recorder.session);
	control_close(&recorder.control);
	free(recorder.polled.items);
	return ok;
}
