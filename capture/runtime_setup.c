#include "capture/runtime_setup.h"

#include "base/scoped.h"
#include "base/text.h"

enum {
	MOST_ADDITIONS = 5,
};

struct addition {
	const char *text;
	const char *sign; /* in the user's value, shows that they have chosen; "" for any value */
};

static const struct variable {
	const char *runtime, *name;
	struct addition additions[MOST_ADDITIONS];
	bool go_first; /* the end of the user's value may be arguments for the program */
} variables[RUNTIME_COUNT] = {
	[RUNTIME_PYTHON] = { "Python", "PYTHONPERFSUPPORT", { { "1", "" } } },
	[RUNTIME_NODE] = { "Node.js",
			   "NODE_OPTIONS",
			   { { "--perf-basic-prof-only-functions", "perf-basic-prof" },
			     { "--interpreted-frames-native-stack",
			       "interpreted-frames-native-stack" } } },
	[RUNTIME_JAVA] = { "Java",
			   "JAVA_TOOL_OPTIONS",
			   { /* Java 15 and earlier refuse DumpPerfMapAtExit. */
			     { "-XX:+IgnoreUnrecognizedVMOptions", "IgnoreUnrecognizedVMOptions" },
			     { "-XX:+PreserveFramePointer", "PreserveFramePointer" },
			     { "-XX:+UnlockDiagnosticVMOptions", "UnlockDiagnosticVMOptions" },
			     { "-XX:+DumpPerfMapAtExit", "DumpPerfMapAtExit" },
			     /* The map lists only the code that is left at the end. */
			     { "-XX:-MethodFlushing", "MethodFlushing" } } },
	[RUNTIME_DOTNET] = { ".NET", "DOTNET_PerfMapEnabled", { { "1", "" } } },
#if defined(__x86_64__) || defined(__aarch64__) /* without a JIT, Erlang refuses the flag */
	[RUNTIME_ERLANG] = { "Erlang", "ERL_FLAGS", { { "+JPperf true", "+JPperf" } }, true },
#endif
};

bool runtime_can_name(enum runtime runtime)
{
	return variables[runtime].name;
}

const char *runtime_name(enum runtime runtime)
{
	return variables[runtime].runtime;
}

void runtime_append_setting(enum runtime runtime, struct buffer *text)
{
	const struct variable *variable = &variables[runtime];
	buffer_printf(text, "%s='", variable->name);
	for (size_t i = 0; i < MOST_ADDITIONS && variable->additions[i].text; i++)
		buffer_printf(text, "%s%s", i ? " " : "", variable->additions[i].text);
	buffer_append_text(text, "'");
}

void drop_runtime_setup(struct runtime_setup *setup)
{
	free(setup->environment.items);
	buffer_free(&setup->account);
	arena_free(&setup->texts);
}

/* The variable's position, or the count. */
static size_t find_variable(const struct runtime_setup *setup, const char *name)
{
	size_t at = 0;
	for (; at < setup->environment.count; at++) {
		const char *entry = setup->environment.items[at];
		if (text_starts_with(entry, name) && entry[strlen(name)] == '=')
			break;
	}
	return at;
}

static void append_assignment(struct buffer *text, const char *lead,
			      const struct variable *variable, const char *value, const char *added)
{
	buffer_printf(text, "%s%s=%s%s%s", lead, variable->name, variable->go_first ? added : value,
		      value[0] ? " " : "", variable->go_first ? value : added);
}

static bool set_variable(struct runtime_setup *setup, const struct variable *variable)
{
	size_t at = find_variable(setup, variable->name);
	bool exists = at < setup->environment.count;
	const char *value = exists ? setup->environment.items[at] + strlen(variable->name) + 1 : "";

	SCOPED(buffer) struct buffer added = { 0 }, entry = { 0 };
	for (size_t i = 0; i < MOST_ADDITIONS && variable->additions[i].text; i++)
		if (!value[0] || !strstr(value, variable->additions[i].sign))
			buffer_printf(&added, "%s%s", added.size ? " " : "",
				      variable->additions[i].text);
	/* The user's own value is not shown, because it may hold a secret. */
	if (!added.size) {
		buffer_printf(&setup->account, "\n%s is left as you set it", variable->name);
		return !added.failed;
	}
	append_assignment(&setup->account, "\n", variable, value[0] ? "..." : "",
			  buffer_text(&added));
	append_assignment(&entry, "", variable, value, buffer_text(&added));
	char *kept = arena_text(&setup->texts, buffer_text(&entry), entry.size);
	if (!kept || added.failed || entry.failed)
		return false;
	if (exists)
		setup->environment.items[at] = kept;
	return exists || ARRAY_PUSH(&setup->environment, kept);
}

bool runtime_setup_make(struct runtime_setup *setup, char *const *environment, struct error *err)
{
	bool ok = true;
	for (; ok && *environment; environment++)
		ok = ARRAY_PUSH(&setup->environment, *environment);
	for (enum runtime i = 0; ok && i < RUNTIME_COUNT; i++)
		ok = !runtime_can_name(i) || set_variable(setup, &variables[i]);
	return (ok && ARRAY_PUSH(&setup->environment, NULL) && !setup->account.failed) ||
	       FAIL_MEMORY(err);
}
