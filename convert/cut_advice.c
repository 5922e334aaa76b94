#include "convert/cut_advice.h"

#include "base/text.h"

#include <inttypes.h>

enum {
	LONGEST_NAME = 200,
};

/* The kernel's walk starts in the innermost frame, so one library on the way can break it. */
#define USE_FRAME_POINTERS                                                                      \
	"build all code on the stack with -fno-omit-frame-pointer, also the libraries that it " \
	"calls, and record with pconv's default, --call-graph auto"
#define MOVE_BUFFER "move that function's large buffer off the stack\n  or " USE_FRAME_POINTERS
#define C_WITH_FRAME_POINTERS                                                                     \
	"build the C code that Go calls with -fno-omit-frame-pointer, as in CGO_CFLAGS; samples " \
	"inside a library that was built without, such as libc, stay cut"
#define RAISE_LIMIT "raise the sysctl kernel.perf_event_max_stack"
#define USE_KERNELS_WALK USE_FRAME_POINTERS "; past 127 frames, also " RAISE_LIMIT

/* The tests follow each remedy, and see whole stacks. */
static const struct advice {
	const char *cause;
	const char *remedy;	 /* NULL if nothing helps */
	const char *with_copies; /* in its place, for a recording that is unwound when converted */
} advice[CUT_KINDS] = {
	[CUT_LONGEST_CHAIN] = { "the stack has more frames than a record can hold" },
	[CUT_NO_COPY] = { "the kernel could not copy the stack, as happens while a process starts, "
			  "exits or grows its stack" },
	[CUT_GENERATED_CODE] = { "generated code keeps no frame pointer",
				 "have the JIT compiler keep frame pointers, as Java does with "
				 "-XX:+PreserveFramePointer" },
	[CUT_NO_RULE] = { "the code has no unwind rules",
			  "build it with -fasynchronous-unwind-tables, or give assembly .cfi "
			  "directives" },
	[CUT_END_OF_COPY] = { "the stack is larger than its copy",
			      "for stacks of up to 63 KB, record with --call-graph auto,65528\n"
			      "  for larger ones, " USE_KERNELS_WALK,
			      "for stacks of up to 63 KB, record with --call-graph dwarf,65528\n"
			      "  for larger ones, " USE_KERNELS_WALK },
	[CUT_END_OF_LARGEST_COPY] = { "the stack is larger than any copy can be",
				      USE_KERNELS_WALK },
	[CUT_LARGE_FRAME] = { "one frame is larger than any copy of the stack can be",
			      MOVE_BUFFER },
	[CUT_SHORT_COPY] = { "the kernel's copy ends at a page of the stack that is not in memory, "
			     "such as the unused part of a buffer",
			     MOVE_BUFFER },
	[CUT_DEPTH_LIMIT] = { "the stack is deeper than the kernel's limit on a call chain",
			      RAISE_LIMIT "; or, for stacks of up to 63 KB, record with "
					  "--call-graph auto,65528" },
	[CUT_DEPTH_LIMIT_AND_COPY] = { "the stack is deeper than the kernel's limit on a call "
				       "chain, and no copy can hold it",
				       RAISE_LIMIT },
	[CUT_MISSING_FILE] = { "the file, which has the unwind rules, could not be read",
			       "keep the file in place, unchanged and readable for the recorder, "
			       "until the recording ends",
			       "give a folder that holds the recorded file with --symfs" },
	[CUT_SIGNAL_STACK] = { "a signal interrupted this code, and its handler ran on another "
			       "stack, the only one that is copied",
			       "install the handler without SA_ONSTACK" },
	[CUT_OTHER_STACK] = { "the callers are on another stack, which no copy holds" },
	[CUT_GO_SWITCH] = { "Go's runtime changed stacks, and no chain of frame pointers leads "
			    "back",
			    C_WITH_FRAME_POINTERS,
			    "record with pconv's default, --call-graph auto; with cgo, "
			    "also " C_WITH_FRAME_POINTERS },
	[CUT_FEW_REGISTERS] = { "the thread was read while it was blocked, which gives too few "
				"registers for this code",
				"record as root or with CAP_PERFMON, which has all of them for "
				"each "
				"wait that begins while it records" },
	[CUT_BETWEEN_FRAMES] = { "a runtime's code was passing control on in a way of its own, "
				 "where nothing proves who called it" },
	[CUT_LOST] = { "the unwind rules led to no mapped code, so they are wrong or a record of a "
		       "mapping is missing" },
	[CUT_ARCHITECTURE] = { "only x86, arm64 and s390x code can be unwound",
			       "build with -fno-omit-frame-pointer, and record with -g" },
	[CUT_BRANCH_RECORDS] = { "the CPU's branch records hold only the latest calls",
				 "record with pconv's default, --call-graph auto" },
	[CUT_DEFERRED] = { "the deferred user frames filled the kernel's fixed buffer, or never "
			   "came",
			   "record without ',defer', and raise the sysctl "
			   "kernel.perf_event_max_stack" },
	[CUT_UNKNOWN] = { "the recorder did not store the cause",
			  "record again with this version of pconv, which names it" },
};

static void append_name(struct buffer *text, const char *name)
{
	text_append_printable(text, name, strnlen(name, LONGEST_NAME));
}

static void append_place(struct buffer *text, const struct cut_cause *cause)
{
	if (cause->samples_there < cause->samples)
		buffer_printf(text, ", %" PRIu64 " of them", cause->samples_there);
	buffer_append_text(text, " in ");
	if (cause->function) {
		append_name(text, cause->function);
		buffer_append_text(text, " of ");
	}
	append_name(text, cause->module);
}

void cut_advice_append(struct buffer *text, const struct cut_report *report)
{
	for (size_t i = 0; i < report->count; i++) {
		const struct cut_cause *cause = &report->causes[i];
		const struct advice *entry = &advice[cause->cut];
		buffer_printf(text, "%s%" PRIu64 " stopped", i ? "\n" : "", cause->samples);
		if (cause->module)
			append_place(text, cause);
		buffer_printf(text, ": %s", entry->cause);
		const char *remedy = report->has_copies && entry->with_copies ? entry->with_copies
									      : entry->remedy;
		if (remedy)
			buffer_printf(text, "\n  to fix: %s", remedy);
	}
}
