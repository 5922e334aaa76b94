/* host: what a recording says about the machine that makes it. */
#pragma once

#include "capture/sampling/session.h"
#include "format/recording.h"

/*
 * Fills in the machine's names, CPUs, memory and PMUs, the clock of the session's events, and the
 * formats of its tracepoints. The events must be in `recording` already.
 */
MUST_CHECK bool host_describe(struct recording *recording, const struct session *session,
			      const struct capture_system *system, struct error *err);
