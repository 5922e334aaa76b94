#include "format/recording.h"

#include "format/event_names.h"
#include "format/hiperf_stacks.h"
#include "format/limits.h"

#include <inttypes.h>
#include <stdlib.h>

void recording_free(struct recording *recording)
{
	event_list_free(&recording->events);
	free(recording->command_line.items);
	free(recording->build_ids.items);
	free(recording->groups.items);
	event_names_free(recording->event_names);
	hiperf_stacks_free(recording->hiperf_stacks);
	stored_names_free(&recording->names);
	arena_free(&recording->arena);
	memset(recording, 0, sizeof *recording);
}

/* Counts bytes that the recording is about to keep for good. */
static bool charge(struct recording *recording, size_t size, struct error *err)
{
	if (size > LIMIT_FEATURE_BYTES - recording->feature_bytes)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the features are larger than the limit of %d MB",
			    LIMIT_FEATURE_BYTES >> 20);
	recording->feature_bytes += size;
	return true;
}

static bool keep_text(struct recording *recording, struct cursor *c, const char **text,
		      struct error *err)
{
	struct bytes read = read_text(c, "text");
	/* Sections are kept with a NUL after them, but text inside one may lack its own. */
	const char *kept = read.data[read.size] ? arena_text(&recording->arena,
							     (const char *)read.data, read.size)
						: (const char *)read.data;
	if (!kept)
		return FAIL_MEMORY(err);
	*text = read.size ? kept : "";
	return true;
}

static bool check_list_length(uint32_t count, struct error *err)
{
	if (count > LIMIT_FEATURE_ITEMS)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "a feature lists more than the limit of %d items", LIMIT_FEATURE_ITEMS);
	return true;
}

static bool decode_command_line(struct recording *recording, struct cursor *c, struct error *err)
{
	uint32_t count = read_command_line_length(c);
	if (!check_list_length(count, err))
		return false;
	recording->command_line.count = 0;
	while (count--) {
		const char *word;
		if (!keep_text(recording, c, &word, err))
			return false;
		if (!ARRAY_PUSH(&recording->command_line, word))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool decode_groups(struct recording *recording, struct cursor *c, struct error *err)
{
	uint32_t count = read_group_count(c);
	if (!check_list_length(count, err))
		return false;
	recording->groups.count = 0;
	while (count--) {
		struct event_group group;
		if (!keep_text(recording, c, &group.name, err))
			return false;
		group.leader = cursor_u32(c, "leader");
		group.members = cursor_u32(c, "members");
		if (!ARRAY_PUSH(&recording->groups, group))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool add_build_id(struct recording *recording, struct build_id_entry entry,
			 struct error *err)
{
	if (recording->build_ids.count >= LIMIT_BUILD_IDS)
		return FAIL(err, STATUS_UNSUPPORTED, "more build ids than the limit of %d",
			    LIMIT_BUILD_IDS);
	return ARRAY_PUSH(&recording->build_ids, entry) || FAIL_MEMORY(err);
}

static bool decode_build_ids(struct recording *recording, struct cursor *c, struct error *err)
{
	for (struct build_id_entry entry; read_build_id(c, &entry);)
		if (!add_build_id(recording, entry, err))
			return false;
	return true;
}

static bool decode_hiperf_stacks(struct recording *recording, struct cursor *c, struct error *err)
{
	struct hiperf_stacks *table = hiperf_stacks_read(c, err);
	if (!table)
		return false;
	hiperf_stacks_free(recording->hiperf_stacks);
	recording->hiperf_stacks = table;
	return true;
}

static void decode_numbers(struct recording *r, unsigned feature, struct cursor *c)
{
	if (feature == FEATURE_NRCPUS) {
		r->cpus_available = cursor_u32(c, "available");
		r->cpus_online = cursor_u32(c, "online");
	} else if (feature == FEATURE_TOTAL_MEM) {
		r->total_memory_kb = cursor_u64(c, "kb");
	} else if (feature == FEATURE_CLOCKID) {
		r->clock_resolution_ns = cursor_u64(c, "resolution");
	} else if (feature == FEATURE_SAMPLE_TIME) {
		r->sample_times.present = true;
		r->sample_times.first = cursor_u64(c, "first");
		r->sample_times.last = cursor_u64(c, "last");
	} else if (feature == FEATURE_COMPRESSED) {
		r->compression.present = true;
		r->compression.version = cursor_u32(c, "version");
		r->compression.type = cursor_u32(c, "type");
		r->compression.level = cursor_u32(c, "level");
		r->compression.ratio = cursor_u32(c, "ratio");
		r->compression.chunk_limit = cursor_u32(c, "chunk_limit");
	} else if (feature == FEATURE_CLOCK_DATA && cursor_u32(c, "version") == 1) {
		r->clock.present = true;
		r->clock.clockid = cursor_u32(c, "clockid");
		r->clock.wall_ns = cursor_u64(c, "wall_ns");
		r->clock.clock_ns = cursor_u64(c, "clock_ns");
	}
}

/* The section is kept, and has passed its check. */
static bool decode_feature(struct recording *r, unsigned feature, struct cursor *c,
			   struct error *err)
{
	switch (feature) {
	case FEATURE_HOSTNAME:
		return keep_text(r, c, &r->hostname, err);
	case FEATURE_OSRELEASE:
		return keep_text(r, c, &r->os_release, err);
	case FEATURE_VERSION:
		return keep_text(r, c, &r->perf_version, err);
	case FEATURE_ARCH:
		return keep_text(r, c, &r->arch, err);
	case FEATURE_CPUDESC:
		return keep_text(r, c, &r->cpu_description, err);
	case FEATURE_CPUID:
		return keep_text(r, c, &r->cpuid, err);
	case FEATURE_CMDLINE:
		return decode_command_line(r, c, err);
	case FEATURE_GROUP_DESC:
		return decode_groups(r, c, err);
	case FEATURE_BUILD_ID:
		return decode_build_ids(r, c, err);
	case FEATURE_EVENT_DESC:
		return event_names_from_descriptions(r, c, err);
	case FEATURE_TRACING_DATA:
		return event_names_from_tracing_data(r, r->features[feature], err);
	case FEATURE_SIMPLEPERF_META_INFO:
		return event_names_from_simpleperf(r, c, err);
	case FEATURE_HIPERF_STACK_TABLE:
		return decode_hiperf_stacks(r, c, err);
	default:
		decode_numbers(r, feature, c);
		return true;
	}
}

bool recording_add_feature(struct recording *recording, unsigned feature, struct bytes section,
			   uint64_t offset, struct error *err)
{
	if (feature >= FEATURE_LIMIT || (!section.size && !feature_is_flag(feature)))
		return true;
	if (!feature_check(recording, feature, section, offset, err))
		return false;

	bool ok = charge(recording, section.size, err);
	if (ok && !section.size) {
		recording->features[feature] = (struct bytes){ (const uint8_t *)"", 0 };
	} else if (ok) {
		char *copy =
			arena_text(&recording->arena, (const char *)section.data, section.size);
		if (!copy)
			return FAIL_MEMORY(err);
		recording->features[feature] = (struct bytes){ (uint8_t *)copy, section.size };
		struct cursor c = cursor_over(copy, section.size, recording->big_endian);
		ok = decode_feature(recording, feature, &c, err);
	}
	if (!ok && err->status != STATUS_SYSTEM)
		err->offset = offset;
	return ok;
}

static bool apply_build_id(struct recording *recording, const struct record *record,
			   struct error *err)
{
	const struct rec_build_id *body = &record->build_id;
	size_t length = strlen(body->path);
	if (!charge(recording, length, err))
		return false;
	struct build_id_entry entry = { body->pid, record->raw.misc & MISC_CPU_MODE, body->id,
					arena_text(&recording->arena, body->path, length) };
	return entry.path ? add_build_id(recording, entry, err) : FAIL_MEMORY(err);
}

static bool apply_event_type(struct recording *recording, const struct record *record,
			     struct error *err)
{
	struct bytes stored = { record->raw.data, record->raw.size };
	if (is_names_record(stored))
		return stored_names_add_record(&recording->names, stored, err);
	if (is_run_record(stored)) {
		if (!recording->run.present)
			recording->run = run_part_decode(stored);
		return true;
	}
	return recording_add_event_type(recording, record->event_type.config,
					record->event_type.name, err);
}

static bool apply_event_update(struct event_list *events, const struct rec_event_update *update,
			       struct error *err)
{
	const struct event *event = event_list_find(events, update->id);
	if (update->kind != UPDATE_NAME || (!event && events->all.count != 1))
		return true;
	return event_set_name(events, events->all.items[event ? event->index : 0], update->text,
			      err);
}

static bool apply_extra_ids(struct event_list *events, struct words pairs, struct error *err)
{
	for (size_t i = 0; i < pairs.count; i += 2) {
		uint64_t index = words_at(pairs, i);
		if (index >= events->all.count)
			return FAIL(err, STATUS_MALFORMED,
				    "SIMPLEPERF_EVENT_ID record: there is no event %" PRIu64,
				    index);
		if (!event_list_add_id(events, events->all.items[index], words_at(pairs, i + 1),
				       err))
			return false;
	}
	return true;
}

static void apply_time_conversion(struct recording *recording, const struct rec_time_conv *body)
{
	recording->time_conversion = (struct time_conversion){
		.present = true,
		.has_zero = !body->extended || body->has_zero,
		.is_short = body->is_short,
		.shift = body->shift,
		.multiplier = body->multiplier,
		.zero = body->zero,
		.cycles = body->cycles,
		.mask = body->mask,
	};
}

static bool apply_section(struct recording *recording, const struct record *record,
			  uint64_t feature, struct bytes section, struct error *err)
{
	if (feature >= FEATURE_LIMIT)
		return true;
	uint64_t offset = record->raw.offset;
	if (section.size && record->raw.data)
		offset += (uint64_t)(section.data - record->raw.data);
	return recording_add_feature(recording, (unsigned)feature, section, offset, err);
}

bool recording_is_changed_by(uint32_t record_type)
{
	switch (record_type) {
	case RECORD_ATTR:
	case RECORD_EVENT_TYPE:
	case RECORD_TRACING_DATA:
	case RECORD_BUILD_ID:
	case RECORD_EVENT_UPDATE:
	case RECORD_TIME_CONV:
	case RECORD_FEATURE:
	case RECORD_SIMPLEPERF_EVENT_ID:
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return true;
	default:
		return false;
	}
}

static bool apply(struct recording *recording, const struct record *r, struct error *err)
{
	switch (r->raw.type) {
	case RECORD_ATTR:
		return event_list_add(&recording->events, &r->attr.attr, r->attr.ids, err) &&
		       event_names_catch_up(recording, err);
	case RECORD_EVENT_TYPE:
		return apply_event_type(recording, r, err);
	case RECORD_TRACING_DATA:
		return apply_section(recording, r, FEATURE_TRACING_DATA, r->tracing_data.data, err);
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return apply_section(recording, r, FEATURE_TRACING_DATA, r->blob.data, err);
	case RECORD_FEATURE:
		return apply_section(recording, r, r->feature.id, r->feature.section, err);
	case RECORD_BUILD_ID:
		return apply_build_id(recording, r, err);
	case RECORD_EVENT_UPDATE:
		return apply_event_update(&recording->events, &r->event_update, err);
	case RECORD_SIMPLEPERF_EVENT_ID:
		return apply_extra_ids(&recording->events, r->simpleperf_event_id.pairs, err);
	case RECORD_TIME_CONV:
		apply_time_conversion(recording, &r->time_conv);
		return true;
	default:
		return true;
	}
}

bool recording_apply(struct recording *recording, const struct record *record, struct error *err)
{
	if (apply(recording, record, err))
		return true;
	if (err->offset == NO_OFFSET && err->status != STATUS_SYSTEM)
		err->offset = record->raw.offset;
	return false;
}

size_t recording_stored_chain(const struct recording *recording, const struct sample *sample,
			      uint64_t *chain)
{
	return recording->hiperf_stacks
		       ? hiperf_stacks_expand(recording->hiperf_stacks, sample, chain)
		       : 0;
}

bool recording_kernel_is_before(const struct recording *recording, unsigned major, unsigned minor)
{
	if (!recording->os_release)
		return false;
	char *rest;
	unsigned long own = strtoul(recording->os_release, &rest, 10);
	return *rest == '.' &&
	       (own < major || (own == major && strtoul(rest + 1, NULL, 10) < minor));
}

struct clock_data recording_clock(const struct recording *recording)
{
	const struct run_part *run = &recording->run;
	if (recording->clock.present || !run->wall_ns)
		return recording->clock;
	return (struct clock_data){ true, .wall_ns = run->wall_ns, .clock_ns = run->clock_ns };
}

bool recording_is_by_pconv(const struct recording *recording)
{
	return recording->perf_version &&
	       !strncmp(recording->perf_version, "pconv", strlen("pconv"));
}
