/* feature: the sections that describe a recording's machine, events and writer, from one table. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define FEATURES(X)                                                        \
	X(1, TRACING_DATA, tracing_data)                                   \
	X(2, BUILD_ID, build_id)                                           \
	X(3, HOSTNAME, hostname)                                           \
	X(4, OSRELEASE, osrelease)                                         \
	X(5, VERSION, version)                                             \
	X(6, ARCH, arch)                                                   \
	X(7, NRCPUS, nrcpus)                                               \
	X(8, CPUDESC, cpudesc)                                             \
	X(9, CPUID, cpuid)                                                 \
	X(10, TOTAL_MEM, total_mem)                                        \
	X(11, CMDLINE, cmdline)                                            \
	X(12, EVENT_DESC, event_desc)                                      \
	X(13, CPU_TOPOLOGY, cpu_topology)                                  \
	X(14, NUMA_TOPOLOGY, numa_topology)                                \
	X(15, BRANCH_STACK, branch_stack)                                  \
	X(16, PMU_MAPPINGS, pmu_mappings)                                  \
	X(17, GROUP_DESC, group_desc)                                      \
	X(18, AUXTRACE, auxtrace)                                          \
	X(19, STAT, stat)                                                  \
	X(20, CACHE, cache)                                                \
	X(21, SAMPLE_TIME, sample_time)                                    \
	X(22, MEM_TOPOLOGY, mem_topology)                                  \
	X(23, CLOCKID, clockid)                                            \
	X(24, DIR_FORMAT, dir_format)                                      \
	X(25, BPF_PROG_INFO, bpf_prog_info)                                \
	X(26, BPF_BTF, bpf_btf)                                            \
	X(27, COMPRESSED, compressed)                                      \
	X(28, CPU_PMU_CAPS, cpu_pmu_caps)                                  \
	X(29, CLOCK_DATA, clock_data)                                      \
	X(30, HYBRID_TOPOLOGY, hybrid_topology)                            \
	X(31, PMU_CAPS, pmu_caps)                                          \
	X(32, CPU_DOMAIN_INFO, cpu_domain_info)                            \
	X(33, E_MACHINE, e_machine)                                        \
	X(34, CLN_SIZE, cln_size)                                          \
	X(128, SIMPLEPERF_FILE, simpleperf_file)                           \
	X(129, SIMPLEPERF_META_INFO, simpleperf_meta_info)                 \
	X(130, SIMPLEPERF_DEBUG_UNWIND, simpleperf_debug_unwind)           \
	X(131, SIMPLEPERF_DEBUG_UNWIND_FILE, simpleperf_debug_unwind_file) \
	X(132, SIMPLEPERF_FILE2, simpleperf_file2)                         \
	X(133, SIMPLEPERF_ETM_BRANCH_LIST, simpleperf_etm_branch_list)     \
	X(134, SIMPLEPERF_INIT_MAP, simpleperf_init_map)                   \
	X(192, HIPERF_FILES_SYMBOL, hiperf_files_symbol)                   \
	X(193, HIPERF_WORKLOAD, hiperf_workload)                           \
	X(194, HIPERF_RECORD_TIME, hiperf_record_time)                     \
	X(195, HIPERF_CPU_OFF, hiperf_cpu_off)                             \
	X(196, HIPERF_DEVHOST, hiperf_devhost)                             \
	X(197, HIPERF_STACK_TABLE, hiperf_stack_table)

enum feature {
#define X(number, NAME, stem) FEATURE_##NAME = (number),
	FEATURES(X)
#undef X
	FEATURE_LIMIT = 256,
};

/* In lower case. NULL for an unknown feature. */
const char *feature_name(unsigned feature);

/* Whether an empty section means something: these features are flags. */
static inline bool feature_is_flag(unsigned feature)
{
	return feature == FEATURE_BRANCH_STACK || feature == FEATURE_STAT;
}

struct attr;
struct recording;

/* Receives a section's contents as a tree. `key` is a static string, or NULL outside an object. */
struct feature_visitor {
	void (*open)(void *context, const char *key, bool is_list);
	void (*close)(void *context);
	void (*number)(void *context, const char *key, uint64_t value);
	void (*integer)(void *context, const char *key, int64_t value);
	void (*flag)(void *context, const char *key);
	void (*text)(void *context, const char *key, struct bytes text);
	void (*hex)(void *context, const char *key, struct bytes bytes);
	void (*attr)(void *context, const char *key, const struct attr *attr);
	void *context;
};

/*
 * Checks every field of a section that starts at `offset` in its file. Those of unknown features
 * and of other tools' private ones always pass. `recording` gives the byte order and CPU count.
 */
MUST_CHECK bool feature_check(const struct recording *recording, unsigned feature,
			      struct bytes section, uint64_t offset, struct error *err);

/* Gives `visitor` one value. A section that can't be decoded is an object with its size. */
void feature_visit(const struct recording *recording, unsigned feature, struct bytes section,
		   const struct feature_visitor *visitor);
