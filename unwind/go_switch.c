#include "unwind/go_switch.h"

#include "unwind/steps.h"

static bool is_exact_frame(const struct unwind_output *output, size_t index)
{
	return output->entries[index - 1] == CHAIN_USER;
}

/* The closure that runs on the system stack tells which call passed it. */
static bool find_closure_call(const struct unwind_input *input, const struct unwind_output *output,
			      uint64_t *call, struct error *err)
{
	*call = 0;
	size_t closure_end = output->count - 1;
	if (is_exact_frame(output, closure_end))
		return true;
	uint64_t address =
		output->entries[closure_end - 1] - !is_exact_frame(output, closure_end - 1);
	struct code_site closure;
	if (!input->finder.find(input->finder.context, address, &closure, err))
		return false;
	if (closure.rule && closure.rule->go.closure_call)
		*call = address + (uint64_t)(int64_t)closure.rule->go.closure_call;
	return true;
}

/*
 * The goroutine's stack may have moved meanwhile, in a callback from C or for the collector, and
 * the frame pointer still leads to the old one. So the next frame has to show that it switched.
 */
static uint64_t find_switch_call(uint64_t next, const struct code_site *site)
{
	int64_t distance = site->rule ? site->rule->go.switch_call : 0;
	return distance ? next - 1 + (uint64_t)distance : 0;
}

bool go_switch_cross(const struct unwind_input *input, const struct unwind_rule *rule,
		     uint64_t next, const struct code_site *next_site, struct unwind_output *output,
		     bool *is_crossed, struct error *err)
{
	uint64_t call = 0;
	*is_crossed = false;
	switch (rule->go.stack_switch) {
	case SWITCH_WITH_RECORD:
		call = next;
		break;
	case SWITCH_TO_VERIFY:
		call = find_switch_call(next, next_site);
		break;
	case SWITCH_TO_CLOSURE:
		if (!find_closure_call(input, output, &call, err))
			return false;
		break;
	default:
		break;
	}
	if (!call || next_site->kind == CODE_UNMAPPED)
		output->end = UNWIND_AT_SWITCH;
	else
		*is_crossed = call == next || append(output, call, false);
	return true;
}
