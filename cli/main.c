#include "base/text.h"
#include "cli/commands.h"
#include "cli/from_perf.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/output.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>

static int print_version(void)
{
	static const struct {
		const char *name, *gives;
		bool present;
	} features[] = {
		{ "libdw", "inlined frames and source lines", HAVE_LIBDW },
		{ "libiberty", "C++ and Rust demangling", HAVE_LIBIBERTY },
		{ "debuginfod", "--debuginfod", HAVE_DEBUGINFOD },
	};
	struct buffer out = { 0 };
	buffer_append_text(&out, "pconv " PCONV_VERSION "\n");
	for (size_t i = 0; i < COUNT_OF(features); i++)
		buffer_printf(&out, "  %-14s %-4s %s\n", features[i].name,
			      features[i].present ? "yes" : "no", features[i].gives);
	return cli_print_and_free(&out);
}

static const struct cli_command *find_command(const char *name)
{
	struct suggestion suggestion = { .typed = name };
	for (const struct cli_command *const *command = cli_commands; *command; command++) {
		if (!strcmp((*command)->name, name))
			return *command;
		suggestion_offer(&suggestion, (*command)->name);
	}
	suggestion_offer(&suggestion, "--help");
	suggestion_offer(&suggestion, "--version");
	if (!strcmp(name, "-V") || !strcmp(name, "-v"))
		suggestion.best = "--version";

	const char *instead = cli_instead_of_command(name);
	if (instead)
		cli_say("unknown command '%s'\n%s", name, instead);
	else if (suggestion.best)
		cli_say("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
	else
		cli_say("unknown command '%s'\nsee 'pconv --help'", name);
	return NULL;
}

/* Else a file opened later would take the place of a closed one, and get its messages. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= 2; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			return;
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

/* glibc reserves 64 MB of addresses for each thread's heap, which a limit on them can't spare. */
static void share_one_heap_if_limited(void)
{
#ifdef M_ARENA_MAX
	struct rlimit limit;
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
#endif
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	share_one_heap_if_limited();
	if (argc < 2) {
		cli_say("name a command, such as record or to-folded\nsee 'pconv --help'");
		return STATUS_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))
		return print_version();

	bool help = asks_for_help(argv[1]);
	if (help && (argc == 2 || asks_for_help(argv[2])))
		return cli_print_overview();
	const struct cli_command *command = find_command(argv[help ? 2 : 1]);
	if (!command)
		return STATUS_USAGE;
	if (help)
		return cli_print_command_help(command);
	return command->run(
		&(struct cli_args){ .command = command, .rest = argv + 2, .operands = argv + 2 });
}
