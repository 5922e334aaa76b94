#include "capture/sampling/session.h"
#include "lib/boundary.h"

struct pconv_capture {
	struct arena text;
	const char *events;
	struct boundary_notifier notifier;
	struct session_options options;
	struct session *session;
	struct boundary_record record;
};

static bool open_capture(struct pconv_capture *self, const struct pconv_capture_options *given,
			 struct error *err)
{
	struct pconv_capture_options options;
	if (!boundary_load_options(&options, sizeof options, given,
				   PCONV_CAPTURE_CALLCHAIN | PCONV_CAPTURE_ALL_CPUS, err))
		return false;
	const char **texts[] = { &options.events, &options.pids, &options.tids, &options.cpus };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (!boundary_keep(&self->text, texts[i], err))
			return false;

	bool all_cpus = options.flags & PCONV_CAPTURE_ALL_CPUS;
	self->events = options.events;
	self->options = (struct session_options){
		.system = &real_system,
		.notifier =
			boundary_notifier(&self->notifier, options.notice, options.notice_context),
		.target = { .pids = options.pids,
			    .tids = options.tids,
			    .cpus = options.cpus,
			    .all_cpus = all_cpus,
			    .start_paused = true },
		.own_thread = !options.pids && !options.tids && !options.cpus && !all_cpus,
		.events = &self->events,
		.event_count = self->events ? 1 : 0,
		.sampling = { .frequency = options.frequency,
			      .period = options.period,
			      .call_graph = { options.flags & PCONV_CAPTURE_CALLCHAIN
						      ? CALL_GRAPH_FP
						      : CALL_GRAPH_NONE },
			      .fields = SAMPLE_CPU },
		.ring_size = (size_t)MIN(options.ring_size, SIZE_MAX / 2),
		.wakeup_bytes = (uint32_t)MIN(options.wakeup_bytes, UINT32_MAX),
	};
	return (self->session = session_open(&self->options, err));
}

enum pconv_status pconv_capture_open(const struct pconv_capture_options *options,
				     struct pconv_capture **capture, struct pconv_error *error)
{
	struct error err;
	*capture = calloc(1, sizeof **capture);
	bool ok = *capture ? open_capture(*capture, options, &err) : FAIL_MEMORY(&err);
	if (!ok)
		pconv_capture_close(capture);
	return boundary_status(ok, &err, error);
}

enum pconv_status pconv_capture_enable(struct pconv_capture *capture, struct pconv_error *error)
{
	struct error err;
	return boundary_status(session_enable(capture->session, NULL, &err), &err, error);
}

enum pconv_status pconv_capture_disable(struct pconv_capture *capture, struct pconv_error *error)
{
	struct error err;
	return boundary_status(session_disable(capture->session, NULL, &err), &err, error);
}

size_t pconv_capture_descriptors(const struct pconv_capture *capture, int *fds, size_t room)
{
	const struct session_descriptor *list;
	size_t count = session_descriptors(capture->session, &list);
	for (size_t i = 0; i < MIN(count, room); i++)
		fds[i] = list[i].fd;
	return count;
}

enum pconv_status pconv_capture_next(struct pconv_capture *capture,
				     const struct pconv_record **record, struct pconv_error *error)
{
	struct error err;
	const struct raw_record *raw;
	bool ok = session_next(capture->session, &raw, &err) &&
		  (!raw || boundary_show_record(&capture->record, raw, HOST_BIG_ENDIAN, &err));
	*record = ok && raw ? &capture->record.shown : NULL;
	return boundary_status(ok, &err, error);
}

enum pconv_status pconv_capture_lost(struct pconv_capture *capture, uint64_t *samples,
				     struct pconv_error *error)
{
	struct error err;
	struct session_loss loss;
	bool ok = session_count_loss(capture->session, &loss, &err);
	*samples = ok ? loss.samples : 0;
	return boundary_status(ok, &err, error);
}

void pconv_capture_close(struct pconv_capture **capture)
{
	struct pconv_capture *self = *capture;
	if (!self)
		return;
	session_close(self->session);
	free(self->record.callchain.items);
	arena_free(&self->text);
	free(self);
	*capture = NULL;
}
