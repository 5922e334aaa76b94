#include "lib/boundary.h"

#include <stdio.h>

const char *pconv_version(void)
{
	return PCONV_VERSION;
}

enum pconv_status boundary_status(bool ok, const struct error *err, struct pconv_error *error)
{
	if (ok)
		return PCONV_OK;
	if (error) {
		*error = (struct pconv_error){ (enum pconv_status)err->status, err->os_error,
					       err->offset };
		snprintf(error->name, sizeof error->name, "%s", err->name ? err->name : "");
		snprintf(error->hint, sizeof error->hint, "%s", err->hint);
		error_describe(err, error->message, sizeof error->message);
	}
	return (enum pconv_status)err->status;
}

bool boundary_load_options(void *options, size_t size, const void *given, uint64_t known_flags,
			   struct error *err)
{
	memset(options, 0, size);
	if (!given)
		return true;
	uint64_t given_size = load_u64(given, HOST_BIG_ENDIAN);
	if (given_size < sizeof given_size)
		return FAIL(err, STATUS_USAGE, "the options' size is not set");
	memcpy(options, given, MIN(given_size, size));

	bool is_newer =
		load_u64((uint8_t *)options + sizeof given_size, HOST_BIG_ENDIAN) & ~known_flags;
	for (size_t i = size; i < given_size; i++)
		is_newer |= ((const uint8_t *)given)[i];
	return !is_newer || FAIL(err, STATUS_UNSUPPORTED,
				 "libpconv " PCONV_VERSION " does not know some of the options");
}

bool boundary_keep(struct arena *arena, const char **text, struct error *err)
{
	return !*text || (*text = arena_text(arena, *text, strlen(*text))) || FAIL_MEMORY(err);
}

bool boundary_need(const void *argument, const char *name, struct error *err)
{
	return argument || FAIL(err, STATUS_USAGE, "the argument '%s' is NULL", name);
}

static void pass_notice(void *context, const struct notice *notice)
{
	const struct boundary_notifier *self = context;
	char text[NOTICE_TEXT_SIZE];
	notice_describe(notice, text);
	self->notice(self->context, notice->level == NOTICE_WARNING, text);
}

const struct notifier *boundary_notifier(struct boundary_notifier *self, pconv_notice_fn *notice,
					 void *context)
{
	*self = (struct boundary_notifier){ { notice ? pass_notice : NULL, NULL, self },
					    notice,
					    context };
	return &self->notifier;
}

static bool show_sample(struct boundary_record *record, struct error *err)
{
	const struct sample *sample = &record->decoded.sample;
	if (!ARRAY_RESERVE(&record->callchain, sample->callchain.count))
		return FAIL_MEMORY(err);
	for (size_t i = 0; i < sample->callchain.count; i++)
		record->callchain.items[i] = words_at(sample->callchain, i);

	struct pconv_record *shown = &record->shown;
	shown->pid = sample->pid;
	shown->tid = sample->tid;
	shown->cpu = sample->cpu;
	shown->ip = sample->ip;
	shown->period = sample->period;
	shown->callchain = record->callchain.items;
	shown->callchain_count = sample->callchain.count;
	return true;
}

bool boundary_show_record(struct boundary_record *record, const struct raw_record *raw,
			  bool big_endian, struct error *err)
{
	if (!record_decode(raw, big_endian, &record->decoded, err))
		return false;
	const char *type_name = record_type_name(raw->type);
	bool has_trailer = raw->event && raw->type != RECORD_SAMPLE;
	const struct record_trailer *trailer = &record->decoded.trailer;
	record->shown = (struct pconv_record){ .type = raw->type,
					       .misc = raw->misc,
					       .type_name = type_name ? type_name : "UNKNOWN",
					       .event = raw->event ? raw->event->name : NULL,
					       .data = raw->data,
					       .size = raw->size,
					       .offset = raw->offset,
					       .time = raw->time,
					       .big_endian = big_endian,
					       .pid = has_trailer ? trailer->pid : -1,
					       .tid = has_trailer ? trailer->tid : -1,
					       .cpu = has_trailer ? trailer->cpu : -1 };
	return raw->type != RECORD_SAMPLE || show_sample(record, err);
}
