#include "reader/unpacker.h"

#include "reader/decompress.h"

enum {
	BLOCK_HEADER_SIZE = 3,
};

void unpacker_free(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	drop_window(&unpacker->window);
}

void unpacker_restart(struct unpacker *unpacker)
{
	if (unpacker->zstd)
		ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
	window_reset(&unpacker->window, NULL, 0);
	unpacker->chunk = (ZSTD_inBuffer){ 0 };
	unpacker->next_input = 0;
	unpacker->is_broken = false;
}

void unpacker_break(struct unpacker *unpacker)
{
	unpacker_restart(unpacker);
	unpacker->is_broken = true;
}

bool unpacker_feed(struct unpacker *unpacker, struct bytes chunk)
{
	unpacker->fed += chunk.size;
	if (chunk.size >= 4 && load_u32(chunk.data, false) == ZSTD_MAGICNUMBER)
		unpacker->is_broken = false;
	if (!unpacker->is_broken)
		unpacker->chunk = (ZSTD_inBuffer){ chunk.data, chunk.size, 0 };
	return !unpacker->is_broken;
}

bool unpacker_advance(struct unpacker *unpacker, bool *is_drained, struct error *err)
{
	struct window *window = &unpacker->window;
	if (!unpacker->zstd) {
		unpacker->zstd = ZSTD_createDCtx();
		if (unpacker->zstd)
			ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
					       LIMIT_RECORD_WINDOW_LOG);
	}
	if (!unpacker->zstd || !window_make_room(window))
		return FAIL_MEMORY(err);

	/*
	 * Decode at most one block a call, because after an error zstd does not say how much it had
	 * decoded. Its hint for the next input includes the following block's header, so take that
	 * off.
	 */
	ZSTD_inBuffer in = unpacker->chunk;
	size_t step = unpacker->next_input > BLOCK_HEADER_SIZE
			      ? unpacker->next_input - BLOCK_HEADER_SIZE
			      : MAX(unpacker->next_input, 1);
	in.size = MIN(in.size, in.pos + step);
	ZSTD_outBuffer out = { window->data + window->end, window->capacity - window->end, 0 };
	size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
	if (ZSTD_isError(result))
		return decompress_fail_zstd(result, err);

	*is_drained = in.pos == unpacker->chunk.size && out.pos < out.size;
	if (in.pos != unpacker->chunk.pos || out.pos)
		unpacker->next_input = result;
	unpacker->chunk.pos = in.pos;
	window->end += out.pos;
	unpacker->unpacked += out.pos;
	return budget_allows(MIN(unpacker->fed, *unpacker->given), unpacker->unpacked,
			     LIMIT_EXPANSION_RATIO, err);
}

bool unpacker_is_inside_block(const struct unpacker *unpacker)
{
	return unpacker->next_input && unpacker->next_input != BLOCK_HEADER_SIZE;
}
