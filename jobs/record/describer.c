#include "jobs/record/describer.h"

#include <sys/mman.h>

enum {
	KSYMBOL_IS_BPF = 1,
	PAGE = 4096,
};

void describer_free(struct describer *describer)
{
	map_free(&describer->last_described);
	buffer_free(&describer->kernel);
	buffer_free(&describer->last_round);
	buffer_free(&describer->this_round);
	buffer_free(&describer->encoded);
}

/* Descriptions. They have no time, so readers apply them at once. */

static bool encode(struct describer *describer, struct record *record, int32_t pid, int32_t tid,
		   struct error *err)
{
	record->raw.event = describer->events->all.items[0];
	record->trailer =
		(struct record_trailer){ pid, tid, .id = record->raw.event->ids.items[0] };
	describer->encoded.big_endian = HOST_BIG_ENDIAN;
	return record_encode(record, &describer->encoded, err);
}

static bool encode_mapping(struct describer *describer, int32_t pid, struct rec_mmap map,
			   struct error *err)
{
	struct record record = { .raw = { .type = RECORD_MMAP2, .misc = MODE_USER }, .mmap = map };
	record.raw.misc |= map.build_id.size ? MISC_MMAP_BUILD_ID : 0;
	record.mmap.pid = record.mmap.tid = pid;
	record.mmap.protection = PROT_READ | PROT_EXEC;
	record.mmap.flags = MAP_PRIVATE;
	record.mmap.executable = true;
	return encode(describer, &record, pid, pid, err);
}

static bool encode_space(struct describer *describer, int32_t pid,
			 const struct mapping_node *mappings, struct error *err)
{
	/* Where a jitdump was mapped is of no account, so it is put where no code can be. */
	const struct module *jit = module_set_jit_of(live_modules(describer->live), pid);
	struct rec_mmap dump = jit ? module_jit_mapping(jit) : (struct rec_mmap){ 0 };
	dump.length = PAGE;
	for (size_t i = 0; jit && (dump.path = module_jitdump_path(jit, i)); i++)
		if (!encode_mapping(describer, pid, dump, err))
			return false;
	for (const struct mapping *mapping = mapping_tree_next(mappings, 0); mapping;
	     mapping = mapping_tree_next(mappings, mapping->end)) {
		struct rec_mmap map = module_info(mapping->module)->kind == MODULE_JIT
					      ? module_jit_mapping(jit ? jit : mapping->module)
					      : module_key_mapping(module_key(mapping->module));
		map.start = mapping->start;
		map.length = mapping->end - mapping->start;
		map.file_offset = mapping->offset;
		if (!encode_mapping(describer, pid, map, err))
			return false;
	}
	return true;
}

/* A process's mappings go with its first thread. */
static bool describe_one(struct describer *describer, int32_t pid, int32_t tid, struct error *err)
{
	uint64_t key = pair_key(pid, tid);
	uint32_t last = map_get(&describer->last_described, key);
	if (LIKELY(last == describer->stretch))
		return true;
	if (!map_put(&describer->last_described, key, describer->stretch))
		return FAIL_MEMORY(err);
	struct thread_state state = live_settled_state(describer->live, pid, tid);
	struct record name = { .raw.type = RECORD_COMM, .comm = { pid, tid, state.comm } };
	struct buffer *encoded = &describer->encoded;
	encoded->size = 0;
	return (!state.comm || encode(describer, &name, pid, tid, err)) &&
	       (pid != tid || encode_space(describer, pid, state.user.mappings, err)) &&
	       outlet_repeat(describer->outlet, (struct bytes){ encoded->data, encoded->size },
			     last == NO_INDEX ? 0 : last, err);
}

static bool describe(struct describer *describer, int32_t pid, int32_t tid, struct error *err)
{
	return pid <= 0 || (describe_one(describer, pid, pid, err) &&
			    (tid == pid || tid <= 0 || describe_one(describer, pid, tid, err)));
}

static bool describe_subjects(struct describer *describer, const struct raw_record *raw,
			      struct error *err)
{
	if (raw->type == RECORD_SAMPLE) {
		uint32_t at = raw->event->pid_position;
		return !at || at + 8 > raw->size ||
		       describe(describer, record_sample_pid(raw, HOST_BIG_ENDIAN),
				(int32_t)load_u32(raw->data + at + 4, HOST_BIG_ENDIAN), err);
	}
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	switch (raw->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return describe(describer, record.mmap.pid, record.mmap.pid, err);
	case RECORD_COMM:
		return describe(describer, record.comm.pid, record.comm.tid, err);
	case RECORD_FORK:
		return describe(describer, record.task.ppid, record.task.ptid, err) &&
		       describe(describer, record.task.pid, record.task.tid, err);
	case RECORD_EXIT:
		return describe(describer, record.task.pid, record.task.tid, err);
	default:
		return true;
	}
}

/* What is repeated. */

static bool keep(struct buffer *kept, struct bytes record, struct error *err)
{
	buffer_append(kept, record.data, record.size);
	return !kept->failed || FAIL_MEMORY(err);
}

bool describer_keep_kernel_id(struct describer *describer, struct bytes record, struct error *err)
{
	return keep(&describer->kernel, record, err);
}

bool describer_prepare(struct describer *describer, const struct raw_record *raw, struct error *err)
{
	struct bytes written = { raw->data, raw->size };
	bool is_side_band = history_is_named_by(raw->type) || raw->type == RECORD_EXIT;
	bool maps_kernel = (raw->type == RECORD_MMAP || raw->type == RECORD_MMAP2) &&
			   (raw->misc & MISC_CPU_MODE) == MODE_KERNEL;
	if (maps_kernel)
		return keep(&describer->kernel, written, err);
	if (!is_side_band && raw->type != RECORD_SAMPLE)
		return true;
	return (!describer->stretch || describe_subjects(describer, raw, err)) &&
	       (!is_side_band || keep(&describer->this_round, written, err));
}

void describer_end_round(struct describer *describer)
{
	buffer_free(&describer->last_round);
	describer->last_round = describer->this_round;
	describer->this_round = (struct buffer){ 0 };
}

static bool repeat(struct describer *describer, const struct buffer *records, struct error *err)
{
	return outlet_repeat(describer->outlet, (struct bytes){ records->data, records->size },
			     describer->stretch - 1, err);
}

static bool repeat_kernel(struct describer *describer, struct error *err)
{
	const struct mapping_node *tree =
		live_settled_state(describer->live, -1, -1).kernel.mappings;
	describer->encoded.size = 0;
	for (const struct mapping *mapping = mapping_tree_next(tree, 0); mapping;
	     mapping = mapping_tree_next(tree, mapping->end)) {
		struct record symbol = {
			.raw.type = RECORD_KSYMBOL,
			.ksymbol = { mapping->start, (uint32_t)(mapping->end - mapping->start),
				     KSYMBOL_IS_BPF, .name = module_info(mapping->module)->path },
		};
		if (module_kernel_part(mapping->module) == KERNEL_ANNOUNCED &&
		    !encode(describer, &symbol, 0, 0, err))
			return false;
	}
	return repeat(describer, &describer->kernel, err) &&
	       repeat(describer, &describer->encoded, err);
}

static bool repeat_round(struct describer *describer, const struct buffer *round, struct error *err)
{
	for (size_t at = 0; at < round->size;) {
		struct raw_record raw;
		if (!record_take_own(describer->events, round->data, &at, &raw, err) ||
		    !describe_subjects(describer, &raw, err))
			return false;
	}
	return repeat(describer, round, err);
}

bool describer_begin_stretch(struct describer *describer, struct error *err)
{
	describer->stretch++;
	return repeat_kernel(describer, err) &&
	       repeat_round(describer, &describer->last_round, err) &&
	       repeat_round(describer, &describer->this_round, err);
}

void describer_forget(struct describer *describer, int32_t pid, int32_t tid)
{
	map_remove(&describer->last_described, pair_key(pid, tid));
}
