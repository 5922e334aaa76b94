/* The fields of records and attrs that are changed by their meaning, and not as bytes. */
#include "fuzz/mutator/edit.h"

enum field_kind {
	NUMBER,
	TASK,
	TIME,
	ADDRESS,
	ID,
	TEXT,
	ADDRESSES,
	BRANCHES,
	STACK,
	COUNTERS,
	REGISTERS,
};

struct field {
	uint32_t type; /* of the record */
	enum field_kind kind;
	size_t offset, size;
};

#define MEMBER(owner, name) offsetof(struct owner, name), sizeof(((struct owner *)0)->name)
#define FIELD(type, kind, name) { RECORD_##type, kind, MEMBER(record, name) },
#define MAPPING_FIELDS(type)                  \
	FIELD(type, TASK, mmap.pid)           \
	FIELD(type, TASK, mmap.tid)           \
	FIELD(type, ADDRESS, mmap.start)      \
	FIELD(type, NUMBER, mmap.length)      \
	FIELD(type, NUMBER, mmap.file_offset) \
	FIELD(type, TEXT, mmap.path)
#define TASK_FIELDS(type)            \
	FIELD(type, TASK, task.pid)  \
	FIELD(type, TASK, task.ppid) \
	FIELD(type, TASK, task.tid)  \
	FIELD(type, TASK, task.ptid) \
	FIELD(type, TIME, task.time)

/* clang-format off */
/* Those of one type stand together. */
static const struct field record_fields[] = {
	FIELD(SAMPLE, ID, sample.id)
	FIELD(SAMPLE, ADDRESS, sample.ip)
	FIELD(SAMPLE, TASK, sample.pid)
	FIELD(SAMPLE, TASK, sample.tid)
	FIELD(SAMPLE, TIME, sample.time)
	FIELD(SAMPLE, NUMBER, sample.cpu)
	FIELD(SAMPLE, NUMBER, sample.period)
	FIELD(SAMPLE, COUNTERS, sample.read)
	FIELD(SAMPLE, ADDRESSES, sample.callchain)
	FIELD(SAMPLE, STACK, sample.raw)
	FIELD(SAMPLE, BRANCHES, sample.branches.entries)
	FIELD(SAMPLE, REGISTERS, sample.user_regs)
	FIELD(SAMPLE, STACK, sample.user_stack)
	MAPPING_FIELDS(MMAP)
	MAPPING_FIELDS(MMAP2)
	FIELD(MMAP2, NUMBER, mmap.inode)
	FIELD(MMAP2, NUMBER, mmap.protection)
	TASK_FIELDS(FORK)
	TASK_FIELDS(EXIT)
	FIELD(COMM, TASK, comm.pid)
	FIELD(COMM, TASK, comm.tid)
	FIELD(COMM, TEXT, comm.name)
	FIELD(KSYMBOL, ADDRESS, ksymbol.address)
	FIELD(KSYMBOL, NUMBER, ksymbol.length)
	FIELD(KSYMBOL, NUMBER, ksymbol.flags)
	FIELD(KSYMBOL, TEXT, ksymbol.name)
	FIELD(CALLCHAIN_DEFERRED, NUMBER, callchain_deferred.cookie)
	FIELD(CALLCHAIN_DEFERRED, ADDRESSES, callchain_deferred.callchain)
	FIELD(LOST, ID, lost.id)
	FIELD(LOST, NUMBER, lost.count)
	FIELD(LOST_SAMPLES, NUMBER, lost_samples.count)
	FIELD(READ, COUNTERS, read.values)
	FIELD(STAT, ID, stat.id)
	FIELD(STAT, NUMBER, stat.value)
	FIELD(BUILD_ID, TASK, build_id.pid)
	FIELD(BUILD_ID, TEXT, build_id.path)
	FIELD(EVENT_UPDATE, NUMBER, event_update.kind)
	FIELD(EVENT_UPDATE, ID, event_update.id)
	FIELD(EVENT_UPDATE, TEXT, event_update.text)
};
/* clang-format on */

static void change_integer(struct edit *edit, void *at, size_t size, value_maker *make)
{
	uint64_t old = size == 8   ? load_u64(at, HOST_BIG_ENDIAN)
		       : size == 4 ? load_u32(at, HOST_BIG_ENDIAN)
				   : load_u16(at, HOST_BIG_ENDIAN);
	store_uint(at, make(edit, old), size, HOST_BIG_ENDIAN);
}

static void change_stack(struct edit *edit, struct bytes *stack)
{
	struct words old = { stack->data, stack->size / 8, edit->draft.big_endian };
	words_encode(random_words(edit, old, 1, random_address), &edit->scratch);
	*stack = edit_take_scratch(edit);
}

static void change_counters(struct edit *edit, struct read_values *values)
{
	size_t count = 1 + random_below(edit, edit->draft.event_count + 1);
	uint64_t *words = edit_allocate(edit, 16 * count);
	for (size_t i = 0; i < count; i++) {
		struct read_value old = { 0 };
		if (i < values->count)
			old = read_values_at(values, i);
		words[2 * i] = random_number(edit, old.value);
		words[2 * i + 1] = random_id(edit, old.id);
	}
	values->format = READ_GROUP | READ_ID;
	values->count = count;
	values->entries = words_of(words, 2 * count);
}

static void change_registers(struct edit *edit, struct sample_regs *regs)
{
	if (!regs->abi || one_in(edit, 8))
		regs->abi = random_below(edit, REGS_ABI_64 + 1);
	regs->values = random_words(edit, regs->values, 1, random_address);
}

static void change_field(struct edit *edit, struct record *record, const struct field *field)
{
	static value_maker *const makers[] = {
		[NUMBER] = random_number,   [TASK] = random_task, [TIME] = random_time,
		[ADDRESS] = random_address, [ID] = random_id,
	};
	void *at = (uint8_t *)record + field->offset;
	switch (field->kind) {
	case TEXT:
		*(const char **)at = random_text(edit);
		break;
	case ADDRESSES:
	case BRANCHES:
		*(struct words *)at = random_words(edit, *(struct words *)at,
						   field->kind == BRANCHES ? 3 : 1, random_address);
		break;
	case STACK:
		change_stack(edit, at);
		break;
	case COUNTERS:
		change_counters(edit, at);
		break;
	case REGISTERS:
		change_registers(edit, at);
		break;
	default:
		change_integer(edit, at, field->size, makers[field->kind]);
	}
}

static size_t find_fields(uint32_t type, const struct field **first)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT_OF(record_fields); i++)
		if (record_fields[i].type == type && !count++)
			*first = &record_fields[i];
	return count;
}

static void change_misc(struct edit *edit, struct record *record)
{
	if (one_in(edit, 2))
		record->raw.misc ^= MISC_PROC_MAP_TIMEOUT << random_below(edit, 4);
	else
		record->raw.misc =
			(record->raw.misc & ~MISC_CPU_MODE) | random_below(edit, MISC_CPU_MODE + 1);
}

static void change_trailer(struct edit *edit, struct record_trailer *trailer)
{
	trailer->time = random_time(edit, trailer->time);
	if (!trailer->tid || one_in(edit, 4))
		trailer->pid = trailer->tid = (int32_t)random_task(edit, (uint64_t)trailer->tid);
}

bool edit_field(struct edit *edit, struct record *record)
{
	const struct field *first = NULL;
	size_t count = find_fields(record->raw.type, &first);
	if (!count)
		return false;
	if (one_in(edit, 8))
		change_misc(edit, record);
	else if (record->raw.type != RECORD_SAMPLE && one_in(edit, 4))
		change_trailer(edit, &record->trailer);
	else if (record->raw.type == RECORD_SAMPLE && one_in(edit, 4))
		record->sample.callchain =
			random_words(edit, record->sample.callchain, 1, random_address);
	else
		change_field(edit, record, &first[random_below(edit, count)]);
	return true;
}

void edit_all_fields(struct edit *edit, struct record *record)
{
	const struct field *first = NULL;
	size_t count = find_fields(record->raw.type, &first);
	for (size_t i = 0; i < count; i++)
		change_field(edit, record, &first[i]);
	record->raw.misc = one_in(edit, 4) ? MODE_KERNEL : MODE_USER;
	if (one_in(edit, 4))
		change_misc(edit, record);
	change_trailer(edit, &record->trailer);
}

void edit_attr(struct edit *edit, struct attr *attr)
{
	static const uint64_t sample_fields[] = {
#define X(bit, NAME) SAMPLE_##NAME,
		SAMPLE_FIELDS(X)
#undef X
			SAMPLE_SERVER_PIDS,
	};
	static const struct {
		size_t offset, size;
	} numbers[] = {
		{ MEMBER(attr, type) },	     { MEMBER(attr, config) },
		{ MEMBER(attr, period) },    { MEMBER(attr, max_stack) },
		{ MEMBER(attr, regs_user) }, { MEMBER(attr, stack_user) },
		{ MEMBER(attr, regs_intr) }, { MEMBER(attr, clockid) },
	};
	size_t number = random_below(edit, COUNT_OF(numbers));
	switch (random_below(edit, 10)) {
	case 0:
		attr->read_format ^= BIT(random_below(edit, 5));
		break;
	case 1:
	case 2:
		attr->flags ^= BIT(random_below(edit, 40));
		break;
	case 3:
		attr->branch_sample_type ^= BIT(random_below(edit, 20));
		break;
	case 4:
		attr->size = ATTR_SIZE_FIRST + 8 * (uint32_t)random_below(edit, 14);
		break;
	case 5:
	case 6:
		change_integer(edit, (uint8_t *)attr + numbers[number].offset, numbers[number].size,
			       random_number);
		break;
	default:
		attr->sample_type ^= RANDOM_ITEM(edit, sample_fields);
	}
}
