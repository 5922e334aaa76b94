/*
 * fake_kernel: a sysfs and procfs tree in a temporary folder, and a perf_event_open that refuses
 * what the kernel would. Its descriptors are eventfds, and its rings plain memory.
 */
#pragma once

#include "base/notice.h"
#include "capture/counting/counter_value.h"
#include "capture/cpu_set.h"

/* The types of the PMUs of fake_hybrid(). */
enum {
	FAKE_CORE = 4,
	FAKE_ATOM = 10,
	FAKE_IMC_0 = 20,
	FAKE_IMC_1 = 21,
	FAKE_MSR = 30,
	FAKE_MISSING_EVENT = PERF_COUNT_HW_BUS_CYCLES, /* no PMU has it */
	FAKE_CORE_ONLY_EVENT = PERF_COUNT_HW_REF_CPU_CYCLES,
};

struct fake_event {
	struct perf_event_attr attr;
	int pid, cpu, fd;
	unsigned long flags;
	uint32_t pmu_type;
	uint64_t id;
	struct fake_event *leader; /* itself, if it leads */
	bool enabled;
	bool dead;			/* its CPU has been offline */
	bool evicted;			/* reads give nothing */
	struct counter_reading reading; /* for the test to set */
	void *ring;
};

struct fake_pmu {
	uint32_t type;
	bool is_core, is_uncore;
	struct cpu_set cpus;
};

struct fake_kernel {
	struct capture_system system;
	struct notifier notifier;
	struct buffer notices; /* one a line */

	int version; /* 419 is Linux 4.19 */
	int paranoid;
	unsigned counters; /* of each PMU */
	unsigned most_precise;
	bool has_ibs; /* as AMD: precise events can exclude neither guests nor a mode */
	bool ignores_pmu_in_config; /* as Arm's before 6.6 */
	pid_t ended_thread;
	int filter_answer; /* the errno of a seccomp filter that blocks every open; or 0 */

	unsigned calls;
	unsigned failing_call; /* counted from 1; 0 for none */
	int failure;

	ARRAY(struct fake_event *) events; /* all that ever opened */
	ARRAY(struct fake_pmu) pmus;
	struct cpu_set online;
	char *root;
	size_t descriptors_before;
};

/* A recent kernel that allows everything, with no hardware PMU. */
struct fake_kernel *fake_kernel_new(const char *online);

/* CPUs 0-3 are cpu_core and 4-7 cpu_atom; two uncore_imc count on 0 and 4; msr is anywhere. */
struct fake_kernel *fake_hybrid(void);

/* For SCOPED(fake_kernel). Fails the test if a descriptor was left open. */
void drop_fake_kernel(struct fake_kernel **handle);

/* `path` starts with sys/ or proc/. */
void fake_write(struct fake_kernel *kernel, const char *path, const char *text);

/* `mask_file` is "cpus", "cpumask" or NULL. */
void fake_add_pmu(struct fake_kernel *kernel, const char *name, uint32_t type,
		  const char *mask_file, const char *cpus);

void fake_set_online(struct fake_kernel *kernel, const char *online);
void fake_set_paranoid(struct fake_kernel *kernel, int level);

/* The last event that opened on that PMU and CPU with that config, PMU bits aside. */
struct fake_event *fake_find(const struct fake_kernel *kernel, uint32_t pmu_type, uint32_t config,
			     int cpu);

/* Expects that such events opened once on each of these CPUs, and nowhere else. */
void fake_expect_cpus(const struct fake_kernel *kernel, uint32_t pmu_type, uint32_t config,
		      const char *cpus);

size_t count_open_descriptors(void);
