#include "cli/from_perf.h"

#include <string.h>

/* Lists have spaces between their words. */
static bool is_listed(const char *list, const char *word)
{
	size_t length = strlen(word);
	for (const char *at = list; *at; at += strspn(at, " ")) {
		size_t size = strcspn(at, " ");
		if (size == length && !memcmp(at, word, length))
			return true;
		at += size;
	}
	return false;
}

const char *cli_instead_of_command(const char *name)
{
	static const char *const advice[][2] = {
		{ "script", "'pconv to-json --lines' writes each sample, and 'pconv to-folded' "
			    "writes stacks for flamegraph.pl" },
		{ "top", "record for a while with 'pconv record -p PID --duration 5', then see "
			 "'pconv report'" },
		{ "archive", "'pconv pack -o FILE' bundles a recording with its binaries" },
		{ "inject",
		  "no such step is needed: 'pconv report' and the converters read jitdump "
		  "files and context switches themselves" },
		{ "data", "'pconv to-json' writes all that 'perf data convert --to-json' does" },
		{ "evlist", "'pconv info' lists a recording's events" },
		{ "buildid-list", "'pconv info -v' shows a recording's build ids" },
		{ "buildid-cache", "no cache is needed: a recording of 'pconv record' keeps its "
				   "names, and 'pconv pack' bundles the binaries" },
		{ "sched lock",
		  "'pconv record --wall' records where threads wait, and 'pconv report' "
		  "shows it" },
		{ "timechart", "'pconv to-firefox' writes a timeline" },
		{ "flamegraph to-svg", "'pconv to-html' writes a flame graph, and so does 'pconv "
				       "to-folded | flamegraph.pl'" },
		{ "trace mem c2c probe kmem kvm ftrace bench", "use perf for that" },
	};
	for (size_t i = 0; i < COUNT_OF(advice); i++)
		if (is_listed(advice[i][0], name))
			return advice[i][1];
	return NULL;
}

#define VIEWS "report annotate diff to-folded to-json to-pprof to-html to-firefox info"

static const struct {
	const char *commands;
	const char *letters, *names;
	const char *advice;
} flags[] = {
	{ VIEWS, "", "pid", "use --pids LIST" },
	{ VIEWS, "", "tid", "use --tids LIST" },
	{ VIEWS, "", "cpu", "use --cpus LIST" },
	{ "diff", "c", "compute", "leave it out: the table has both the difference and the ratio" },
	{ VIEWS, "c", "", "use --comms LIST" },
	{ VIEWS, "k", "", "use --vmlinux FILE" },
	{ "annotate", "s", "symbol", "name the function first: pconv annotate FUNCTION" },
	{ VIEWS, "S", "symbols symbol-filter graph-function",
	  "--focus PATTERN keeps the samples that have such a function" },
	{ VIEWS, "d", "dsos", "'pconv report --by module' has a row for each module" },
	{ VIEWS, "", "percent-limit", "use --min-share PERCENT" },
	{ VIEWS, "U", "hide-unresolved", "--hide '^\\[' hides the frames that have no name" },
	{ VIEWS, "", "ignore-callees", "--hide PATTERN gives a frame's weight to its caller" },
	{ VIEWS, "I", "header header-only show-info stats",
	  "'pconv info -v' shows the header, and counts the records" },
	{ VIEWS, "D",
	  "dump-raw-trace mmaps tasks show-mmap-events show-task-events "
	  "show-switch-events show-lost-events",
	  "'pconv to-json --records' shows every record" },
	{ VIEWS, "f", "force",
	  "leave it out: any readable file is opened, and --salvage reads a "
	  "damaged one" },
	{ VIEWS, "", "stdio stdio2 tui gtk",
	  "leave it out: pconv has no interactive mode, other "
	  "than the page of 'pconv to-html'" },
	{ VIEWS, "", "inline demangle", "leave it out: that is the default" },
	{ VIEWS, "", "itrace", "pconv does not decode hardware traces; use perf for those" },
	{ "annotate", "", "prefix prefix-strip", "use --source-prefix OLD=NEW" },
	{ "annotate", "l", "source print-line", "leave it out: that is the default" },
	{ "report", "s", "", "use --by function, module, thread, process or line" },
	{ "report", "g", "call-graph hierarchy",
	  "use --tree, --callers FUNCTION or --callees FUNCTION" },
	{ "report", "G", "inverted", "--tree starts at the outermost callers" },
	{ "report", "p", "parent", "use --focus PATTERN" },
	{ "report", "T", "threads", "use --by thread" },
	{ "report", "", "children", "use --sort total" },
	{ "report", "", "no-children show-total-period", "leave it out: that is the default" },
	{ "report", "nFt", "show-nr-samples fields field-separator",
	  "the columns are fixed; --json gives the numbers to a program" },
	{ "to-json to-folded", "F", "fields",
	  "'pconv to-json --lines' writes every field, for jq to choose from" },
	{ "record", "v", "verbose", "'pconv info -v' shows afterwards what was recorded" },
	{ "record", "", "group", "put the events in braces: -e '{cycles,instructions}'" },
	{ "record", "",
	  "buildid-all all-cgroups aio threads affinity proc-map-timeout "
	  "num-thread-synthesize no-bpf-event",
	  "leave it out" },
	{ "record", "bjIsSnr",
	  "branch-any branch-filter intr-regs user-regs stat snapshot no-samples realtime "
	  "per-thread namespaces kcore phys-data data-page-size code-page-size aux-sample "
	  "transaction",
	  "record with perf, whose files pconv reads" },
	{ "stat", "", "timeout", "use --duration TIME" },
	{ "stat", "g", "group", "put the events in braces: -e '{cycles,instructions}'" },
	{ "stat", "", "json-output", "use --json" },
	{ "stat", "", "all-user", "add :u to each event, as in -e cycles:u" },
	{ "stat", "", "all-kernel", "add :k to each event, as in -e cycles:k" },
	{ "stat", "", "per-core per-socket per-die per-node", "-A gives a line for each CPU" },
	{ "stat", "MT", "metrics metric-only topdown transaction", "use perf stat for that" },
};

const char *cli_instead_of_flag(const struct cli_command *command, char letter, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (is_listed(flags[i].commands, command->name) &&
		    (name ? is_listed(flags[i].names, name)
			  : strchr(flags[i].letters, letter) != NULL))
			return flags[i].advice;
	return NULL;
}
