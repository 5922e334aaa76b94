/*
 * scanner: cuts the data of one file into records, opens those that hold others, and applies those
 * that describe the recording. When salvaging, it lets only valid records through.
 */
#pragma once

#include "reader/rounds.h"
#include "reader/unpacker.h"

struct scanner {
	/* Filled in once, the rest being zeroed. */
	struct recording *recording;
	struct damage *damage;
	void (*before_change)(void *context); /* or NULL */
	void *change_context;
	bool salvage, drops_suspects;
	struct rounds rounds;

	struct window *file;
	struct window *current; /* `file`, or the unpacker's while it has records */
	struct data_span span;
	struct record decoded;
	uint64_t last_time;

	struct unpacker unpacker;
	uint64_t chunk_offset; /* of the latest compressed record */
	bool is_drained;
	uint64_t lost_chunks, first_lost_chunk;

	struct buffer joined; /* the pieces of one of simpleperf's large records */
	uint64_t joined_offset;
	bool is_joined;

	uint8_t bare_auxtrace[64];
};

void scanner_free(struct scanner *scanner);

/* `file` is borrowed, and stands at the first record. */
void scanner_start(struct scanner *scanner, struct window *file, struct data_span span);

enum reader_step scanner_next(struct scanner *scanner, struct raw_record *raw, struct error *err);

/* See reader_skim(). */
uint64_t scanner_skim(struct scanner *scanner);
