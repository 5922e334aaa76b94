/* tool_layouts: the bodies of the records that perf, simpleperf and hiperf add themselves. */
#include "format/codec.h"

enum {
	NAME_SIZE = 64,
	BUILD_ID_FIELD_SIZE = 24,
};

void layout_empty(struct codec *c, struct record *r)
{
	(void)c;
	(void)r;
}

static void decode_attr(struct cursor *in, struct attr *attr)
{
	uint32_t size = 0;
	if (cursor_left(in) >= 8)
		size = load_u32(in->data + in->position + 4, in->big_endian);
	if (size && size < ATTR_SIZE_FIRST)
		cursor_fail(in, "attr", "states a size below 64");
	attr_decode(cursor_bytes(in, size ? size : ATTR_SIZE_FIRST, "attr"), in->big_endian, attr);
}

void layout_attr(struct codec *c, struct record *r)
{
	if (c->in)
		decode_attr(c->in, &r->attr.attr);
	else
		attr_encode(&r->attr.attr, MAX(r->attr.attr.size, ATTR_SIZE_FIRST), c->out);
	codec_words(c, &r->attr.ids, codec_left(c) / 8, 1, "ids");
}

void layout_event_type(struct codec *c, struct record *r)
{
	codec_u64(c, &r->event_type.config, "config");
	codec_fixed_text(c, &r->event_type.name, NAME_SIZE, "name");
}

/* perf puts the data after the record, and simpleperf inside it. Encoding follows perf. */
void layout_tracing_data(struct codec *c, struct record *r)
{
	struct rec_tracing_data *tracing = &r->tracing_data;
	codec_u32(c, &tracing->size, "size");
	if (!c->in) {
		codec_pad(c);
		return;
	}
	uint32_t stated = record_stated_size(r->raw.data, c->in->big_endian);
	if (r->raw.size > stated && stated > c->in->position)
		codec_spare(c, stated - c->in->position, "size");
	if (r->raw.size > stated || tracing->size <= codec_left(c))
		codec_array(c, &tracing->data, tracing->size, 1, "data");
}

/* The oldest files have no pid, so their path starts where later ones have the build id's size. */
static bool build_id_lacks_pid(const struct codec *c, uint16_t misc)
{
	if (codec_left(c) <= BUILD_ID_FIELD_SIZE || misc & MISC_BUILD_ID_SIZE)
		return false;
	uint8_t byte = c->in->data[c->in->position + BUILD_ID_FIELD_SIZE];
	return byte == '/' || byte == '[';
}

void layout_build_id(struct codec *c, struct record *r)
{
	struct rec_build_id *entry = &r->build_id;
	if (build_id_lacks_pid(c, r->raw.misc))
		entry->pid = -1;
	else
		codec_i32(c, &entry->pid, "pid");

	struct bytes bytes = { entry->id.bytes, entry->id.size };
	codec_fixed(c, &bytes, sizeof entry->id.bytes, "build_id");
	if (c->in && bytes.size)
		memcpy(entry->id.bytes, bytes.data, bytes.size);

	uint8_t size = entry->id.size;
	if (r->raw.misc & MISC_BUILD_ID_SIZE) {
		if (codec_left(c) && c->in->data[c->in->position] > sizeof entry->id.bytes)
			cursor_fail(c->in, "build_id.size", "is larger than 20");
		codec_u8(c, &size, "build_id.size");
	} else {
		codec_spare(c, 1, "build_id");
		size = sizeof entry->id.bytes;
	}
	entry->id.size = size;
	codec_spare(c, 3, "build_id");
	codec_text(c, &entry->path, "path");
}

void layout_finished_round(struct codec *c, struct record *r)
{
	codec_rest(c, &r->finished_round.payload);
}

void layout_id_index(struct codec *c, struct record *r)
{
	struct rec_id_index *index = &r->id_index;
	codec_counted_words(c, &index->entries, ID_INDEX_WORDS, "entries");
	codec_words(c, &index->guests, codec_left(c) ? index->entries.count / ID_INDEX_WORDS : 0,
		    ID_INDEX_GUEST_WORDS, "guests");
}

void layout_auxtrace_info(struct codec *c, struct record *r)
{
	codec_u32(c, &r->auxtrace_info.kind, "kind");
	codec_spare(c, 4, "kind");
	codec_words(c, &r->auxtrace_info.words, codec_left(c) / 8, 1, "words");
}

void layout_auxtrace(struct codec *c, struct record *r)
{
	struct rec_auxtrace *trace = &r->auxtrace;
	codec_u64(c, &trace->size, "size");
	codec_u64(c, &trace->offset, "offset");
	codec_u64(c, &trace->reference, "reference");
	codec_u32(c, &trace->ring, "ring");
	codec_i32(c, &trace->tid, "tid");
	codec_i32(c, &trace->cpu, "cpu");
	codec_spare(c, 4, "cpu");
	if (!c->in)
		return;
	uint32_t stated = record_stated_size(r->raw.data, c->in->big_endian);
	if (r->raw.size > stated)
		trace->data = (struct bytes){ r->raw.data + stated, r->raw.size - stated };
}

void layout_auxtrace_error(struct codec *c, struct record *r)
{
	struct rec_auxtrace_error *error = &r->auxtrace_error;
	codec_u32(c, &error->kind, "kind");
	codec_u32(c, &error->code, "code");
	codec_i32(c, &error->cpu, "cpu");
	codec_i32(c, &error->pid, "pid");
	codec_i32(c, &error->tid, "tid");
	codec_u32(c, &error->format, "format");
	codec_u64(c, &error->ip, "ip");
	if (error->format >= 1)
		codec_u64(c, &error->time, "time");
	codec_fixed_text(c, &error->message, NAME_SIZE, "message");
	if (error->format >= 2) {
		codec_i32(c, &error->machine_pid, "machine_pid");
		codec_i32(c, &error->vcpu, "vcpu");
	}
}

void layout_thread_map(struct codec *c, struct record *r)
{
	struct bytes *entries = &r->thread_map.entries;
	uint64_t count = codec_count(c, 8, entries->size / THREAD_MAP_ENTRY_SIZE, "threads");
	codec_array(c, entries, count, THREAD_MAP_ENTRY_SIZE, "threads");
}

static void layout_cpus(struct codec *c, struct rec_cpu_map *map)
{
	codec_u16(c, &map->kind, "kind");
	if (map->kind == CPU_MAP_LIST) {
		map->item_size = 2;
		uint64_t count = codec_count(c, 2, map->items.size / 2, "cpus");
		codec_array(c, &map->items, count, 2, "cpus");
	} else if (map->kind == CPU_MAP_MASK) {
		uint64_t count =
			codec_count(c, 2, map->items.size / MAX(map->item_size, 1), "mask");
		codec_u16(c, &map->item_size, "mask.word_size");
		if (c->in && map->item_size != 4 && map->item_size != 8)
			cursor_fail(c->in, "mask.word_size", "is neither 4 nor 8");
		codec_spare(c, map->item_size == 8 ? 4 : 0, "mask");
		codec_array(c, &map->items, count, map->item_size, "mask");
	} else if (map->kind == CPU_MAP_RANGE) {
		codec_u8(c, &map->any, "any");
		codec_spare(c, 1, "any");
		codec_u16(c, &map->first, "first");
		codec_u16(c, &map->last, "last");
	} else {
		codec_rest(c, &map->items);
	}
	codec_pad(c);
}

void layout_cpu_map(struct codec *c, struct record *r)
{
	layout_cpus(c, &r->cpu_map);
}

void layout_stat_config(struct codec *c, struct record *r)
{
	codec_counted_words(c, &r->stat_config.terms, 2, "terms");
}

void layout_stat(struct codec *c, struct record *r)
{
	codec_u64(c, &r->stat.id, "id");
	codec_u32(c, &r->stat.cpu, "cpu");
	codec_u32(c, &r->stat.thread, "thread");
	codec_u64(c, &r->stat.value, "value");
	codec_u64(c, &r->stat.enabled, "enabled");
	codec_u64(c, &r->stat.running, "running");
}

void layout_stat_round(struct codec *c, struct record *r)
{
	codec_u64(c, &r->stat_round.kind, "kind");
	codec_u64(c, &r->stat_round.time, "time");
}

void layout_event_update(struct codec *c, struct record *r)
{
	struct rec_event_update *update = &r->event_update;
	codec_u64(c, &update->kind, "kind");
	codec_u64(c, &update->id, "id");
	if (update->kind == UPDATE_UNIT || update->kind == UPDATE_NAME) {
		codec_text(c, &update->text, "text");
	} else if (update->kind == UPDATE_SCALE) {
		uint64_t bits;
		memcpy(&bits, &update->scale, sizeof bits);
		codec_u64(c, &bits, "scale");
		memcpy(&update->scale, &bits, sizeof bits);
	} else if (update->kind == UPDATE_CPUS) {
		layout_cpus(c, &update->cpus);
	}
}

void layout_time_conv(struct codec *c, struct record *r)
{
	struct rec_time_conv *conversion = &r->time_conv;
	codec_u64(c, &conversion->shift, "shift");
	codec_u64(c, &conversion->multiplier, "multiplier");
	codec_u64(c, &conversion->zero, "zero");
	if (codec_left(c))
		conversion->extended = true;
	if (conversion->extended) {
		codec_u64(c, &conversion->cycles, "cycles");
		codec_u64(c, &conversion->mask, "mask");
		codec_u8(c, &conversion->has_zero, "has_zero");
		codec_u8(c, &conversion->is_short, "is_short");
		codec_pad(c);
	}
}

void layout_feature(struct codec *c, struct record *r)
{
	codec_u64(c, &r->feature.id, "feature");
	codec_rest(c, &r->feature.section);
}

void layout_compressed(struct codec *c, struct record *r)
{
	struct bytes *data = &r->compressed.data;
	if (r->raw.type == RECORD_COMPRESSED) {
		codec_rest(c, data);
		return;
	}
	codec_array(c, data, codec_count(c, 8, data->size, "data"), 1, "data");
	codec_pad(c);
}

void layout_bpf_metadata(struct codec *c, struct record *r)
{
	struct bytes *entries = &r->bpf_metadata.entries;
	codec_fixed_text(c, &r->bpf_metadata.name, BPF_METADATA_NAME_SIZE, "name");
	uint64_t count = codec_count(c, 8, entries->size / BPF_METADATA_ENTRY_SIZE, "entries");
	codec_array(c, entries, count, BPF_METADATA_ENTRY_SIZE, "entries");
}

void layout_schedstat(struct codec *c, struct record *r)
{
	codec_u64(c, &r->schedstat.time, "time");
	codec_u32(c, &r->schedstat.cpu, "cpu");
	codec_u16(c, &r->schedstat.version, "version");
	codec_u16(c, &r->schedstat.domain, "domain");
	codec_rest(c, &r->schedstat.counters);
}

void layout_blob(struct codec *c, struct record *r)
{
	codec_rest(c, &r->blob.data);
}

void layout_sized_blob(struct codec *c, struct record *r)
{
	codec_array(c, &r->blob.data, codec_count(c, 4, r->blob.data.size, "data"), 1, "data");
	codec_pad(c);
}

void layout_simpleperf_dso(struct codec *c, struct record *r)
{
	codec_u64(c, &r->simpleperf_dso.kind, "kind");
	codec_u64(c, &r->simpleperf_dso.id, "id");
	codec_u64(c, &r->simpleperf_dso.lowest_address, "lowest_address");
	codec_text(c, &r->simpleperf_dso.path, "path");
}

void layout_simpleperf_symbol(struct codec *c, struct record *r)
{
	codec_u64(c, &r->simpleperf_symbol.address, "address");
	codec_u64(c, &r->simpleperf_symbol.length, "length");
	codec_u64(c, &r->simpleperf_symbol.dso, "dso");
	codec_text(c, &r->simpleperf_symbol.name, "name");
}

void layout_simpleperf_event_id(struct codec *c, struct record *r)
{
	codec_counted_words(c, &r->simpleperf_event_id.pairs, 2, "ids");
}

void layout_simpleperf_callchain(struct codec *c, struct record *r)
{
	struct rec_simpleperf_callchain *chain = &r->simpleperf_callchain;
	codec_i32(c, &chain->pid, "pid");
	codec_i32(c, &chain->tid, "tid");
	codec_u64(c, &chain->kind, "kind");
	codec_u64(c, &chain->time, "time");
	codec_counted_words(c, &chain->ips, 1, "callchain");
	codec_words(c, &chain->stack_pointers, chain->ips.count, 1, "stack_pointers");
}

void layout_simpleperf_unwinding(struct codec *c, struct record *r)
{
	codec_u64(c, &r->simpleperf_unwinding.time, "time");
	codec_rest(c, &r->simpleperf_unwinding.result);
}

void layout_simpleperf_debug(struct codec *c, struct record *r)
{
	codec_u64(c, &r->simpleperf_debug.time, "time");
	codec_text(c, &r->simpleperf_debug.text, "text");
}
