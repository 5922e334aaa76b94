#include "symbols/go/go_binary.h"

#include "symbols/go/go_module.h"

#include <pthread.h>
#include <stdlib.h>

enum {
	MOST_INLINED_CALLS = 256,
};

struct go_binary {
	const struct elf_file *binary;
	pthread_mutex_t lock;
	bool tried_table, has_table;
	struct go_table table;
};

bool go_binary_new(const struct elf_file *binary, struct go_binary **go)
{
	*go = NULL;
	if (!go_module_is_likely(binary))
		return true;
	*go = malloc(sizeof **go);
	if (*go)
		**go = (struct go_binary){ .binary = binary, .lock = PTHREAD_MUTEX_INITIALIZER };
	return *go;
}

void go_binary_free(struct go_binary *go)
{
	if (go)
		pthread_mutex_destroy(&go->lock);
	free(go);
}

const struct go_table *go_binary_table(struct go_binary *go)
{
	if (!go)
		return NULL;
	pthread_mutex_lock(&go->lock);
	if (!go->tried_table)
		go->has_table = go_table_open(&go->table, go->binary);
	go->tried_table = true;
	bool has_table = go->has_table;
	pthread_mutex_unlock(&go->lock);
	return has_table ? &go->table : NULL;
}

static struct source_frame frame_at(const struct go_table *table,
				    const struct go_function *function, uint32_t offset,
				    const char *name, bool wants_line)
{
	struct source_frame frame = { .function = name };
	struct go_value file, line;
	if (wants_line && go_value_at(table, function->files, offset, &file) &&
	    go_value_at(table, function->lines, offset, &line) && line.value > 0) {
		frame.file = go_file_name(table, function, file.value);
		frame.line = frame.file ? (uint32_t)line.value : 0;
	}
	return frame;
}

bool go_frames(const struct go_table *table, uint64_t address, const struct symbol_options *options,
	       struct source_frames *frames)
{
	struct go_function function;
	/* C code that Go's linker took in has an entry, but no series. */
	if (!go_function_at(table, address, &function) || !function.sp_depths)
		return true;

	size_t first = frames->count;
	uint32_t offset = (uint32_t)(address - function.entry);
	bool wants_line = options->lines;
	struct go_value number;
	for (unsigned depth = 0;
	     (options->inlines || wants_line) &&
	     go_value_at(table, function.inlined_calls, offset, &number) && number.value >= 0;
	     depth++) {
		struct go_inlined_call call;
		/* Without the whole way out, neither the callers nor the function's line are known.
		 */
		if (depth == MOST_INLINED_CALLS ||
		    !go_inlined_call(table, &function, number.value, &call)) {
			frames->count = first;
			wants_line = false;
			break;
		}
		if (options->inlines &&
		    !ARRAY_PUSH(frames, frame_at(table, &function, offset, call.name, wants_line)))
			return false;
		offset = call.call_offset;
	}
	return ARRAY_PUSH(frames, frame_at(table, &function, offset, function.name, wants_line));
}
