#include "profile/chain_rules.h"

__attribute__((noinline)) static bool look_up(struct chain_rules *rules, uint64_t address,
					      struct cached_site *cached, struct error *err)
{
	struct code_site site = { .kind = CODE_UNMAPPED };
	uint64_t offset;
	struct module *module = address_space_locate(rules->space, address, &offset);
	bool is_lasting = true;
	if (module && module_info(module)->kind == MODULE_JIT) {
		site.kind = CODE_GENERATED;
		if (!module_generated_rule(module, offset, rules->time, &site.rule, &is_lasting,
					   err))
			return false;
	} else if (module) {
		site.kind = CODE_FILE;
		if (!module_unwind_rule(module, offset, &site.rule, err))
			return false;
		bool was_read = true;
		if (!site.rule && site.kind == CODE_FILE &&
		    !module_read_code(module, offset, 1, &(uint8_t){ 0 }, &was_read, err))
			return false;
		site.is_unreadable = !was_read;
	}
	*cached = (struct cached_site){ is_lasting ? rules->space->version : 0, address, site };
	return true;
}

static bool find(void *context, uint64_t address, struct code_site *site, struct error *err)
{
	struct chain_rules *rules = context;
	uint64_t version = rules->space->version;
	uint64_t hash = (address + (version << 20)) * UINT64_C(0x9e3779b97f4a7c15);
	struct cached_site *cached = &rules->cache[hash >> (64 - CHAIN_RULES_BITS)];
	if (UNLIKELY(cached->address != address || cached->version != version) &&
	    !look_up(rules, address, cached, err))
		return false;
	*site = cached->site;
	return true;
}

static bool trace(void *context, uint64_t pc, bool is_brief, const struct traced_rule **traced,
		  struct error *err)
{
	struct chain_rules *rules = context;
	return code_readings_trace(&rules->readings, rules->arch, rules->space, pc, is_brief,
				   traced, err);
}

static bool confirm(void *context, struct frame_claim claim, bool *verdict, struct error *err)
{
	struct chain_rules *rules = context;
	return code_readings_confirm(&rules->readings, rules->space, claim, verdict, err);
}

static bool find_call_site(void *context, uint64_t address, struct call_site *call,
			   struct error *err)
{
	struct chain_rules *rules = context;
	return code_readings_call(&rules->readings, rules->arch, rules->space, address, call, err);
}

static bool may_reach(void *context, uint64_t entry, uint64_t pc, bool *verdict, struct error *err)
{
	struct chain_rules *rules = context;
	return code_readings_may_reach(&rules->readings, rules->space, entry, pc, verdict, err);
}

static bool measure_frame(void *context, uint64_t pc, struct frame_shape *shape, struct error *err)
{
	struct chain_rules *rules = context;
	return code_readings_frame(&rules->readings, rules->space, pc, shape, err);
}

struct code_finder chain_rules_for(struct chain_rules *rules, const struct address_space *space,
				   const struct unwind_arch *arch, uint64_t time)
{
	rules->time = time;
	rules->space = space;
	rules->arch = arch;
	if (!code_readings_know(arch))
		return (struct code_finder){ find, rules };
	return (struct code_finder){ find,	     rules,	trace,	      confirm,
				     find_call_site, may_reach, measure_frame };
}
