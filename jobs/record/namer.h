/*
 * namer: the sink that stores the names of sampled code in the recording.
 *
 * It collects the locations that are new, and has other threads name them a batch at a time, so
 * the recorder never waits for symbols. A failure to name is a warning: the samples matter more.
 * Each stretch of the recording has a book for its names.
 */
#pragma once

#include "base/notice.h"
#include "profile/sink.h"
#include "writer/write_behind.h"

struct name_book;
struct namer;

/*
 * With a `stream`, names are written to it as they are found, and it holds records back for a while
 * so that they follow their names. Borrows both.
 */
struct namer *namer_new(struct write_behind *stream, const struct notifier *notifier,
			struct error *err);
void namer_free(struct namer *namer); /* accepts NULL */

/* New locations go to this book from now on. The namer owns it. */
struct name_book *namer_open_book(struct namer *namer, struct error *err);

/* Has its names completed as they are now; or says that they are not wanted, and frees it. */
void namer_close_book(struct name_book *book);
void namer_drop_book(struct name_book *book);

/* False until a closed book is complete. Then it is freed, and `log` is what was not streamed. */
bool namer_take_book(struct namer *namer, struct name_book *book, struct buffer *log);

/* Calls module_hold() on those of all books. */
void namer_hold_modules(const struct namer *namer);

/* For a live pipeline. */
struct sink namer_sink(struct namer *namer);

/* After each round of the output: takes back a batch that is done, and then starts the next. */
MUST_CHECK bool namer_collect(struct namer *namer, struct error *err);
MUST_CHECK bool namer_go_on(struct namer *namer, struct error *err);

/* Whether its threads may be using modules. */
bool namer_is_busy(const struct namer *namer);

/* Callbacks may be NULL. */
struct naming_watch {
	/* Called several times a second while the end waits for names. */
	bool (*may_go_on)(void *context, unsigned waited_ms);

	/* Called if JIT code still lacks names, which some runtimes write only as they exit. */
	void (*end_command)(void *context);

	void *context;
};

/* Names what is left. All books can then be taken, also after a failure. */
MUST_CHECK bool namer_finish(struct namer *namer, struct naming_watch watch, struct error *err);

/*
 * Whether the watch gave up on a thread that still runs. Loading a file can't be interrupted, so
 * neither the namer nor the modules may then be freed.
 */
bool namer_is_abandoned(const struct namer *namer);
