#include "jobs/record/name_book.h"

#include <stdlib.h>

enum {
	MOST_JIT_OFFSETS = 1 << 23,
};

struct name_book *name_book_new(void)
{
	struct name_book *book = malloc(sizeof *book);
	if (book)
		*book = (struct name_book){ NAMES_LOG_INIT };
	return book;
}

void name_book_free(struct name_book *book)
{
	if (!book)
		return;
	names_log_free(&book->log);
	for (size_t i = 0; i < book->modules.count; i++) {
		free(book->modules.items[i].waiting.items);
		free(book->modules.items[i].unnamed.items);
		free(book->modules.items[i].named.items);
	}
	free(book->modules.items);
	free(book->with_waiting.items);
	free(book->with_jit_code.items);
	free(book);
}

static bool add_waiting(struct name_book *book, uint32_t index, struct sampled_offset offset)
{
	struct sampled_offsets *waiting = &book->modules.items[index].waiting;
	return (waiting->count || ARRAY_PUSH(&book->with_waiting, index)) &&
	       ARRAY_PUSH(waiting, offset);
}

bool name_book_add(struct name_book *book, const struct location *location)
{
	const struct module_info *info = module_info(location->module);
	/* The record that announces such code has its name. */
	if (info->kind == MODULE_KERNEL && module_kernel_part(location->module) == KERNEL_ANNOUNCED)
		return true;
	while (book->modules.count <= info->index)
		if (!ARRAY_PUSH(&book->modules, (struct sampled_module){ 0 }))
			return false;
	struct sampled_module *sampled = &book->modules.items[info->index];
	if (info->kind == MODULE_JIT && !sampled->module &&
	    !ARRAY_PUSH(&book->with_jit_code, info->index))
		return false;
	sampled->module = location->module;
	return sampled->has_failed ||
	       add_waiting(book, info->index, (struct sampled_offset){ location->offset });
}

static bool ask_again(struct name_book *book, uint32_t index, struct sampled_offsets *offsets)
{
	for (size_t i = 0; i < offsets->count; i++)
		if (!add_waiting(book, index, offsets->items[i]))
			return false;
	book->jit_offsets -= offsets->count;
	offsets->count = 0;
	return true;
}

bool name_book_ask_again(struct name_book *book, bool also_named)
{
	book->unnamed_jit_offsets = 0;
	for (size_t i = 0; i < book->with_jit_code.count; i++) {
		uint32_t index = book->with_jit_code.items[i];
		struct sampled_module *sampled = &book->modules.items[index];
		if (!ask_again(book, index, &sampled->unnamed) ||
		    (also_named && !ask_again(book, index, &sampled->named)))
			return false;
	}
	return true;
}

bool name_book_keep_jit_offsets(struct name_book *book, struct sampled_module *sampled,
				const struct sampled_offsets *offsets)
{
	for (size_t i = 0; i < offsets->count && book->jit_offsets < MOST_JIT_OFFSETS; i++) {
		struct sampled_offset offset = offsets->items[i];
		if (!ARRAY_PUSH(offset.logged ? &sampled->named : &sampled->unnamed, offset))
			return false;
		book->jit_offsets++;
		book->unnamed_jit_offsets += !offset.logged;
	}
	return true;
}
