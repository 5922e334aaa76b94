#include "reader/decompress.h"

#include <lzma.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* What one call of a decoder may use, and then what it has used. */
struct step {
	struct bytes in;
	bool is_last; /* no more input will come */
	uint8_t *out;
	size_t room;
	size_t consumed, produced;
};

struct decompressor {
	struct producer producer;
	enum content content;
	struct window *from;
	struct budget *budget;
	uint64_t memory; /* its share of the budget's */
	bool is_whole;	 /* the input may end here */
	bool (*decode)(struct decompressor *decompressor, struct step *step, struct error *err);
	struct error failure; /* held back until what came before it is delivered */
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
};

static bool fail_corrupt(enum content content, const char *why, struct error *err)
{
	return FAIL(err, STATUS_MALFORMED, "the %s data is corrupt: %s", content_name(content),
		    why);
}

static bool fail_dictionary(enum content content, struct error *err)
{
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "the %s data asks for a window past the limit on a decoder's memory",
		  content_name(content));
	error_hint(err, "unpack it first, or compress it with a smaller window");
	return false;
}

bool decompress_fail_zstd(size_t code, struct error *err)
{
	switch (ZSTD_getErrorCode(code)) {
	case ZSTD_error_memory_allocation:
		return FAIL_MEMORY(err);
	case ZSTD_error_frameParameter_windowTooLarge:
		return fail_dictionary(CONTENT_ZSTD, err);
	default:
		return fail_corrupt(CONTENT_ZSTD, ZSTD_getErrorName(code), err);
	}
}

static void account_memory(struct decompressor *decompressor, uint64_t memory)
{
	decompressor->budget->decoder_bytes += memory - decompressor->memory;
	decompressor->memory = memory;
}

static bool decode_gzip(struct decompressor *decompressor, struct step *step, struct error *err)
{
	z_stream *z = &decompressor->gzip;
	if (decompressor->is_whole) {
		/* Zeros may pad a member, and another may follow. */
		while (step->consumed < step->in.size && !step->in.data[step->consumed])
			step->consumed++;
		if (step->consumed || !step->in.size)
			return true;
		inflateReset(z);
	}
	z->next_in = step->in.data;
	z->avail_in = (uInt)step->in.size;
	z->next_out = step->out;
	z->avail_out = (uInt)step->room;
	int result = inflate(z, Z_NO_FLUSH);
	step->consumed = step->in.size - z->avail_in;
	step->produced = step->room - z->avail_out;
	decompressor->is_whole = result == Z_STREAM_END;
	if (result == Z_MEM_ERROR)
		return FAIL_MEMORY(err);
	return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR ||
	       fail_corrupt(CONTENT_GZIP, z->msg ? z->msg : "it can't be decoded", err);
}

static bool decode_xz(struct decompressor *decompressor, struct step *step, struct error *err)
{
	lzma_stream *xz = &decompressor->xz;
	xz->next_in = step->in.data;
	xz->avail_in = step->in.size;
	xz->next_out = step->out;
	xz->avail_out = step->room;
	lzma_ret result = lzma_code(xz, step->is_last ? LZMA_FINISH : LZMA_RUN);
	step->consumed = step->in.size - xz->avail_in;
	step->produced = step->room - xz->avail_out;
	decompressor->is_whole = result == LZMA_STREAM_END;
	if (result == LZMA_MEM_ERROR)
		return FAIL_MEMORY(err);
	if (result == LZMA_MEMLIMIT_ERROR)
		return fail_dictionary(CONTENT_XZ, err);
	account_memory(decompressor, lzma_memusage(xz));
	return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR ||
	       fail_corrupt(CONTENT_XZ, "it can't be decoded, or fails its check", err);
}

static bool decode_zstd(struct decompressor *decompressor, struct step *step, struct error *err)
{
	ZSTD_inBuffer in = { step->in.data, step->in.size, 0 };
	ZSTD_outBuffer out = { step->out, step->room, 0 };
	size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);
	if (ZSTD_isError(result))
		return decompress_fail_zstd(result, err);
	step->consumed = in.pos;
	step->produced = out.pos;
	if (in.pos || out.pos)
		decompressor->is_whole = !result;
	account_memory(decompressor, ZSTD_sizeof_DCtx(decompressor->zstd));
	return true;
}

static ssize_t read_decompressor(struct producer *producer, void *data, size_t size,
				 struct error *err)
{
	struct decompressor *decompressor = (struct decompressor *)producer;
	struct window *from = decompressor->from;
	while (!decompressor->failure.status) {
		struct step step = { window_bytes(from), from->ended, data, size };
		bool ok = decompressor->decode(decompressor, &step, &decompressor->failure);
		from->start += step.consumed;
		if (step.produced)
			return budget_spend(decompressor->budget, step.produced, err)
				       ? (ssize_t)step.produced
				       : -1;
		if (!ok || step.consumed)
			continue;
		if (!step.is_last) {
			window_fill(from, window_left(from) + 1);
		} else if (window_ended_well(from, &decompressor->failure)) {
			if (decompressor->is_whole)
				return 0;
			error_set(&decompressor->failure, STATUS_TRUNCATED, NO_OFFSET,
				  "the %s data is cut short", content_name(decompressor->content));
		}
	}
	*err = decompressor->failure;
	return -1;
}

static void free_decompressor(struct producer *producer)
{
	struct decompressor *decompressor = (struct decompressor *)producer;
	account_memory(decompressor, 0);
	inflateEnd(&decompressor->gzip);
	lzma_end(&decompressor->xz);
	ZSTD_freeDCtx(decompressor->zstd);
	free(decompressor);
}

static bool start_decoder(struct decompressor *decompressor)
{
	enum {
		GZIP_ONLY = 16,
		LEAST_MEMORY = 1 << 20,
	};
	uint64_t memory = LIMIT_DECODER_BYTES - MIN(decompressor->budget->decoder_bytes,
						    LIMIT_DECODER_BYTES - LEAST_MEMORY);
	if (decompressor->content == CONTENT_GZIP) {
		decompressor->decode = decode_gzip;
		return inflateInit2(&decompressor->gzip, GZIP_ONLY + MAX_WBITS) == Z_OK;
	}
	if (decompressor->content == CONTENT_XZ) {
		decompressor->decode = decode_xz;
		return lzma_stream_decoder(&decompressor->xz, memory, LZMA_CONCATENATED) == LZMA_OK;
	}
	decompressor->decode = decode_zstd;
	decompressor->zstd = ZSTD_createDCtx();
	return decompressor->zstd &&
	       !ZSTD_isError(ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
						    63 - __builtin_clzll(memory)));
}

struct producer *decompress_open(enum content content, struct window *from, struct budget *budget,
				 struct error *err)
{
	struct decompressor *decompressor = calloc(1, sizeof *decompressor);
	if (decompressor) {
		decompressor->producer = (struct producer){ read_decompressor, free_decompressor };
		decompressor->content = content;
		decompressor->from = from;
		decompressor->budget = budget;
		if (start_decoder(decompressor))
			return &decompressor->producer;
		free_decompressor(&decompressor->producer);
	}
	error_set_no_memory(err);
	return NULL;
}
