#include "profile/stable_name.h"

#include "base/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

enum {
	HASH_DIGITS = 16,
	FEWEST_ADDRESS_DIGITS = 8,
};

/* These give the length of what they match at `at`, or 0. */

static size_t match_text(const char *at, const char *text)
{
	return text_starts_with(at, text) ? strlen(text) : 0;
}

static size_t match_any(const char *at, const char *const *texts)
{
	while (*texts && !text_starts_with(at, *texts))
		texts++;
	return *texts ? strlen(*texts) : 0;
}

static size_t match_number(const char *at, const char *before, const char *digits, size_t fewest,
			   const char *after)
{
	size_t start = match_text(at, before), count = start ? strspn(at + start, digits) : 0;
	return count >= fewest && text_starts_with(at + start + count, after) ? start + count : 0;
}

/* Such as ".isra.0". */
static size_t match_clone(const char *at)
{
	static const char *const kinds[] = { ".constprop", ".isra",	  ".part",   ".lto_priv",
					     ".llvm",	   ".__uniq",	  ".clone",  ".specialized",
					     ".cold",	   ".localalias", ".__part", NULL };
	size_t kind = *at == '.' ? match_any(at, kinds) : 0;
	size_t number = kind ? match_number(at + kind, ".", DIGITS "ABCDEF", 1, "") : 0;
	return number || match_text(at, ".cold") || match_text(at, ".localalias") ? kind + number
										  : 0;
}

/* Such as " [clone .cold]". */
static size_t match_demangled_clone(const char *at)
{
	size_t start = match_text(at, " [clone .");
	size_t length = start ? start + strcspn(at + start, " ]") : 0;
	return length && at[length] == ']' ? length + 1 : 0;
}

/* .NET's "[OptimizedTier1]", after the parameters. */
static size_t match_tier(const char *at)
{
	static const char *const tiers[] = { "[PreJIT", "[QuickJit",	 "[Optimized",	"[MinOpt",
					     "[Tier",	"[Instrumented", "[ReadyToRun", NULL };
	size_t length = *at == '[' && at[-1] == ')' ? match_any(at, tiers) : 0;
	while (length && isalnum((unsigned char)at[length]))
		length++;
	return length && at[length] == ']' ? length + 1 : 0;
}

static size_t match_suffix(const char *at, bool is_go)
{
	size_t length = is_go ? 0 : match_clone(at);
	length = length ? length : match_demangled_clone(at);
	length = length ? length : match_tier(at);
	return length ? length : match_number(at, "::h", HEX_DIGITS, HASH_DIGITS, "");
}

/* The length of a name without the suffixes that end it. */
static size_t stem_length(const char *name, bool is_go)
{
	size_t stem = *name != 0;
	for (size_t at = stem; name[at];) {
		size_t suffix = match_suffix(name + at, is_go);
		at += MAX(suffix, 1);
		stem = suffix ? stem : at;
	}
	return stem;
}

/* A number within a name. `at` is past the name's start. */
static size_t match_inner_number(const char *name, const char *at)
{
	size_t length = match_number(at, "[", HEX_DIGITS, FEWEST_ADDRESS_DIGITS, "]::");
	if (length) /* of a Rust crate */
		return length + 1;
	if (*at == '1' && text_starts_with(name, "_ZN")) /* Rust's hash, where nothing demangles */
		return match_number(at, "17h", HEX_DIGITS, HASH_DIGITS, "E");
	if (*at == '_' && at == name + match_text(name, "bpf_prog"))
		return match_number(at, "_", HEX_DIGITS, HASH_DIGITS, "");
	/* Java's hidden classes end in their address. */
	length = match_number(at, "/0x", HEX_DIGITS, FEWEST_ADDRESS_DIGITS, "");
	return length ? length : match_number(at, ".0x", HEX_DIGITS, FEWEST_ADDRESS_DIGITS, "");
}

/* What follows "$$Lambda": a count of the lambdas made so far and, in Java 8, a hash. */
static size_t match_lambda_numbers(const char *at)
{
	size_t count = match_number(at, "$", DIGITS, 1, "");
	return count +
	       (match_text(at + count, "/0x") ? 0 : match_number(at + count, "/", DIGITS, 1, ""));
}

void name_append_stable(struct buffer *out, const char *name, bool is_go)
{
	static const char *const node_kinds[] = {
		"JS:", "LazyCompile:", "InterpretedFunction:", "Eval:", "Function:", "Script:", NULL
	};
	const char *at = name, *end = name + stem_length(name, is_go);
	size_t kind = match_any(name, node_kinds);
	if (kind && name[kind] != ':') {
		buffer_append_text(out, "JS:");
		at += kind + strspn(name + kind, "~^+*'");
	}
	while (at < end) {
		size_t length = at > name ? match_inner_number(name, at) : 0;
		if (!length && (length = match_text(at, "$$Lambda"))) {
			buffer_append(out, at, length);
			length += match_lambda_numbers(at + length);
		} else if (!length) {
			buffer_append(out, at, length = 1);
		}
		at += length;
	}
}

/* Leaves out up to two of ":NUMBER". */
static size_t length_without_position(const char *text)
{
	size_t length = strlen(text);
	for (int i = 0; i < 2; i++) {
		const char *colon = memrchr(text, ':', length);
		if (colon && colon + match_number(colon, ":", DIGITS, 1, "") == text + length)
			length = (size_t)(colon - text);
	}
	return length;
}

bool name_append_placeless(struct buffer *out, const char *stable_name)
{
	size_t python = match_text(stable_name, "py::");
	const char *gap = python			   ? strchr(stable_name + python, ':')
			  : match_text(stable_name, "JS:") ? strrchr(stable_name, ' ')
							   : NULL;
	if (!gap)
		return false;
	const char *file = text_base_name(gap + 1);
	buffer_append(out, stable_name, (size_t)(gap + 1 - stable_name));
	buffer_append(out, file, length_without_position(file));
	return true;
}
