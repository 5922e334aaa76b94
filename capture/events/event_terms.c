#include "capture/events/event_terms.h"

#include "base/text.h"
#include "capture/events/event_catalog.h"
#include "capture/events/generic_events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct term {
	const char *name;
	const char *value; /* NULL for a bare word */
};

struct term_context {
	struct event_spec *spec;
	const struct capture_system *system;
	const struct pmu *pmu;
	const char *written; /* all of the user's terms */
	uint64_t stack_size;
};

static const char *const general_terms[] = {
	"config", "config1",	"config2",    "name",	   "period",
	"freq",	  "call-graph", "stack-size", "max-stack",
};

/* Cuts the next term off `rest`, in place. A value may be in single quotes. */
static bool next_term(char **rest, struct term *term)
{
	if (!**rest)
		return false;
	char *name = *rest + strspn(*rest, " "), *end = name;
	for (bool quoted = false; *end && (quoted || *end != ','); end++)
		quoted ^= *end == '\'';
	*rest = end + (*end == ',');
	*end = 0;

	char *value = strchr(name, '=');
	if (value)
		*value++ = 0;
	if (value && end - value >= 2 && value[0] == '\'' && end[-1] == '\'') {
		value++;
		end[-1] = 0;
	}
	*term = (struct term){ name, value };
	return true;
}

static bool term_number(struct term term, uint64_t least, uint64_t most, uint64_t *number,
			struct error *err)
{
	const char *text = term.value ? term.value : "1";
	/* As in perf, a leading zero does not mean octal. */
	if (text_to_u64(text, strncasecmp(text, "0x", 2) ? 10 : 0, number) && *number >= least &&
	    *number <= most)
		return true;
	return FAIL(err, STATUS_USAGE,
		    "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", term.name, least,
		    most, text);
}

static bool term_text(struct term term, char **text, struct error *err)
{
	if (!term.value || !*term.value)
		return FAIL(err, STATUS_USAGE, "%s needs a value", term.name);
	free(*text);
	*text = strdup(term.value);
	return *text || FAIL_MEMORY(err);
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

static bool is_general(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(general_terms); i++)
		if (!strcmp(name, general_terms[i]))
			return true;
	return false;
}

static bool apply_general(struct term_context *context, struct term term, struct error *err)
{
	struct event_spec *spec = context->spec;
	if (!strcmp(term.name, "name"))
		return term_text(term, &spec->name, err);
	if (!strcmp(term.name, "call-graph"))
		return term_text(term, &spec->call_graph, err);
	if (!strcmp(term.name, "stack-size"))
		return term_number(term, 8, UINT16_MAX, &context->stack_size, err);

	bool is_config = text_starts_with(term.name, "config");
	bool is_depth = !strcmp(term.name, "max-stack");
	uint64_t number, most = is_config ? UINT64_MAX : is_depth ? UINT16_MAX : INT64_MAX;
	if (!term_number(term, !is_config, most, &number, err))
		return false;
	if (is_config) {
		*config_field(&spec->attr, term.name) = number;
	} else if (is_depth) {
		spec->attr.sample_max_stack = (uint16_t)number;
	} else {
		spec->attr.sample_period = number;
		spec->attr.freq = !strcmp(term.name, "freq");
		spec->has_rate = true;
	}
	return true;
}

/* `format` is such as "config:0-7,32-35": the value's bits go there, lowest first. */
static bool apply_format(struct term_context *context, struct term term, char *format,
			 struct error *err)
{
	/* A list of bits has the syntax of a list of CPUs. */
	SCOPED(cpu_set) struct cpu_set bits = { 0 };
	const char *field_name = strsep(&format, ":");
	if (format && !cpu_set_parse(&bits, format, err) && err->status != STATUS_USAGE)
		return false;
	__u64 *field = config_field(&context->spec->attr, field_name);
	if (!field || !bits.count || bits.items[bits.count - 1] > 63)
		return FAIL(err, STATUS_UNSUPPORTED, "%s lies in %s:%s, which pconv can't set",
			    term.name, field_name, format ? format : "");

	uint64_t value;
	if (!term_number(term, 0, UINT64_MAX >> (64 - bits.count), &value, err))
		return false;
	for (size_t i = 0; i < bits.count; i++)
		*field = (*field & ~BIT(bits.items[i])) | (value >> i & 1) << bits.items[i];
	return true;
}

/* Applies a general term or one of the PMU's format, if it is either. */
static bool apply_field(struct term_context *context, struct term term, bool *found,
			struct error *err)
{
	SCOPED(buffer) struct buffer format = { 0 };
	*found = is_general(term.name);
	if (*found)
		return apply_general(context, term, err);
	if (context->pmu &&
	    !pmu_read_file(context->system, context->pmu, "format", term.name, &format, found, err))
		return false;
	return !*found || apply_format(context, term, (char *)format.data, err);
}

static bool user_gave(const struct term_context *context, const char *name)
{
	for (const char *at = context->written; (at = strstr(at, name)); at++)
		if ((at == context->written || at[-1] == ',') && at[strlen(name)] == '=')
			return true;
	return false;
}

static bool apply_named_event(struct term_context *context, const char *name, char *terms,
			      struct error *err)
{
	for (struct term term; next_term(&terms, &term);) {
		if (user_gave(context, term.name))
			continue;
		if (term.value && !strcmp(term.value, "?"))
			return FAIL(err, STATUS_USAGE, "%s needs a value for its term %s", name,
				    term.name);
		/* A period that sysfs proposes must not override the command line's rate. */
		if (!strcmp(term.name, "period"))
			continue;
		bool found;
		if (!apply_field(context, term, &found, err))
			return false;
		if (!found)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "sysfs defines %s by an unknown term %s", name, term.name);
	}
	SCOPED(buffer) struct buffer unit = { 0 };
	struct event_spec *spec = context->spec;
	return pmu_read_unit(context->system, context->pmu, name, &spec->scale, &unit, err) &&
	       (!unit.size ||
		term_text((struct term){ "unit", buffer_text(&unit) }, &spec->unit, err));
}

/* For cpu_core/cycles/ and cpu/r1a8/. */
static bool apply_generic(struct term_context *context, const char *name)
{
	struct perf_event_attr *attr = &context->spec->attr;
	const struct pmu *pmu = context->pmu;
	struct generic_event event;
	if (!generic_event_find(name, &event) || !type_needs_core_pmu(event.type))
		return false;
	if (event.type != PERF_TYPE_RAW) {
		if (pmu->kind != PMU_CORE && pmu->type != PERF_TYPE_RAW)
			return false;
		attr->type = event.type;
		if (pmu->kind == PMU_CORE)
			event.config |= (uint64_t)pmu->type << CONFIG_PMU_SHIFT;
	}
	attr->config = event.config;
	return true;
}

static bool fail_unknown_term(const struct term_context *context, const char *name,
			      struct error *err)
{
	SCOPED(folder) struct folder fields = { 0 };
	SCOPED(folder) struct folder events = { 0 };
	if (context->pmu &&
	    (!pmu_list_folder(context->system, context->pmu, "format", &fields, err) ||
	     !pmu_list_folder(context->system, context->pmu, "events", &events, err)))
		return false;

	struct suggestion suggestion = { .typed = name };
	SCOPED(buffer) struct buffer known = { 0 };
	for (size_t i = 0; i < events.count; i++)
		if (is_pmu_event_file(events.items[i]))
			suggestion_offer(&suggestion, events.items[i]);
	for (size_t i = 0; i < fields.count + COUNT_OF(general_terms); i++) {
		const char *term =
			i < fields.count ? fields.items[i] : general_terms[i - fields.count];
		suggestion_offer(&suggestion, term);
		buffer_printf(&known, "%s%s", i ? ", " : "", term);
	}
	error_set(err, STATUS_USAGE, NO_OFFSET, "unknown term '%s'", name);
	if (suggestion.best)
		error_hint(err, "did you mean '%s'?", suggestion.best);
	else
		error_hint(err, "its terms are %s", buffer_text(&known));
	return false;
}

static bool apply_term(struct term_context *context, struct term term, struct error *err)
{
	SCOPED(buffer) struct buffer definition = { 0 };
	bool found;
	if (!apply_field(context, term, &found, err))
		return false;
	if (found)
		return true;
	if (context->pmu && !term.value && is_pmu_event_file(term.name)) {
		if (!pmu_read_file(context->system, context->pmu, "events", term.name, &definition,
				   &found, err))
			return false;
		if (found)
			return apply_named_event(context, term.name, (char *)definition.data, err);
		if (apply_generic(context, term.name))
			return true;
	}
	return fail_unknown_term(context, term.name, err);
}

bool event_apply_terms(struct event_spec *spec, const struct capture_system *system,
		       const struct pmu *pmu, const char *terms, struct error *err)
{
	struct term_context context = { spec, system, pmu, terms };
	SCOPED(buffer) struct buffer copy = { 0 };
	buffer_append(&copy, terms, strlen(terms) + 1);
	if (copy.failed)
		return FAIL_MEMORY(err);
	char *rest = (char *)copy.data;
	for (struct term term; next_term(&rest, &term);)
		if (!apply_term(&context, term, err))
			return false;
	if (!context.stack_size)
		return true;

	char mode[64];
	snprintf(mode, sizeof mode, "%s,%" PRIu64, spec->call_graph ? spec->call_graph : "dwarf",
		 context.stack_size);
	return term_text((struct term){ "call-graph", mode }, &spec->call_graph, err);
}

bool event_apply_modifiers(struct event_spec *spec, const char *modifiers, struct error *err)
{
	if (!are_modifiers(modifiers)) {
		error_set(err, STATUS_USAGE, NO_OFFSET, "unknown modifier '%c'",
			  modifiers[strspn(modifiers, MODIFIER_LETTERS)]);
		error_hint(err, "the modifiers are the letters of " MODIFIER_LETTERS);
		return false;
	}
	struct perf_event_attr *attr = &spec->attr;
	spec->modes_given = strpbrk(modifiers, "ukh");
	if (spec->modes_given) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = !strchr(modifiers, 'h');
	}
	spec->guest_given = strpbrk(modifiers, "GH");
	if (spec->guest_given) {
		attr->exclude_guest = !strchr(modifiers, 'G');
		attr->exclude_host = !strchr(modifiers, 'H');
	}
	attr->exclude_idle = !!strchr(modifiers, 'I');
	attr->pinned = !!strchr(modifiers, 'D');
	attr->exclusive = !!strchr(modifiers, 'e');
	spec->reads_group = strchr(modifiers, 'S');
	spec->weak_group = strchr(modifiers, 'W');
	spec->most_precise = strchr(modifiers, 'P');

	unsigned precision = 0;
	for (const char *letter = modifiers; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return FAIL(err, STATUS_USAGE, "the highest precision is ppp");
	attr->precise_ip = spec->most_precise ? 3 : precision;
	return true;
}

bool event_bind_to_pmu(struct event_spec *spec, const struct pmu *pmu, struct error *err)
{
	spec->kind = pmu->kind;
	if (pmu->kind == PMU_UNCORE)
		spec->attr.exclude_guest = 0;
	spec->pmu = strdup(pmu->name);
	return spec->pmu || FAIL_MEMORY(err);
}
