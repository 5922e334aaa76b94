#include "profile/code_readings.h"

#include "unwind/x86_instruction.h"

/* The last piece of code that was read. */
struct window {
	const struct address_space *space;
	struct error *err;
	bool reads_generated; /* which may be replaced at any time, so it must not be cached */
	bool failed;
	uint64_t start;
	size_t size;
	uint8_t code[512];
};

static bool is_generated(const struct module *module)
{
	return module && module_info(module)->kind == MODULE_JIT;
}

static void fill(struct window *window, uint64_t address)
{
	uint64_t offset;
	struct module *module = address_space_locate(window->space, address, &offset);
	if (!window->reads_generated && is_generated(module))
		module = NULL;
	bool was_read = false;
	window->start = address;
	/* Near the end of a file, less can be read. */
	for (size_t size = sizeof window->code; module && size && !was_read && !window->failed;
	     size /= 2) {
		window->failed = !module_read_code(module, offset, size, window->code, &was_read,
						   window->err);
		window->size = size;
	}
	if (!was_read)
		window->size = 0;
}

static struct bytes read_window(void *context, uint64_t address)
{
	struct window *window = context;
	uint64_t at = address - window->start;
	if (at >= window->size || window->size - at < X86_LONGEST_INSTRUCTION) {
		fill(window, address);
		at = 0;
	}
	return (struct bytes){ window->code + at, window->size - at };
}

static size_t slot_of(const struct address_space *space, uint64_t address)
{
	return ((address + (space->version << 20)) * UINT64_C(0x9e3779b97f4a7c15)) >>
	       (64 - CODE_READINGS_BITS);
}

bool code_readings_know(const struct unwind_arch *arch)
{
	return arch && arch->word_size == 8 && (arch->is_arm64 || arch->link == NO_REGISTER);
}

bool code_readings_trace(struct code_readings *readings, const struct unwind_arch *arch,
			 const struct address_space *space, uint64_t pc,
			 const struct unwind_rule **rule, struct error *err)
{
	struct cached_trace *cached = &readings->traces[slot_of(space, pc)];
	if (cached->address != pc || cached->version != space->version) {
		struct window window = {
			space, err, is_generated(address_space_locate(space, pc, &(uint64_t){ 0 }))
		};
		*cached = (struct cached_trace){ window.reads_generated ? 0 : space->version, pc };
		cached->was_found = (arch->is_arm64 ? trace_arm64 : trace_x86_64)(
			(struct code_reader){ read_window, &window }, pc, &readings->room,
			&cached->traced);
		if (window.failed)
			return false;
	}
	*rule = cached->was_found ? &cached->traced.rule : NULL;
	return true;
}

bool code_readings_call(struct code_readings *readings, const struct unwind_arch *arch,
			const struct address_space *space, uint64_t address, struct call_site *call,
			struct error *err)
{
	struct cached_call *cached = &readings->calls[slot_of(space, address)];
	if (cached->address != address || cached->version != space->version) {
		struct window window = { space, err };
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
		struct window window = { space, err };
		*cached = (struct cached_reach){ space->version, entry, pc };
		cached->verdict = trace_x86_64_may_reach(
			(struct code_reader){ read_window, &window }, entry, pc, &readings->room);
		if (window.failed)
			return false;
	}
	*verdict = cached->verdict;
	return true;
}
