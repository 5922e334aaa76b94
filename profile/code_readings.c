#include "profile/code_readings.h"

/* The source of code for one reading. */
struct window {
	struct code_readings *readings;
	const struct address_space *space;
	struct error *err;
	bool reads_generated; /* which may be replaced at any time, so it is kept for no other */
	bool failed;
	const struct code_block *latest;
};

static size_t slot_of(const struct address_space *space, uint64_t address)
{
	return ((address + (space->version << 20)) * UINT64_C(0x9e3779b97f4a7c15)) >>
	       (64 - CODE_READINGS_BITS);
}

static bool is_generated(const struct module *module)
{
	return module && module_info(module)->kind == MODULE_JIT;
}

static void fill(struct window *window, struct code_block *block, uint64_t start)
{
	uint64_t offset;
	struct module *module = address_space_locate(window->space, start, &offset);
	block->version = is_generated(module) ? 0 : window->space->version;
	block->start = start;
	block->size = 0;
	if (!module || (is_generated(module) && !window->reads_generated))
		return;
	/* Near the end of a file, less can be read. */
	for (size_t step = sizeof block->code; step && !window->failed;) {
		bool was_read = false;
		window->failed =
			!module_read_code(module, offset + block->size, step,
					  block->code + block->size, &was_read, window->err);
		block->size += was_read ? step : 0;
		step = MIN(was_read ? step : step / 2, sizeof block->code - block->size);
	}
}

static struct bytes read_window(void *context, uint64_t address)
{
	struct window *window = context;
	size_t at = address % CODE_BLOCK_SIZE;
	uint64_t start = address - at;
	if (!window->latest || window->latest->start != start) {
		struct code_block *block =
			&window->readings->blocks[slot_of(window->space, start) %
						  COUNT_OF(window->readings->blocks)];
		if (block->start != start || block->version != window->space->version)
			fill(window, block, start);
		window->latest = block;
	}
	const struct code_block *block = window->latest;
	return (struct bytes){ block->code + at, block->size - MIN(at, block->size) };
}

bool code_readings_know(const struct unwind_arch *arch)
{
	return arch && arch->word_size == 8 && (arch->is_arm64 || arch->link == NO_REGISTER);
}

static bool is_generated_at(const struct address_space *space, uint64_t address)
{
	return is_generated(address_space_locate(space, address, &(uint64_t){ 0 }));
}

bool code_readings_trace(struct code_readings *readings, const struct unwind_arch *arch,
			 const struct address_space *space, uint64_t pc, bool is_brief,
			 const struct traced_rule **traced, struct error *err)
{
	struct cached_trace *cached = &readings->traces[slot_of(space, pc)];
	if (cached->address != pc || cached->version != space->version) {
		struct window window = { readings, space, err, is_generated_at(space, pc) };
		struct code_reader reader = { read_window, &window };
		struct trace_room *room = &readings->room;
		*cached = (struct cached_trace){ window.reads_generated ? 0 : space->version, pc };
		if (arch->is_arm64)
			cached->was_found = trace_arm64(reader, pc, room, &cached->traced);
		else if (window.reads_generated)
			cached->was_found =
				trace_x86_64_generated(reader, pc, is_brief, room, &cached->traced);
		else
			cached->was_found = trace_x86_64(reader, pc, room, &cached->traced);
		if (window.failed)
			return false;
	}
	*traced = cached->was_found ? &cached->traced : NULL;
	return true;
}

bool code_readings_confirm(struct code_readings *readings, const struct address_space *space,
			   struct frame_claim claim, bool *verdict, struct error *err)
{
	struct cached_claim *cached =
		&readings->claims[slot_of(space, claim.pc + 31 * claim.return_address)];
	if (cached->claim.pc != claim.pc || cached->claim.return_address != claim.return_address ||
	    cached->claim.depth != claim.depth || cached->claim.is_in_stub != claim.is_in_stub ||
	    cached->version != space->version) {
		struct window window = { readings, space, err,
					 is_generated_at(space, claim.pc) ||
						 is_generated_at(space, claim.return_address) };
		*cached =
			(struct cached_claim){ window.reads_generated ? 0 : space->version, claim };
		cached->verdict = trace_x86_64_confirm((struct code_reader){ read_window, &window },
						       claim, &readings->room);
		if (window.failed)
			return false;
	}
	*verdict = cached->verdict;
	return true;
}

bool code_readings_call(struct code_readings *readings, const struct unwind_arch *arch,
			const struct address_space *space, uint64_t address, struct call_site *call,
			struct error *err)
{
	struct cached_call *cached = &readings->calls[slot_of(space, address)];
	if (cached->address != address || cached->version != space->version) {
		struct window window = { readings, space, err };
		*cached = (struct cached_call){ space->version, address };
		cached->site = (arch->is_arm64 ? trace_arm64_call : trace_x86_64_call)(
			(struct code_reader){ read_window, &window }, address);
		if (window.failed)
			return false;
	}
	*call = cached->site;
	return true;
}

bool code_readings_may_reach(struct code_readings *readings, const struct address_space *space,
			     uint64_t entry, uint64_t pc, bool *verdict, struct error *err)
{
	struct cached_reach *cached = &readings->reaches[slot_of(space, pc + 31 * entry)];
	if (cached->pc != pc || cached->entry != entry || cached->version != space->version) {
		struct window window = { readings, space, err };
		*cached = (struct cached_reach){ space->version, entry, pc };
		cached->verdict = trace_x86_64_may_reach(
			(struct code_reader){ read_window, &window }, entry, pc, &readings->room);
		if (window.failed)
			return false;
	}
	*verdict = cached->verdict;
	return true;
}

bool code_readings_frame(struct code_readings *readings, const struct address_space *space,
			 uint64_t pc, struct frame_shape *shape, struct error *err)
{
	struct cached_shape *cached = &readings->shapes[slot_of(space, pc)];
	if (cached->address != pc || cached->version != space->version) {
		uint64_t offset = 0, start = 0;
		struct module *module = address_space_locate(space, pc, &offset);
		if (module && !module_function_start(module, offset, &start, err))
			return false;
		struct window window = { readings, space, err };
		*cached = (struct cached_shape){
			space->version, pc,
			trace_x86_64_frame((struct code_reader){ read_window, &window },
					   pc - (offset - start), pc)
		};
		if (window.failed)
			return false;
	}
	*shape = cached->shape;
	return true;
}
