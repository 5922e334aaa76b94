#include "writer/compressor.h"

#include <stdlib.h>
#include <zstd.h>

enum {
	TYPE_ZSTD = 1,
	MAX_OUTPUT = RECORD_MAX_SIZE - RECORD_HEADER_SIZE,
	/*
	 * perf sizes its buffer by this. The buffer must hold a chunk and the unfinished record
	 * from the chunk before.
	 */
	STATED_CHUNK_LIMIT = 1 << 17,
};

_Static_assert(ZSTD_COMPRESSBOUND(COMPRESSOR_CHUNK) < MAX_OUTPUT, "a chunk fits a record");

struct compressor {
	ZSTD_CCtx *stream;
	int level;
	uint64_t taken, given;
	uint8_t output[MAX_OUTPUT];
};

struct compressor *compressor_new(int level, struct error *err)
{
	struct compressor *compressor = calloc(1, sizeof *compressor);
	if (!compressor || !(compressor->stream = ZSTD_createCCtx())) {
		free(compressor);
		error_set_no_memory(err);
		return NULL;
	}
	compressor->level = level;
	ZSTD_CCtx_setParameter(compressor->stream, ZSTD_c_compressionLevel, level);
	return compressor;
}

void compressor_free(struct compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->stream);
	free(compressor);
}

bool compressor_pack(struct compressor *compressor, struct bytes records, struct buffer *out,
		     struct error *err)
{
	for (size_t done = 0; done < records.size; done += COMPRESSOR_CHUNK) {
		ZSTD_inBuffer input = { records.data + done,
					MIN(records.size - done, COMPRESSOR_CHUNK), 0 };
		ZSTD_outBuffer output = { compressor->output, sizeof compressor->output, 0 };
		size_t left =
			ZSTD_compressStream2(compressor->stream, &output, &input, ZSTD_e_flush);
		if (left)
			return FAIL(err, STATUS_SYSTEM, "can't compress: %s",
				    ZSTD_isError(left) ? ZSTD_getErrorName(left)
						       : "output too large");

		struct record record = { .raw.type = RECORD_COMPRESSED,
					 .compressed.data = { compressor->output, output.pos } };
		if (!record_encode(&record, out, err))
			return false;
		compressor->taken += input.size;
		compressor->given += output.pos;
	}
	return true;
}

struct compression compressor_describe(const struct compressor *compressor)
{
	if (!compressor)
		return (struct compression){ 0 };
	uint64_t given = MAX(compressor->given, 1);
	return (struct compression){
		.present = true,
		.type = TYPE_ZSTD,
		.level = (uint32_t)compressor->level,
		.ratio = (uint32_t)((compressor->taken + given / 2) / given),
		.chunk_limit = STATED_CHUNK_LIMIT,
	};
}
