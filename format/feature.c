/* One walk over each section both checks it and, given a visitor, describes it. */
#include "format/feature.h"

#include "format/feature_fields.h"
#include "format/tracing_data.h"

struct walk {
	struct cursor *c;
	const struct recording *recording;
	const struct feature_visitor *visitor; /* NULL when only checking */
};

typedef void walk_function(struct walk *w, const char *key);

#define TELL(w, what, ...) \
	((w)->visitor ? (w)->visitor->what((w)->visitor->context, __VA_ARGS__) : (void)0)

static void close_value(struct walk *w)
{
	if (w->visitor)
		w->visitor->close(w->visitor->context);
}

/* The field's name for an error message. The items of a list have no key. */
static const char *field_of(const char *key)
{
	return key ? key : "item";
}

static uint32_t walk_u32(struct walk *w, const char *key)
{
	uint32_t value = cursor_u32(w->c, field_of(key));
	TELL(w, number, key, value);
	return value;
}

static void walk_i32(struct walk *w, const char *key)
{
	int32_t value = (int32_t)cursor_u32(w->c, field_of(key));
	TELL(w, integer, key, value);
}

static void walk_u64(struct walk *w, const char *key)
{
	uint64_t value = cursor_u64(w->c, field_of(key));
	TELL(w, number, key, value);
}

static void walk_text(struct walk *w, const char *key)
{
	struct bytes text = read_text(w->c, field_of(key));
	TELL(w, text, key, text);
}

static void tell_string(struct walk *w, const char *key, const char *text)
{
	TELL(w, text, key, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

static void walk_items(struct walk *w, const char *key, uint64_t count, walk_function *item)
{
	TELL(w, open, key, true);
	for (; count && cursor_ok(w->c); count--)
		item(w, NULL);
	close_value(w);
}

static void walk_list(struct walk *w, const char *key, walk_function *item)
{
	walk_items(w, key, read_count(w->c, 4, field_of(key)), item);
}

/* Defines a walk over an object, from the walks over its members. */
#define OBJECT(name, ...)                                 \
	static void name(struct walk *w, const char *key) \
	{                                                 \
		TELL(w, open, key, false);                \
		__VA_ARGS__;                              \
		close_value(w);                           \
	}

OBJECT(walk_opaque, TELL(w, number, "size", w->c->size))
OBJECT(walk_nrcpus, walk_u32(w, "available"), walk_u32(w, "online"))
OBJECT(walk_total_mem, walk_u64(w, "kb"))
OBJECT(walk_numa_node, walk_u32(w, "node"), walk_u64(w, "total_kb"), walk_u64(w, "free_kb"),
       walk_text(w, "cpus"))
OBJECT(walk_pmu_mapping, walk_u32(w, "type"), walk_text(w, "name"))
OBJECT(walk_group, walk_text(w, "name"), walk_u32(w, "leader"), walk_u32(w, "members"))
OBJECT(walk_auxtrace_entry, walk_u64(w, "offset"), walk_u64(w, "size"))
OBJECT(walk_cache_level, walk_u32(w, "level"), walk_u32(w, "line_size"), walk_u32(w, "sets"),
       walk_u32(w, "ways"), walk_text(w, "type"), walk_text(w, "size"), walk_text(w, "cpus"))
OBJECT(walk_sample_time, walk_u64(w, "first"), walk_u64(w, "last"))
OBJECT(walk_clockid, walk_u64(w, "resolution_ns"))
OBJECT(walk_dir_format, walk_u64(w, "version"))
OBJECT(walk_compressed, walk_u32(w, "version"), walk_u32(w, "type"), walk_u32(w, "level"),
       walk_u32(w, "ratio"), walk_u32(w, "chunk_limit"))
OBJECT(walk_capability, walk_text(w, "name"), walk_text(w, "value"))
OBJECT(walk_pmu_capabilities, walk_list(w, "capabilities", walk_capability), walk_text(w, "pmu"))
OBJECT(walk_hybrid_pmu, walk_text(w, "pmu"), walk_text(w, "cpus"))
OBJECT(walk_e_machine, walk_u32(w, "machine"), walk_u32(w, "flags"))
OBJECT(walk_cln_size, walk_u32(w, "bytes"))
OBJECT(walk_cpu_place, walk_i32(w, "core"), walk_i32(w, "socket"))
OBJECT(walk_meta_entry, tell_string(w, "key", cursor_string(w->c, "key")),
       tell_string(w, "value", cursor_string(w->c, "value")))

static void walk_flag(struct walk *w, const char *key)
{
	TELL(w, flag, key);
}

static void walk_tracing_data(struct walk *w, const char *key)
{
	struct tracing_data data;
	tracing_data_open(&data, (struct bytes){ w->c->data, w->c->size });
	TELL(w, open, key, false);
	tell_string(w, "version", data.version);
	TELL(w, number, "long_size", data.long_size);
	TELL(w, number, "page_size", data.page_size);
	TELL(w, open, "tracepoints", true);
	for (struct tracepoint_format format; tracing_data_next(&data, &format);) {
		TELL(w, open, NULL, false);
		TELL(w, text, "system",
		     (struct bytes){ (const uint8_t *)format.system, strnlen(format.system, 256) });
		TELL(w, text, "name", format.name);
		TELL(w, number, "id", format.id);
		TELL(w, text, "format", format.text);
		close_value(w);
	}
	close_value(w);
	close_value(w);
	*w->c = data.cursor;
}

static void walk_build_ids(struct walk *w, const char *key)
{
	TELL(w, open, key, true);
	for (struct build_id_entry entry; read_build_id(w->c, &entry);) {
		TELL(w, open, NULL, false);
		TELL(w, hex, "build_id", (struct bytes){ entry.id.bytes, entry.id.size });
		tell_string(w, "path", entry.path);
		TELL(w, integer, "pid", entry.pid);
		tell_string(w, "mode", cpu_mode_name(entry.mode));
		close_value(w);
	}
	close_value(w);
}

static void walk_event_desc(struct walk *w, const char *key)
{
	uint32_t attr_size;
	TELL(w, open, key, true);
	for (uint32_t count = read_event_descriptions(w->c, &attr_size); count && cursor_ok(w->c);
	     count--) {
		struct event_description entry;
		read_event_description(w->c, attr_size, &entry);
		TELL(w, open, NULL, false);
		TELL(w, text, "name", entry.name);
		TELL(w, attr, "attr", &entry.attr);
		TELL(w, open, "ids", true);
		for (size_t i = 0; i < entry.ids.count; i++)
			TELL(w, number, NULL, words_at(entry.ids, i));
		close_value(w);
		close_value(w);
	}
	close_value(w);
}

/*
 * Later versions of perf append more fields, and only the section's size shows which are there. A
 * pipe may add 7 bytes of padding.
 */
static void walk_cpu_topology(struct walk *w, const char *key)
{
	uint64_t cpus = w->recording->cpus_available;
	TELL(w, open, key, false);
	walk_list(w, "packages", walk_text);
	walk_list(w, "cores", walk_text);
	if (cpus && cursor_left(w->c) >= 8 * cpus) {
		walk_items(w, "cpus", cpus, walk_cpu_place);
		if (cursor_left(w->c) >= 8 + 4 * cpus) {
			walk_list(w, "dies", walk_text);
			walk_items(w, "die_of_cpu", cpus, walk_i32);
		}
	}
	close_value(w);
}

static void walk_cache(struct walk *w, const char *key)
{
	TELL(w, open, key, false);
	if (walk_u32(w, "version") == 1)
		walk_list(w, "levels", walk_cache_level);
	close_value(w);
}

static void walk_memory_node(struct walk *w, const char *key)
{
	TELL(w, open, key, false);
	walk_u64(w, "node");
	walk_u64(w, "size");
	uint64_t bits = cursor_u64(w->c, "blocks");
	struct words map = cursor_words(w->c, bits / 64 + (bits % 64 != 0), "blocks");
	TELL(w, open, "blocks", true);
	/* As ranges of set bits: a large machine has millions of blocks. */
	for (uint64_t bit = 0, first = 0, was_set = 0; w->visitor && bit <= bits; bit++) {
		uint64_t is_set = bit < bits && words_at(map, bit / 64) >> bit % 64 & 1;
		if (is_set && !was_set)
			first = bit;
		if (was_set && !is_set) {
			TELL(w, open, NULL, true);
			TELL(w, number, NULL, first);
			TELL(w, number, NULL, bit - 1);
			close_value(w);
		}
		was_set = is_set;
	}
	close_value(w);
	close_value(w);
}

static void walk_mem_topology(struct walk *w, const char *key)
{
	uint64_t version = cursor_u64(w->c, "version");
	TELL(w, open, key, false);
	TELL(w, number, "version", version);
	if (version == 1) {
		walk_u64(w, "block_size");
		walk_items(w, "nodes", cursor_u64(w->c, "nodes"), walk_memory_node);
	}
	close_value(w);
}

/* The kernel's struct bpf_prog_info, then the arrays that it points to. */
static void walk_bpf_program(struct walk *w, const char *key)
{
	enum {
		TAG_AT = 8,
		TAG_SIZE = 8,
		NAME_AT = 64,
		NAME_SIZE = 16
	};

	uint32_t info_size = cursor_u32(w->c, "info_size");
	uint32_t data_size = cursor_u32(w->c, "data_size");
	cursor_u64(w->c, "arrays");
	struct bytes info = cursor_bytes(w->c, info_size, "info");
	cursor_bytes(w->c, data_size, "data");
	TELL(w, open, key, false);
	if (info.size >= NAME_AT + NAME_SIZE) {
		TELL(w, number, "type", load_u32(info.data, w->c->big_endian));
		TELL(w, number, "id", load_u32(info.data + 4, w->c->big_endian));
		TELL(w, hex, "tag", (struct bytes){ info.data + TAG_AT, TAG_SIZE });
		TELL(w, text, "name", fixed_text(info.data + NAME_AT, NAME_SIZE));
	}
	TELL(w, number, "size", info.size + data_size);
	close_value(w);
}

OBJECT(walk_btf, walk_u32(w, "id"), cursor_bytes(w->c, walk_u32(w, "size"), "btf"))

static void walk_clock_data(struct walk *w, const char *key)
{
	TELL(w, open, key, false);
	if (walk_u32(w, "version") == 1) {
		walk_u32(w, "clockid");
		walk_u64(w, "wall_ns");
		walk_u64(w, "clock_ns");
	}
	close_value(w);
}

static void walk_meta_info(struct walk *w, const char *key)
{
	TELL(w, open, key, true);
	while (cursor_left(w->c) && w->c->data[w->c->position])
		walk_meta_entry(w, NULL);
	close_value(w);
}

OBJECT(walk_stack_process, walk_u32(w, "pid"), walk_u32(w, "table_size"),
       cursor_array(w->c, walk_u32(w, "frames"), 12, "frames"))

/* simpleperf leaves the count out. */
static void walk_auxtrace(struct walk *w, const char *key)
{
	uint64_t count = w->c->size % 16 ? cursor_u64(w->c, "entries") : w->c->size / 16;
	walk_items(w, key, count, walk_auxtrace_entry);
}

static void walk_cmdline(struct walk *w, const char *key)
{
	walk_items(w, key, read_command_line_length(w->c), walk_text);
}

static void walk_groups(struct walk *w, const char *key)
{
	walk_items(w, key, read_group_count(w->c), walk_group);
}

/* A section is one value, or a list of them. The rest are opaque. */
static const struct {
	walk_function *whole, *item;
} walks[FEATURE_LIMIT] = {
	[FEATURE_TRACING_DATA] = { walk_tracing_data },
	[FEATURE_BUILD_ID] = { walk_build_ids },
	[FEATURE_HOSTNAME] = { walk_text },
	[FEATURE_OSRELEASE] = { walk_text },
	[FEATURE_VERSION] = { walk_text },
	[FEATURE_ARCH] = { walk_text },
	[FEATURE_NRCPUS] = { walk_nrcpus },
	[FEATURE_CPUDESC] = { walk_text },
	[FEATURE_CPUID] = { walk_text },
	[FEATURE_TOTAL_MEM] = { walk_total_mem },
	[FEATURE_CMDLINE] = { walk_cmdline },
	[FEATURE_EVENT_DESC] = { walk_event_desc },
	[FEATURE_CPU_TOPOLOGY] = { walk_cpu_topology },
	[FEATURE_NUMA_TOPOLOGY] = { .item = walk_numa_node },
	[FEATURE_BRANCH_STACK] = { walk_flag },
	[FEATURE_PMU_MAPPINGS] = { .item = walk_pmu_mapping },
	[FEATURE_GROUP_DESC] = { walk_groups },
	[FEATURE_AUXTRACE] = { walk_auxtrace },
	[FEATURE_STAT] = { walk_flag },
	[FEATURE_CACHE] = { walk_cache },
	[FEATURE_SAMPLE_TIME] = { walk_sample_time },
	[FEATURE_MEM_TOPOLOGY] = { walk_mem_topology },
	[FEATURE_CLOCKID] = { walk_clockid },
	[FEATURE_DIR_FORMAT] = { walk_dir_format },
	[FEATURE_BPF_PROG_INFO] = { .item = walk_bpf_program },
	[FEATURE_BPF_BTF] = { .item = walk_btf },
	[FEATURE_COMPRESSED] = { walk_compressed },
	[FEATURE_CPU_PMU_CAPS] = { .item = walk_capability },
	[FEATURE_CLOCK_DATA] = { walk_clock_data },
	[FEATURE_HYBRID_TOPOLOGY] = { .item = walk_hybrid_pmu },
	[FEATURE_PMU_CAPS] = { .item = walk_pmu_capabilities },
	[FEATURE_E_MACHINE] = { walk_e_machine },
	[FEATURE_CLN_SIZE] = { walk_cln_size },
	[FEATURE_SIMPLEPERF_META_INFO] = { walk_meta_info },
	[FEATURE_HIPERF_WORKLOAD] = { walk_text },
	[FEATURE_HIPERF_RECORD_TIME] = { walk_text },
	[FEATURE_HIPERF_CPU_OFF] = { walk_text },
	[FEATURE_HIPERF_DEVHOST] = { walk_text },
	[FEATURE_HIPERF_STACK_TABLE] = { .item = walk_stack_process },
};

const char *feature_name(unsigned feature)
{
	static const char *const names[FEATURE_LIMIT] = {
#define X(number, NAME, stem) [number] = #stem,
		FEATURES(X)
#undef X
	};
	return feature < FEATURE_LIMIT ? names[feature] : NULL;
}

static struct cursor walk_section(const struct recording *recording, unsigned feature,
				  struct bytes section, const char *key,
				  const struct feature_visitor *visitor)
{
	struct cursor c = cursor_over(section.data, section.size, recording->big_endian);
	struct walk w = { &c, recording, visitor };
	if (feature < FEATURE_LIMIT && walks[feature].whole)
		walks[feature].whole(&w, key);
	else if (feature < FEATURE_LIMIT && walks[feature].item)
		walk_list(&w, key, walks[feature].item);
	else
		walk_opaque(&w, key);
	return c;
}

bool feature_check(const struct recording *recording, unsigned feature, struct bytes section,
		   uint64_t offset, struct error *err)
{
	/* Any newer or foreign writer may use these numbers in its own way. */
	bool is_settled = feature <= FEATURE_PMU_CAPS || feature == FEATURE_HIPERF_STACK_TABLE;
	if (!is_settled || !section.size)
		return true;
	struct cursor c = walk_section(recording, feature, section, "value", NULL);
	return feature_blame(&c, feature, offset, err);
}

void feature_visit(const struct recording *recording, unsigned feature, struct bytes section,
		   const struct feature_visitor *visitor)
{
	struct cursor trial = walk_section(recording, feature, section, NULL, NULL);
	walk_section(recording, cursor_ok(&trial) ? feature : FEATURE_LIMIT, section, NULL,
		     visitor);
}
