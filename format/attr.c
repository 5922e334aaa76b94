#include "format/attr.h"

#include <inttypes.h>

/* Offset and member. The flags, at 40, are bit fields and need more than a swap. */
#define ATTR_MEMBERS(X)           \
	X(0, type)                \
	X(4, size)                \
	X(8, config)              \
	X(16, period)             \
	X(24, sample_type)        \
	X(32, read_format)        \
	X(48, wakeup)             \
	X(52, bp_type)            \
	X(56, config1)            \
	X(64, config2)            \
	X(72, branch_sample_type) \
	X(80, regs_user)          \
	X(88, stack_user)         \
	X(92, clockid)            \
	X(96, regs_intr)          \
	X(104, aux_watermark)     \
	X(108, max_stack)         \
	X(112, aux_sample_size)   \
	X(116, aux_action)        \
	X(120, sig_data)          \
	X(128, config3)           \
	X(136, config4)

enum {
	SIZE_OFFSET = 4,
	FLAGS_OFFSET = 40,
};

static uint64_t load_uint(const uint8_t *at, size_t width, bool big_endian)
{
	return width == 8   ? load_u64(at, big_endian)
	       : width == 4 ? load_u32(at, big_endian)
			    : load_u16(at, big_endian);
}

static uint64_t reverse_bits(uint64_t value)
{
	uint64_t reversed = 0;
	for (unsigned bit = 0; bit < 64; bit++)
		reversed |= (value >> bit & 1) << (63 - bit);
	return reversed;
}

/* A big-endian compiler fills a word from its top, but keeps the bits of one field in order. */
static uint64_t swap_precision(uint64_t flags)
{
	uint64_t differ = (flags >> ATTR_PRECISE_SHIFT ^ flags >> (ATTR_PRECISE_SHIFT + 1)) & 1;
	return flags ^ (differ * 3) << ATTR_PRECISE_SHIFT;
}

void attr_decode(struct bytes bytes, bool big_endian, struct attr *attr)
{
	uint8_t whole[ATTR_SIZE_KNOWN] = { 0 };
	if (bytes.size)
		memcpy(whole, bytes.data, MIN(bytes.size, sizeof whole));

	memset(attr, 0, sizeof *attr);
#define X(offset, member) \
	attr->member = load_uint(whole + (offset), sizeof attr->member, big_endian);
	ATTR_MEMBERS(X)
#undef X
	uint64_t flags = load_u64(whole + FLAGS_OFFSET, big_endian);
	attr->flags = big_endian ? swap_precision(reverse_bits(flags)) : flags;
}

void attr_encode(const struct attr *attr, uint32_t size, struct buffer *out)
{
	uint8_t whole[ATTR_SIZE_KNOWN] = { 0 };
	bool big_endian = out->big_endian;
#define X(offset, member) \
	store_uint(whole + (offset), (uint64_t)attr->member, sizeof attr->member, big_endian);
	ATTR_MEMBERS(X)
#undef X
	store_uint(whole + SIZE_OFFSET, size, 4, big_endian);
	store_uint(whole + FLAGS_OFFSET,
		   big_endian ? reverse_bits(swap_precision(attr->flags)) : attr->flags, 8,
		   big_endian);

	buffer_append(out, whole, MIN(size, sizeof whole));
	if (size > sizeof whole)
		buffer_append_zeros(out, size - sizeof whole);
}

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static void append_cache_name(uint64_t config, struct buffer *name)
{
	static const char *const caches[] = {
		"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
	};
	static const char *const accesses[] = { "loads", "stores", "prefetches" };
	static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };

	uint8_t cache = config, operation = config >> 8, result = config >> 16;
	if (cache >= COUNT_OF(caches) || operation >= COUNT_OF(accesses) || result > 1)
		buffer_append_text(name, "unknown-cache");
	else
		buffer_printf(name, "%s-%s", caches[cache],
			      (result ? misses : accesses)[operation]);
}

static void append_modifiers(uint64_t flags, struct buffer *name)
{
	char letters[8];
	size_t count = 0;
	bool limits_modes = flags & (ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_USER | ATTR_EXCLUDE_HV);
	if (limits_modes && !(flags & ATTR_EXCLUDE_KERNEL))
		letters[count++] = 'k';
	if (limits_modes && !(flags & ATTR_EXCLUDE_USER))
		letters[count++] = 'u';
	if (limits_modes && !(flags & ATTR_EXCLUDE_HV))
		letters[count++] = 'h';

	unsigned precision = flags >> ATTR_PRECISE_SHIFT & 3;
	for (unsigned i = 0; i < precision; i++)
		letters[count++] = 'p';

	/* perf omits H and G when the other modifiers imply them. */
	bool excludes_guest = flags & ATTR_EXCLUDE_GUEST;
	if (flags & ATTR_EXCLUDE_HOST || excludes_guest == (limits_modes || precision)) {
		if (!(flags & ATTR_EXCLUDE_HOST))
			letters[count++] = 'H';
		if (!excludes_guest)
			letters[count++] = 'G';
	}
	if (count) {
		buffer_append(name, ":", 1);
		buffer_append(name, letters, count);
	}
}

void attr_derive_name(const struct attr *attr, struct buffer *name)
{
	uint32_t generic = (uint32_t)attr->config; /* the upper half picks a hybrid PMU */
	switch (attr->type) {
	case EVENT_HARDWARE:
		buffer_append_text(name, generic < COUNT_OF(hardware_names)
						 ? hardware_names[generic]
						 : "unknown-hardware");
		break;
	case EVENT_SOFTWARE:
		buffer_append_text(name, attr->config < COUNT_OF(software_names)
						 ? software_names[attr->config]
						 : "unknown-software");
		break;
	case EVENT_HW_CACHE:
		append_cache_name(generic, name);
		break;
	case EVENT_RAW:
		buffer_printf(name, "raw 0x%" PRIx64, attr->config);
		break;
	case EVENT_BREAKPOINT:
		buffer_printf(name, "mem:0x%" PRIx64 ":%s%s%s", attr->config1,
			      attr->bp_type & 1 ? "r" : "", attr->bp_type & 2 ? "w" : "",
			      attr->bp_type & 4 ? "x" : "");
		break;
	case EVENT_TRACEPOINT:
		buffer_printf(name, "unknown tracepoint %" PRIu64, attr->config);
		return;
	default:
		buffer_printf(name, "unknown attr type: %" PRIu32, attr->type);
		return;
	}
	append_modifiers(attr->flags, name);
}
