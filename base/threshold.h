/* threshold: a size at which work is done in another way, with the same result. */
#pragma once

/* A fuzzer's inputs are small, and would never reach the usual one. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define THRESHOLD(usual, when_fuzzing) (when_fuzzing)
#else
#define THRESHOLD(usual, when_fuzzing) (usual)
#endif
