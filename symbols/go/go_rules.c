#include "symbols/go/go_rules.h"

#include "base/text.h"
#include "symbols/cfi/cfi_stub.h"
#include "symbols/go/go_site.h"

#define CALLBACK "runtime.cgocallback"
#define SIGNAL_HANDLER "runtime.sigtramp"

enum {
	LARGEST_FRAME = 1 << 30, /* as in Go's compiler */
};

void go_rules_free(struct go_rules *rules)
{
	go_switch_calls_free(&rules->calls);
}

static bool is_among(const struct go_site *site, const char *const *names)
{
	while (*names && !go_site_is_in(site, *names))
		names++;
	return *names;
}

/*
 * mcall starts the system stack afresh, for the scheduler, and never returns: the goroutine that
 * called it may already run on another thread. Go's own tracebacks also stop at the signal handler,
 * but the interrupted code lies beyond that.
 */
static bool is_outermost(const struct go_site *site)
{
	const char *name = site->function.name;
	return (site->function.flags & GO_TOP_FRAME && !go_site_is_in(site, SIGNAL_HANDLER)) ||
	       (text_starts_with(name, "_rt0_") && !strstr(name, "_lib")) ||
	       (site->function.flags & GO_WRITES_SP && go_site_is_in(site, "runtime.mcall"));
}

/* A signal handler makes the code that it interrupted seem to have called one of these. */
static bool is_injected(const struct go_site *site)
{
	static const char *const names[] = {
		"runtime.asyncPreempt",
		"runtime.sigpanic",
		"runtime.sigpanic0",
		"runtime.debugCallV2",
		NULL,
	};
	return is_among(site, names);
}

bool go_site_keeps_frame_across_switch(const struct go_site *site)
{
	return text_starts_with(site->function.name, "runtime.") || go_site_is_in(site, "time.now");
}

/* A handler returns to the first instruction of this function, which is looked up one before. */
static bool is_signal_return(const struct go_site *site)
{
	struct go_function function = site->function;
	if (site->offset + 1 == function.size)
		go_function_at(site->table, function.entry + function.size, &function);
	return function.name && text_starts_with(function.name, "runtime.sigreturn");
}

static bool draft_for_machine(const struct go_site *site, struct rule_draft *draft)
{
	switch (site->table->binary->header.e_machine) {
	case EM_X86_64:
		return go_x86_64_rule(site, draft);
	case EM_386:
		return go_x86_32_rule(site, draft);
	case EM_AARCH64:
		return go_arm64_rule(site, draft);
	case EM_S390:
		return go_s390x_rule(site, draft);
	default:
		return false;
	}
}

/* Having no rule would let the walk guess, by a frame pointer that may skip callers. */
static void draft_dead_end(const struct go_site *site, struct rule_draft *draft)
{
	rule_draft_clear(draft);
	draft->rule.cfa.base = BASE_LOST;
	if (site->function.flags & GO_WRITES_SP)
		draft->rule.go.stack_switch = SWITCH_WITHOUT_TRACE;
}

static int32_t distance_to(uint64_t target, uint64_t address)
{
	int64_t distance = (int64_t)(target - address);
	return target && distance == (int32_t)distance ? (int32_t)distance : 0;
}

static void note_switch_calls(struct go_rules *rules, const struct go_site *site,
			      struct go_frame *frame)
{
	if (!rules->has_calls)
		go_switch_calls_find(&rules->calls, site->table);
	rules->has_calls = true;
	uint64_t address = site->function.entry + site->offset;
	frame->closure_call = distance_to(
		go_switch_call_of_closure(&rules->calls, site->table, site->function.entry),
		address);
	frame->switch_call = distance_to(
		go_switch_call_before(&rules->calls, site->table, address + 1), address);
}

bool go_rules_draft(struct go_rules *rules, uint64_t address, struct rule_draft *draft)
{
	struct go_site site = { .table = go_binary_table(rules->binary) };
	if (!site.table || !go_function_at(site.table, address, &site.function))
		return false;
	site.offset = (uint32_t)(address - site.function.entry);
	if (is_signal_return(&site)) {
		if (!cfi_stub_rule(site.table->binary, address, draft) || !draft->rule.signal_frame)
			draft_dead_end(&site, draft);
		return true;
	}
	if (!go_value_at(site.table, site.function.sp_depths, site.offset, &site.depth))
		return false;
	if (is_outermost(&site)) {
		draft->rule.outermost = true;
		return true;
	}
	/* It lays a frame on the goroutine's stack that looks like the one on the system stack. */
	if (go_site_is_in(&site, CALLBACK))
		site.function.flags &= (uint8_t)~GO_WRITES_SP;
	draft->rule.go.interrupts = is_injected(&site);
	if (site.depth.value > LARGEST_FRAME || !draft_for_machine(&site, draft)) {
		draft_dead_end(&site, draft);
		return true;
	}
	if (go_site_is_in(&site, SIGNAL_HANDLER))
		draft->rule.go.entered = ENTERED_BY_SIGNAL;
	if (go_site_is_in(&site, CALLBACK))
		draft->rule.go.entered = ENTERED_FROM_C;
	if (site.table->binary->header.e_machine == EM_X86_64)
		note_switch_calls(rules, &site, &draft->rule.go);
	return true;
}
