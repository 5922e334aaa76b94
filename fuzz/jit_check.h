/* jit_check: what the harnesses of perf maps and jitdumps share. */
#pragma once

#include "symbols/jit/jit_code.h"

/* Parses the bytes at once and in two pieces, and expects the same code of both. */
void jit_check(jit_parser *parse, struct bytes bytes);
