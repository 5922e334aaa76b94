/* The records of a recording, in file order. */
#ifndef PCONV_RECORDS_H
#define PCONV_RECORDS_H

#include <pconv/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the record or its event lacks is 0, but pid, tid and cpu are -1. */
struct pconv_record {
	uint32_t type; /* PERF_RECORD_* */
	uint32_t misc;
	const char *type_name; /* such as "SAMPLE", or "UNKNOWN" */
	const char *event;     /* NULL for a record that belongs to none */
	const void *data;      /* as written, from its header on; not aligned */
	size_t size;
	uint64_t offset; /* in its file */
	uint64_t time;
	int32_t big_endian; /* the byte order of `data`; all else is in the host's */
	int32_t pid, tid, cpu;

	/* Of a sample. */
	uint64_t ip, period;
	const uint64_t *callchain; /* leaf first, with the kernel's context markers */
	size_t callchain_count;
};

struct pconv_reader;

enum {
	PCONV_SALVAGE = 1, /* use every whole record of a damaged recording */
};

struct pconv_reader_options {
	uint64_t size;
	uint64_t flags;	    /* PCONV_SALVAGE */
	const char *member; /* which recording of an archive of several */
	pconv_notice_fn *notice;
	void *notice_context;
};

/* Opens any layout, archive or pack. The path "-" is standard input. */
enum pconv_status pconv_reader_open(const char *path, const struct pconv_reader_options *options,
				    struct pconv_reader **reader, struct pconv_error *error);

/* Gives a checked record, valid until the next one; or NULL at the end. A failure is final. */
enum pconv_status pconv_reader_next(struct pconv_reader *reader, const struct pconv_record **record,
				    struct pconv_error *error);

/*
 * All fields of the latest record, as a line of `pconv to-json --records`; before the first, those
 * of the file's header. Valid until the next call on the reader.
 */
enum pconv_status pconv_reader_json(struct pconv_reader *reader, const char **line,
				    struct pconv_error *error);

/* Clears the pointer, so closing twice is safe. */
void pconv_reader_close(struct pconv_reader **reader);

#ifdef __cplusplus
}
#endif

#endif
