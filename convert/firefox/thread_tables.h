/*
 * thread_tables: the rows that one thread uses, numbered from 0. In version 55 of the format each
 * thread has tables of its own.
 */
#pragma once

#include "convert/firefox/tables.h"
#include "convert/json_stream.h"

/* Zeroed to start with. */
struct thread_tables {
	const struct firefox_tables *all;
	struct used_rows {
		uint32_t *numbers; /* for each row of all threads: its number here, plus one */
		uint32_t *rows;	   /* and back */
		uint32_t count;
	} used[TABLES];
};

/* `all` must not grow afterwards. Drop `tables` also after a failure. */
MUST_CHECK bool thread_tables_init(struct thread_tables *tables, const struct firefox_tables *all,
				   struct error *err);

/* Also for SCOPED(thread_tables). */
void drop_thread_tables(struct thread_tables *tables);

/* The thread's number for a row. */
uint32_t thread_tables_use(struct thread_tables *tables, enum firefox_table table, uint32_t row);

/* Puts the rows that were used, with all that they refer to, and starts on the next thread. */
void thread_tables_put(struct thread_tables *tables, struct json_stream *stream);
