#include "base/hash.h"

#include <xxhash.h>

/* On x86 the library can choose the widest vector instructions when the program runs. */
#if HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

struct wide hash_bytes_wide(const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(data, size);
	return (struct wide){ hash.low64, hash.high64 };
}
