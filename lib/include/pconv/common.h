/*
 * What all of libpconv shares.
 *
 * The library never prints or exits, and keeps all its state in handles. Different handles may be
 * used by different threads at once, one handle by one thread at a time.
 *
 * Options start with their `size`: set it to the struct's sizeof and zero what you don't use. NULL
 * options are the defaults. Options and the structs that the library hands out grow only at the
 * end. What options point to need not outlive the call, apart from a notice's context.
 */
#ifndef PCONV_COMMON_H
#define PCONV_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The same values as the exit statuses of the pconv command. */
enum pconv_status {
	PCONV_OK = 0,
	PCONV_SYSTEM = 1,      /* the system refused */
	PCONV_USAGE = 2,       /* a wrong argument, or a call out of turn */
	PCONV_MALFORMED = 3,   /* malformed input, or not a recording */
	PCONV_TRUNCATED = 4,   /* input cut short or unfinished */
	PCONV_UNSUPPORTED = 5, /* valid, but unsupported or past a limit */
};

/* Filled in by a call that fails, unless NULL was passed for it. Its text may quote a recording. */
struct pconv_error {
	enum pconv_status status;
	int os_error;	    /* errno, or 0 */
	uint64_t offset;    /* in the recording, or UINT64_MAX */
	char name[32];	    /* a stable word for a refusal, such as "paranoid"; or empty */
	char message[2048]; /* with the file and the offset */
	char hint[512];	    /* what to try; or empty */
};

/* Hears of what is short of an error, such as lost samples. It may be called on any thread. */
typedef void pconv_notice_fn(void *context, int is_warning, const char *text);

/* Such as "0.1.0". */
const char *pconv_version(void);

#ifdef __cplusplus
}
#endif

#endif
