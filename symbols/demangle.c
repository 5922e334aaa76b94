#include "symbols/demangle.h"

#include "base/scoped.h"
#include "base/text.h"

bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

#if HAVE_LIBIBERTY

#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
	/* libiberty takes about 200 bytes of stack for each byte of a name. */
	MANGLED_LIMIT = 16 << 10,
	/* Back references let a short name expand exponentially. */
	DEMANGLED_LIMIT = 1 << 20,
};

struct expansion {
	struct buffer *text;
	jmp_buf too_long;
};

static void append_piece(const char *piece, size_t length, void *context)
{
	struct expansion *expansion = context;
	buffer_append(expansion->text, piece, length);
	if (expansion->text->size > DEMANGLED_LIMIT || expansion->text->failed)
		longjmp(expansion->too_long, 1);
}

static bool expand(const char *name, struct buffer *text)
{
	struct expansion expansion = { .text = text };
	if (setjmp(expansion.too_long))
		return false;
	/* Rust's legacy names are valid C++ too, so Rust goes first. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append_piece, &expansion))
		return true;
	text->size = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append_piece, &expansion);
}

const char *demangle(const char *name, struct arena *arena)
{
	if (!is_mangled(name))
		return name;
	size_t length = strcspn(name, "@"); /* a version or "@plt" follows */
	if (length > MANGLED_LIMIT)
		return name;

	/* LLVM may append ".llvm.NUMBER", after which Rust's hash is not recognised. */
	const char *number = memmem(name, length, ".llvm.", 6);
	SCOPED(buffer) struct buffer stem = { 0 }, text = { 0 };
	buffer_append(&stem, name, number ? (size_t)(number - name) : length);
	bool expanded = expand(buffer_text(&stem), &text) && text.size;
	buffer_append_text(&text, name + length);
	if (stem.failed || text.failed)
		return NULL;
	return expanded ? arena_text(arena, (const char *)text.data, text.size) : name;
}

#else

const char *demangle(const char *name, struct arena *arena)
{
	(void)arena;
	return name;
}

#endif
