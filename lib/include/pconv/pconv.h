/* libpconv: reads perf.data files, and samples and counts with Linux perf events. */
#ifndef PCONV_PCONV_H
#define PCONV_PCONV_H

#include <pconv/capture.h>
#include <pconv/common.h>
#include <pconv/counters.h>
#include <pconv/records.h>
#include <pconv/samples.h>

#endif
