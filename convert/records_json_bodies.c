#include "convert/records_json_bodies.h"

#include "convert/features_json.h"
#include "format/checksum.h"

#include <stdio.h>

#define BODY(stem) static void put_##stem(const struct record_line *line, const struct record *r)

/* Text that is not UTF-8 comes once more as "KEY_hex", so that none of its bytes is lost. */
static void put_bytes_as_text(struct buffer *out, const char *key, struct bytes text)
{
	size_t start = out->size;
	json_put_sized_text(out, key, text.size ? (const char *)text.data : "", text.size);
	if (!out->failed && memmem(out->data + start, out->size - start, "\xef\xbf\xbd", 3)) {
		char hex_key[32];
		snprintf(hex_key, sizeof hex_key, "%s_hex", key);
		json_put_hex(out, hex_key, text);
	}
}

static void put_text(struct buffer *out, const char *key, const char *text)
{
	put_bytes_as_text(out, key, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

static void put_thread(struct buffer *out, int32_t pid, int32_t tid)
{
	json_put_int(out, "pid", pid);
	json_put_int(out, "tid", tid);
}

/* An array of objects, from words that come `width` to an item. All ones, for "any", is -1. */
static void put_table(struct buffer *out, const char *key, struct words words,
		      const char *const *columns, size_t width)
{
	json_open_array(out, key);
	for (size_t row = 0; row + width <= words.count; row += width) {
		json_open_object(out, NULL);
		for (size_t i = 0; i < width; i++) {
			uint64_t value = words_at(words, row + i);
			if (value == UINT64_MAX)
				json_put_int(out, columns[i], -1);
			else
				json_put_uint(out, columns[i], value);
		}
		json_close_object(out);
	}
	json_close_array(out);
}

#define PUT_TABLE(out, key, words, ...)                             \
	put_table(out, key, words, (const char *[]){ __VA_ARGS__ }, \
		  COUNT_OF(((const char *[]){ __VA_ARGS__ })))

BODY(empty)
{
	(void)line;
	(void)r;
}

BODY(mmap)
{
	struct buffer *out = line->out;
	const struct rec_mmap *m = &r->mmap;
	bool is_second = r->raw.type == RECORD_MMAP2;
	put_thread(out, m->pid, m->tid);
	json_put_address(out, "addr", m->start);
	json_put_address(out, "len", m->length);
	json_put_address(out, "pgoff", m->file_offset);
	if (is_second && r->raw.misc & MISC_MMAP_BUILD_ID && !m->has_stray_flag) {
		json_put_hex(out, "build_id",
			     (struct bytes){ m->build_id.bytes, m->build_id.size });
	} else if (is_second) {
		json_put_uint(out, "maj", m->major);
		json_put_uint(out, "min", m->minor);
		json_put_uint(out, "ino", m->inode);
		json_put_uint(out, "ino_generation", m->generation);
	}
	if (is_second && !m->lacks_protection) {
		json_put_uint(out, "prot", m->protection);
		json_put_uint(out, "flags", m->flags);
	}
	json_put_bool(out, "executable", m->executable);
	put_text(out, "filename", m->path);
}

BODY(lost)
{
	json_put_uint(line->out, "id", r->lost.id);
	json_put_uint(line->out, "lost", r->lost.count);
}

BODY(lost_samples)
{
	json_put_uint(line->out, "lost", r->lost_samples.count);
	json_put_bool(line->out, "filtered", r->raw.misc & MISC_LOST_FILTERED);
}

BODY(comm)
{
	put_thread(line->out, r->comm.pid, r->comm.tid);
	put_text(line->out, "comm", r->comm.name);
	json_put_bool(line->out, "exec", r->raw.misc & MISC_COMM_EXEC);
}

BODY(task)
{
	put_thread(line->out, r->task.pid, r->task.tid);
	json_put_int(line->out, "ppid", r->task.ppid);
	json_put_int(line->out, "ptid", r->task.ptid);
	json_put_uint(line->out, "time", r->task.time);
}

BODY(throttle)
{
	json_put_uint(line->out, "time", r->throttle.time);
	json_put_uint(line->out, "id", r->throttle.id);
	json_put_uint(line->out, "stream_id", r->throttle.stream_id);
}

BODY(read)
{
	put_thread(line->out, r->read.pid, r->read.tid);
	put_read_values(line->out, "read", &r->read.values);
}

BODY(aux)
{
	json_put_uint(line->out, "aux_offset", r->aux.offset);
	json_put_uint(line->out, "aux_size", r->aux.size);
	json_put_uint(line->out, "flags", r->aux.flags);
}

BODY(itrace_start)
{
	put_thread(line->out, r->thread.pid, r->thread.tid);
}

BODY(context_switch)
{
	json_put_bool(line->out, "out", r->raw.misc & MISC_SWITCH_OUT);
	json_put_bool(line->out, "preempted", r->raw.misc & MISC_SWITCH_PREEMPTED);
	if (r->raw.type == RECORD_SWITCH_CPU_WIDE) {
		json_put_int(line->out, "next_prev_pid", r->thread.pid);
		json_put_int(line->out, "next_prev_tid", r->thread.tid);
	}
}

BODY(namespaces)
{
	put_thread(line->out, r->namespaces.pid, r->namespaces.tid);
	PUT_TABLE(line->out, "namespaces", r->namespaces.links, "dev", "inode");
}

BODY(ksymbol)
{
	json_put_address(line->out, "addr", r->ksymbol.address);
	json_put_uint(line->out, "len", r->ksymbol.length);
	json_put_uint(line->out, "kind", r->ksymbol.kind);
	json_put_uint(line->out, "flags", r->ksymbol.flags);
	put_text(line->out, "name", r->ksymbol.name);
}

BODY(bpf_event)
{
	json_put_uint(line->out, "kind", r->bpf_event.kind);
	json_put_uint(line->out, "flags", r->bpf_event.flags);
	json_put_uint(line->out, "id", r->bpf_event.id);
	json_put_hex(line->out, "tag", r->bpf_event.tag);
}

BODY(cgroup)
{
	json_put_uint(line->out, "id", r->cgroup.id);
	put_text(line->out, "path", r->cgroup.path);
}

BODY(text_poke)
{
	json_put_address(line->out, "addr", r->text_poke.address);
	json_put_hex(line->out, "old_bytes", r->text_poke.old_code);
	json_put_hex(line->out, "new_bytes", r->text_poke.new_code);
}

BODY(aux_output_hw_id)
{
	json_put_uint(line->out, "hw_id", r->aux_output_hw_id.id);
}

BODY(callchain_deferred)
{
	json_put_address(line->out, "cookie", r->callchain_deferred.cookie);
	put_addresses(line->out, "callchain", r->callchain_deferred.callchain);
}

BODY(attr)
{
	document_append(line->out, "attr", attr_json(&r->attr.attr));
	put_numbers(line->out, "ids", r->attr.ids);
}

BODY(event_type)
{
	struct bytes stored = { r->raw.data, r->raw.size };
	struct run_part part =
		is_run_record(stored) ? run_part_decode(stored) : (struct run_part){ 0 };
	if (part.present) {
		json_open_object(line->out, "run");
		json_put_hex(line->out, "id", (struct bytes){ part.id, sizeof part.id });
		json_put_uint(line->out, "number", part.number);
		json_put_uint(line->out, "run_start", part.run_start);
		json_put_uint(line->out, "start", part.start);
		json_put_uint(line->out, "wall_ns", part.wall_ns);
		json_put_uint(line->out, "clock_ns", part.clock_ns);
		json_close_object(line->out);
		return;
	}
	if (is_checksum_record(stored) || is_names_record(stored)) {
		json_put_hex(line->out, is_names_record(stored) ? "names" : "checksum",
			     (struct bytes){ r->raw.data + RECORD_HEADER_SIZE,
					     r->raw.size - RECORD_HEADER_SIZE });
		return;
	}
	json_put_address(line->out, "config", r->event_type.config);
	put_bytes_as_text(line->out, "name", r->event_type.name);
}

BODY(tracing_data)
{
	json_put_uint(line->out, "size", r->tracing_data.size);
	document_append(line->out, "value",
			feature_json(line->recording, FEATURE_TRACING_DATA, r->tracing_data.data));
}

BODY(build_id)
{
	const struct rec_build_id *entry = &r->build_id;
	json_put_int(line->out, "pid", entry->pid);
	json_put_hex(line->out, "build_id", (struct bytes){ entry->id.bytes, entry->id.size });
	put_text(line->out, "filename", entry->path);
}

BODY(finished_round)
{
	if (r->finished_round.payload.size)
		json_put_hex(line->out, "payload", r->finished_round.payload);
}

BODY(id_index)
{
	PUT_TABLE(line->out, "entries", r->id_index.entries, "id", "idx", "cpu", "tid");
	if (r->id_index.guests.count)
		PUT_TABLE(line->out, "guests", r->id_index.guests, "machine_pid", "vcpu");
}

BODY(auxtrace_info)
{
	json_put_uint(line->out, "kind", r->auxtrace_info.kind);
	put_addresses(line->out, "priv", r->auxtrace_info.words);
}

BODY(auxtrace)
{
	json_put_uint(line->out, "size", r->auxtrace.size);
	json_put_uint(line->out, "offset", r->auxtrace.offset);
	json_put_address(line->out, "reference", r->auxtrace.reference);
	json_put_uint(line->out, "idx", r->auxtrace.ring);
	json_put_int(line->out, "tid", r->auxtrace.tid);
	json_put_int(line->out, "cpu", r->auxtrace.cpu);
}

BODY(auxtrace_error)
{
	struct buffer *out = line->out;
	const struct rec_auxtrace_error *error = &r->auxtrace_error;
	json_put_uint(out, "kind", error->kind);
	json_put_uint(out, "code", error->code);
	json_put_int(out, "cpu", error->cpu);
	put_thread(out, error->pid, error->tid);
	json_put_address(out, "ip", error->ip);
	if (error->format >= 1)
		json_put_uint(out, "time", error->time);
	put_bytes_as_text(out, "message", error->message);
	if (error->format >= 2) {
		json_put_int(out, "machine_pid", error->machine_pid);
		json_put_int(out, "vcpu", error->vcpu);
	}
}

BODY(thread_map)
{
	struct bytes entries = r->thread_map.entries;
	json_open_array(line->out, "threads");
	for (size_t at = 0; at < entries.size; at += THREAD_MAP_ENTRY_SIZE) {
		const uint8_t *entry = entries.data + at;
		json_open_object(line->out, NULL);
		json_put_int(line->out, "pid",
			     (int32_t)load_u64(entry, line->recording->big_endian));
		put_bytes_as_text(line->out, "comm", fixed_text(entry + 8, THREAD_MAP_NAME_SIZE));
		json_close_object(line->out);
	}
	json_close_array(line->out);
}

static void put_cpu_mask(struct buffer *out, const struct rec_cpu_map *map, bool big_endian)
{
	for (size_t at = 0; at < map->items.size; at += map->item_size) {
		uint64_t bits = map->item_size == 8 ? load_u64(map->items.data + at, big_endian)
						    : load_u32(map->items.data + at, big_endian);
		for (; bits; bits &= bits - 1)
			json_put_uint(out, NULL, 8 * at + (size_t)__builtin_ctzll(bits));
	}
}

/* CPU -1 is "any". */
static void put_cpus(const struct record_line *line, const struct rec_cpu_map *map)
{
	struct buffer *out = line->out;
	bool big_endian = line->recording->big_endian;
	if (map->kind == CPU_MAP_RANGE) {
		json_put_bool(out, "any_cpu", map->any);
		json_put_int(out, "first_cpu", (int16_t)map->first);
		json_put_int(out, "last_cpu", (int16_t)map->last);
	} else if (map->kind == CPU_MAP_LIST) {
		json_open_array(out, "cpus");
		for (size_t at = 0; at < map->items.size; at += 2)
			json_put_int(out, NULL,
				     (int16_t)load_u16(map->items.data + at, big_endian));
		json_close_array(out);
	} else if (map->kind == CPU_MAP_MASK) {
		json_open_array(out, "cpus");
		put_cpu_mask(out, map, big_endian);
		json_close_array(out);
	} else {
		json_put_uint(out, "map_kind", map->kind);
		json_put_hex(out, "data", map->items);
	}
}

BODY(cpu_map)
{
	put_cpus(line, &r->cpu_map);
}

BODY(stat_config)
{
	PUT_TABLE(line->out, "terms", r->stat_config.terms, "tag", "value");
}

BODY(stat)
{
	json_put_uint(line->out, "id", r->stat.id);
	json_put_uint(line->out, "cpu", r->stat.cpu);
	json_put_uint(line->out, "thread", r->stat.thread);
	json_put_uint(line->out, "value", r->stat.value);
	json_put_uint(line->out, "time_enabled", r->stat.enabled);
	json_put_uint(line->out, "time_running", r->stat.running);
}

BODY(stat_round)
{
	json_put_uint(line->out, "kind", r->stat_round.kind);
	json_put_uint(line->out, "time", r->stat_round.time);
}

BODY(event_update)
{
	const struct rec_event_update *update = &r->event_update;
	json_put_uint(line->out, "kind", update->kind);
	json_put_uint(line->out, "id", update->id);
	if (update->kind == UPDATE_UNIT || update->kind == UPDATE_NAME)
		put_text(line->out, update->kind == UPDATE_UNIT ? "unit" : "name", update->text);
	else if (update->kind == UPDATE_SCALE)
		json_put_double(line->out, "scale", update->scale);
	else if (update->kind == UPDATE_CPUS)
		put_cpus(line, &update->cpus);
}

BODY(time_conv)
{
	struct buffer *out = line->out;
	const struct rec_time_conv *conversion = &r->time_conv;
	json_put_uint(out, "time_shift", conversion->shift);
	json_put_uint(out, "time_mult", conversion->multiplier);
	json_put_int(out, "time_zero", (int64_t)conversion->zero);
	if (conversion->extended) {
		json_put_uint(out, "time_cycles", conversion->cycles);
		json_put_address(out, "time_mask", conversion->mask);
		json_put_bool(out, "cap_user_time_zero", conversion->has_zero);
		json_put_bool(out, "cap_user_time_short", conversion->is_short);
	}
}

BODY(feature)
{
	unsigned number = (unsigned)MIN(r->feature.id, FEATURE_LIMIT);
	json_put_uint(line->out, "feature", r->feature.id);
	if (!r->feature.section.size && !feature_is_flag(number))
		return;
	if (feature_name(number))
		json_put_text(line->out, "name", feature_name(number));
	document_append(line->out, "value",
			feature_json(line->recording, number, r->feature.section));
}

BODY(compressed)
{
	json_put_uint(line->out, "size", r->compressed.data.size);
}

BODY(bpf_metadata)
{
	struct bytes entries = r->bpf_metadata.entries;
	put_bytes_as_text(line->out, "name", r->bpf_metadata.name);
	json_open_array(line->out, "entries");
	for (size_t at = 0; at < entries.size; at += BPF_METADATA_ENTRY_SIZE) {
		const uint8_t *key = entries.data + at, *value = key + BPF_METADATA_KEY_SIZE;
		json_open_object(line->out, NULL);
		put_bytes_as_text(line->out, "key", fixed_text(key, BPF_METADATA_KEY_SIZE));
		put_bytes_as_text(
			line->out, "value",
			fixed_text(value, BPF_METADATA_ENTRY_SIZE - BPF_METADATA_KEY_SIZE));
		json_close_object(line->out);
	}
	json_close_array(line->out);
}

BODY(schedstat)
{
	json_put_uint(line->out, "time", r->schedstat.time);
	json_put_uint(line->out, "cpu", r->schedstat.cpu);
	json_put_uint(line->out, "version", r->schedstat.version);
	if (r->raw.type == RECORD_SCHEDSTAT_DOMAIN)
		json_put_uint(line->out, "domain", r->schedstat.domain);
	json_put_hex(line->out, "counters", r->schedstat.counters);
}

BODY(blob)
{
	json_put_hex(line->out, "data", r->blob.data);
}

BODY(sized_blob)
{
	if (r->raw.type == RECORD_SIMPLEPERF_TRACING_DATA)
		document_append(line->out, "value",
				feature_json(line->recording, FEATURE_TRACING_DATA, r->blob.data));
	else
		put_bytes_as_text(line->out, "text", r->blob.data);
}

BODY(simpleperf_dso)
{
	json_put_uint(line->out, "kind", r->simpleperf_dso.kind);
	json_put_uint(line->out, "id", r->simpleperf_dso.id);
	json_put_address(line->out, "min_vaddr", r->simpleperf_dso.lowest_address);
	put_text(line->out, "filename", r->simpleperf_dso.path);
}

BODY(simpleperf_symbol)
{
	json_put_address(line->out, "addr", r->simpleperf_symbol.address);
	json_put_uint(line->out, "len", r->simpleperf_symbol.length);
	json_put_uint(line->out, "dso", r->simpleperf_symbol.dso);
	put_text(line->out, "name", r->simpleperf_symbol.name);
}

BODY(simpleperf_event_id)
{
	PUT_TABLE(line->out, "ids", r->simpleperf_event_id.pairs, "event", "id");
}

BODY(simpleperf_callchain)
{
	const struct rec_simpleperf_callchain *chain = &r->simpleperf_callchain;
	put_thread(line->out, chain->pid, chain->tid);
	json_put_uint(line->out, "kind", chain->kind);
	json_put_uint(line->out, "time", chain->time);
	put_addresses(line->out, "callchain", chain->ips);
	put_addresses(line->out, "stack_pointers", chain->stack_pointers);
}

BODY(simpleperf_unwinding)
{
	json_put_uint(line->out, "time", r->simpleperf_unwinding.time);
	json_put_hex(line->out, "data", r->simpleperf_unwinding.result);
}

BODY(simpleperf_debug)
{
	json_put_uint(line->out, "time", r->simpleperf_debug.time);
	put_text(line->out, "text", r->simpleperf_debug.text);
}

body_writer *body_writer_of(uint32_t type)
{
	switch (type) { /* NOLINTBEGIN(bugprone-branch-clone): types share writers */
#define X(number, NAME, stem) \
	case number:          \
		return put_##stem;
		RECORD_TYPES(X)
#undef X
	default: /* NOLINTEND(bugprone-branch-clone) */
		return NULL;
	}
}
