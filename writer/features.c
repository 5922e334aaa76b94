#include "writer/features.h"

#include "writer/stub_tracing.h"

enum {
	TEXT_ALIGNMENT = 64,
	ATTR_SIZE_PORTABLE = 128,
	ATTR_SIZE_WITH_CONFIG3 = 136,
};

#define ATTR_FLAGS_PORTABLE (ATTR_DEFER_CALLCHAIN - 1)

uint32_t attr_size_for(const struct recording *recording)
{
	uint32_t size = ATTR_SIZE_PORTABLE;
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct attr *attr = &recording->events.all.items[i]->attr;
		if (attr->config4)
			return ATTR_SIZE_KNOWN;
		if (attr->config3)
			size = ATTR_SIZE_WITH_CONFIG3;
	}
	return size;
}

struct attr attr_to_store(const struct attr *attr)
{
	struct attr portable = *attr;
	/* Joined chains say when they are cut, so no length must pass for the limit on depth. */
	if (attr->flags & ATTR_DEFER_CALLCHAIN)
		portable.max_stack = UINT16_MAX;
	portable.flags &= ATTR_FLAGS_PORTABLE;
	portable.aux_action = 0;
	return portable;
}

/* An absent text is written empty, because perf's JSON converter crashes without the feature. */
static bool encode_text(const char *text, struct buffer *out)
{
	size_t length = text ? strlen(text) : 0;
	size_t padded = align_up(length + 1, TEXT_ALIGNMENT);
	buffer_append_uint(out, padded, 4);
	buffer_append(out, text, length);
	buffer_append_zeros(out, padded - length);
	return true;
}

static bool encode_command_line(const struct recording *recording, struct buffer *out)
{
	buffer_append_uint(out, recording->command_line.count, 4);
	for (size_t i = 0; i < recording->command_line.count; i++)
		encode_text(recording->command_line.items[i], out);
	return recording->command_line.count;
}

static bool encode_events(const struct recording *recording, struct buffer *out)
{
	uint32_t attr_size = attr_size_for(recording);
	buffer_append_uint(out, recording->events.all.count, 4);
	buffer_append_uint(out, attr_size, 4);
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct event *event = recording->events.all.items[i];
		struct attr attr = attr_to_store(&event->attr);
		attr_encode(&attr, attr_size, out);
		buffer_append_uint(out, event->ids.count, 4);
		encode_text(event->name, out);
		words_encode(words_of(event->ids.items, event->ids.count), out);
	}
	return recording->events.all.count;
}

static bool encode_groups(const struct recording *recording, struct buffer *out)
{
	buffer_append_uint(out, recording->groups.count, 4);
	for (size_t i = 0; i < recording->groups.count; i++) {
		const struct event_group *group = &recording->groups.items[i];
		encode_text(group->name ? group->name : "{anon_group}", out);
		buffer_append_uint(out, group->leader, 4);
		buffer_append_uint(out, group->members, 4);
	}
	return recording->groups.count;
}

bool build_id_encode(const struct build_id_entry *entry, struct buffer *out, struct error *err)
{
	struct record record = {
		.raw = { .type = RECORD_BUILD_ID, .misc = entry->mode | MISC_BUILD_ID_SIZE },
		.build_id = { entry->pid, entry->id, entry->path },
	};
	return record_encode(&record, out, err);
}

/* An entry whose path is too long for a record names no file that could be opened. */
static bool encode_build_ids(const struct recording *recording, struct buffer *out)
{
	bool any = false;
	struct error ignored;
	for (size_t i = 0; i < recording->build_ids.count; i++)
		any |= build_id_encode(&recording->build_ids.items[i], out, &ignored);
	return any;
}

static bool encode_numbers(struct buffer *out, size_t width, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_append_uint(out, numbers[i], width);
	return true;
}

#define NUMBERS(out, width, ...)                                \
	encode_numbers(out, width, (uint64_t[]){ __VA_ARGS__ }, \
		       COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

/* May leave bytes behind when it returns false. */
static bool encode_fields(const struct recording *r, const struct compression *z, unsigned feature,
			  struct buffer *out)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return !r->features[feature].data && stub_tracing_data(r, out);
	case FEATURE_BUILD_ID:
		return encode_build_ids(r, out);
	case FEATURE_HOSTNAME:
		return encode_text(r->hostname, out);
	case FEATURE_OSRELEASE:
		return encode_text(r->os_release, out);
	case FEATURE_VERSION:
		return encode_text(r->perf_version, out);
	case FEATURE_ARCH:
		return encode_text(r->arch, out);
	case FEATURE_CPUDESC:
		return encode_text(r->cpu_description, out);
	case FEATURE_CPUID:
		return encode_text(r->cpuid, out);
	case FEATURE_NRCPUS:
		return r->cpus_available && NUMBERS(out, 4, r->cpus_available, r->cpus_online);
	case FEATURE_TOTAL_MEM:
		return r->total_memory_kb && NUMBERS(out, 8, r->total_memory_kb);
	case FEATURE_CMDLINE:
		return encode_command_line(r, out);
	case FEATURE_EVENT_DESC:
		return encode_events(r, out);
	case FEATURE_GROUP_DESC:
		return encode_groups(r, out);
	case FEATURE_SAMPLE_TIME:
		return r->sample_times.present &&
		       NUMBERS(out, 8, r->sample_times.first, r->sample_times.last);
	case FEATURE_CLOCKID:
		return r->clock_resolution_ns && NUMBERS(out, 8, r->clock_resolution_ns);
	case FEATURE_COMPRESSED:
		return z->present &&
		       NUMBERS(out, 4, z->version, z->type, z->level, z->ratio, z->chunk_limit);
	case FEATURE_CLOCK_DATA:
		return r->clock.present && NUMBERS(out, 4, 1, r->clock.clockid) &&
		       NUMBERS(out, 8, r->clock.wall_ns, r->clock.clock_ns);
	default:
		return false;
	}
}

/* These describe how the recording was stored where it was read from. */
static bool is_about_storage(unsigned feature)
{
	return feature == FEATURE_AUXTRACE || feature == FEATURE_DIR_FORMAT ||
	       feature == FEATURE_COMPRESSED;
}

bool feature_encode(const struct recording *recording, const struct compression *compression,
		    unsigned feature, struct buffer *out)
{
	size_t start = out->size;
	if (encode_fields(recording, compression, feature, out))
		return true;
	out->size = start;

	struct bytes section = recording->features[feature];
	if (!section.data || is_about_storage(feature))
		return false;
	buffer_append(out, section.data, section.size);
	return true;
}
