/*
 * call_tree: stacks as the names that a flame graph shows. Inlined frames are expanded, and stacks
 * that differ only in their addresses, or come from different summaries, are one node.
 */
#pragma once

#include "base/buffer.h"
#include "base/children.h"
#include "profile/summary.h"

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INLINED,
	FRAME_TRUNCATED,
};

struct call_tree_style {
	bool folded;	   /* names are safe in a folded line, and nodes don't differ by kind */
	bool mark_kernel;  /* "_[k]" */
	bool mark_jit;	   /* "_[j]" */
	bool mark_inlined; /* "_[i]" */
	bool addresses;	   /* in frames without a name */
	bool lines;	   /* ":file:line" */
	bool java; /* "Ljava/Type;" loses its L, as stackcollapse-perf.pl has it for a JVM */
};

struct call_label {
	const char *text; /* valid UTF-8 without control characters */
	uint32_t length;
	enum frame_kind kind;
};

/* A parent has a lower index than its children. */
struct call_node {
	uint32_t parent; /* NO_INDEX at the top */
	uint32_t label;
};

/* Zeroed, apart from `style`, is empty. */
struct call_tree {
	struct call_tree_style style;
	ARRAY(struct call_label) labels;
	ARRAY(struct call_node) nodes;
	struct intern label_keys;
	struct children children;
};

void call_tree_free(struct call_tree *tree);

/*
 * Adds every stack of `summary`. Returns the node of each, by its index, for the caller to free;
 * NULL on failure.
 */
uint32_t *call_tree_add(struct call_tree *tree, const struct summary *summary, struct error *err);

/* Appends text as part of a frame in a folded line. */
void call_tree_append_folded(struct buffer *out, const char *text);
