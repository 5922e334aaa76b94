#include "symbols/demangle.h"

#include "base/scoped.h"
#include "base/text.h"
#include "symbols/demangle_languages.h"

static bool looks_like_cpp_or_rust(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

bool is_mangled(const char *name)
{
	return looks_like_cpp_or_rust(name) || looks_like_ocaml(name) || looks_like_java(name);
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

static bool demangle_cpp_or_rust(const char *name, struct buffer *text)
{
	size_t length = strcspn(name, "@"); /* a version or "@plt" follows */
	if (length > MANGLED_LIMIT)
		return false;

	/* LLVM may append ".llvm.NUMBER", after which Rust's hash is not recognised. */
	const char *number = memmem(name, length, ".llvm.", 6);
	SCOPED(buffer) struct buffer stem = { 0 };
	buffer_append(&stem, name, number ? (size_t)(number - name) : length);
	bool expanded = expand(buffer_text(&stem), text) && text->size;
	buffer_append_text(text, name + length);
	text->failed |= stem.failed;
	return expanded;
}

#else

static bool demangle_cpp_or_rust(const char *name, struct buffer *text)
{
	(void)name;
	(void)text;
	return false;
}

#endif

const char *demangle(const char *name, struct arena *arena)
{
	if (!is_mangled(name))
		return name;
	SCOPED(buffer) struct buffer text = { 0 };
	bool is_valid = looks_like_ocaml(name)	? demangle_ocaml(name, &text)
			: looks_like_java(name) ? demangle_java(name, &text)
						: demangle_cpp_or_rust(name, &text);
	if (text.failed)
		return NULL;
	return is_valid ? arena_text(arena, (const char *)text.data, text.size) : name;
}
