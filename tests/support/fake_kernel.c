#include "tests/support/fake_kernel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	MAX_SAMPLE_RATE = 50000,
	MAX_STACK = 127,
	FORMAT_LOST = 16,
	TICK_NS = 1000,
};

static bool fails_now(struct fake_kernel *kernel)
{
	errno = kernel->failure;
	return ++kernel->calls == kernel->failing_call;
}

static struct fake_event *event_of(const struct fake_kernel *kernel, int fd)
{
	for (size_t i = kernel->events.count; i--;)
		if (kernel->events.items[i]->fd == fd)
			return kernel->events.items[i];
	cr_assert_fail("descriptor %d is no event", fd);
	abort();
}

static bool is_too_new(const struct fake_kernel *kernel, const struct perf_event_attr *attr)
{
	int version = kernel->version;
	return (version < 600 && attr->read_format & FORMAT_LOST) ||
	       (version < 512 && attr->build_id) ||
	       (version < 507 && (attr->cgroup || attr->sample_type & PERF_SAMPLE_CGROUP)) ||
	       (version < 501 && (attr->ksymbol || attr->bpf_event)) ||
	       (version < 408 && attr->sample_max_stack) ||
	       (version < 403 && attr->context_switch) || (version < 401 && attr->use_clockid) ||
	       (version < 316 && (attr->mmap2 || attr->comm_exec));
}

static bool is_forbidden(const struct fake_kernel *kernel, const struct fake_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool kernel_chain =
		attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel;
	return kernel->paranoid > 2 ||
	       (kernel->paranoid > 1 && (!attr->exclude_kernel || kernel_chain)) ||
	       (kernel->paranoid > 0 && (event->pid == -1 || event->flags & PERF_FLAG_PID_CGROUP));
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static const struct fake_pmu *find_pmu(const struct fake_kernel *kernel,
				       const struct fake_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	uint32_t type = is_generic(attr) ? attr->config >> 32 : attr->type;
	if (is_generic(attr) && type && kernel->ignores_pmu_in_config)
		return NULL;
	for (size_t i = 0; i < kernel->pmus.count; i++) {
		const struct fake_pmu *pmu = &kernel->pmus.items[i];
		bool serves_cpu =
			!pmu->is_core || event->cpu < 0 || cpu_set_has(&pmu->cpus, event->cpu);
		bool by_default =
			kernel->ignores_pmu_in_config ? pmu->is_core : pmu->type == FAKE_CORE;
		if (serves_cpu && (type ? pmu->type == type : by_default))
			return pmu;
	}
	return NULL;
}

static bool is_software(uint32_t type)
{
	return type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
	       type == PERF_TYPE_BREAKPOINT;
}

static int check_pmu(const struct fake_kernel *kernel, struct fake_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	event->pmu_type = attr->type;
	if (is_software(attr->type))
		return 0;
	const struct fake_pmu *pmu = find_pmu(kernel, event);
	uint32_t config = (uint32_t)attr->config;
	if (!pmu || (attr->type == PERF_TYPE_HARDWARE &&
		     (config == FAKE_MISSING_EVENT ||
		      (config == FAKE_CORE_ONLY_EVENT && pmu->type != FAKE_CORE))))
		return ENOENT;
	event->pmu_type = pmu->type;
	if (pmu->is_core || pmu->type == FAKE_CORE) {
		if (attr->precise_ip > kernel->most_precise)
			return EOPNOTSUPP;
		bool excludes = attr->exclude_guest || attr->exclude_kernel || attr->exclude_user;
		return kernel->has_ibs && attr->precise_ip && excludes ? EINVAL : 0;
	}
	if (attr->exclude_guest || attr->exclude_kernel || attr->exclude_user ||
	    attr->sample_period)
		return EINVAL;
	return pmu->is_uncore && event->pid != -1 ? EINVAL : 0;
}

static int check_group(const struct fake_kernel *kernel, const struct fake_event *event)
{
	const struct fake_event *leader = event->leader;
	if (!leader)
		return 0;
	if (leader->leader != leader || leader->cpu != event->cpu || leader->pid != event->pid ||
	    leader->attr.inherit != event->attr.inherit || event->attr.pinned ||
	    event->attr.exclusive)
		return EINVAL;
	unsigned needed = 1;
	for (size_t i = 0; !is_software(event->pmu_type) && i < kernel->events.count; i++) {
		const struct fake_event *other = kernel->events.items[i];
		if (other->leader == leader && !is_software(other->pmu_type) &&
		    (other->pmu_type != event->pmu_type || ++needed > kernel->counters))
			return EINVAL;
	}
	return 0;
}

/* In the kernel's order, which decides what a caller learns first. */
static int check(const struct fake_kernel *kernel, struct fake_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool whole_cpu = event->pid == -1 || event->flags & PERF_FLAG_PID_CGROUP;
	if (kernel->filter_answer)
		return kernel->filter_answer;
	if (event->flags & ~(PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP))
		return EINVAL;
	if (kernel->paranoid <= 2 && is_too_new(kernel, attr))
		return EINVAL;
	if (is_forbidden(kernel, event))
		return EACCES;
	if ((attr->freq && attr->sample_freq > MAX_SAMPLE_RATE) || (whole_cpu && event->cpu < 0))
		return EINVAL;
	if (!whole_cpu && event->pid && event->pid == kernel->ended_thread)
		return ESRCH;
	if (attr->sample_max_stack > MAX_STACK)
		return EOVERFLOW;
	int refusal = check_pmu(kernel, event);
	if (!refusal && whole_cpu && !cpu_set_has(&kernel->online, event->cpu))
		return ENODEV;
	return refusal ? refusal : check_group(kernel, event);
}

static int fake_open(void *context, struct perf_event_attr *attr, int pid, int cpu, int group_fd,
		     unsigned long flags)
{
	struct fake_kernel *kernel = context;
	cr_assert(flags & PERF_FLAG_FD_CLOEXEC);
	if (fails_now(kernel))
		return -1;
	struct fake_event event = { *attr, pid, cpu, .flags = flags, .enabled = !attr->disabled };
	event.leader = group_fd < 0 ? NULL : event_of(kernel, group_fd);
	errno = check(kernel, &event);
	event.fd = errno ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (event.fd < 0)
		return -1;

	struct fake_event *kept = malloc(sizeof *kept);
	if (!kept || !ARRAY_PUSH(&kernel->events, kept))
		abort();
	*kept = event;
	kept->id = 1000 + kernel->events.count;
	if (!kept->leader)
		kept->leader = kept;
	return event.fd;
}

static int fake_ioctl(void *context, int fd, unsigned long request, unsigned long argument)
{
	struct fake_kernel *kernel = context;
	if (fails_now(kernel))
		return -1;
	struct fake_event *event = event_of(kernel, fd);
	if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = event->id; /* NOLINT(performance-no-int-to-ptr) */
	} else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
		event->enabled = request == PERF_EVENT_IOC_ENABLE;
	} else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		const struct fake_event *owner = event_of(kernel, (int)argument);
		errno = EINVAL;
		if (!owner->ring || owner->cpu != event->cpu)
			return -1;
		event->ring = owner->ring;
	}
	return 0;
}

static void put_word(struct buffer *out, uint64_t word, bool wanted)
{
	if (wanted)
		buffer_append(out, &word, sizeof word);
}

static void put_reading(const struct fake_kernel *kernel, const struct fake_event *event,
			struct buffer *out)
{
	uint64_t format = event->attr.read_format;
	bool group = format & PERF_FORMAT_GROUP;
	put_word(out, group ? 0 : event->reading.value, true);
	put_word(out, event->reading.enabled_ns, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	put_word(out, event->reading.running_ns, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	/* Backwards, so that only matching by id gets a group right. */
	for (size_t i = kernel->events.count; i--;) {
		const struct fake_event *member = kernel->events.items[i];
		if (group ? member->leader != event->leader : member != event)
			continue;
		put_word(out, member->reading.value, group);
		put_word(out, member->id, format & PERF_FORMAT_ID);
		put_word(out, 0, format & FORMAT_LOST);
		if (group)
			++*(uint64_t *)out->data;
	}
}

static ssize_t fake_read(void *context, int fd, void *data, size_t size)
{
	struct fake_kernel *kernel = context;
	if (fails_now(kernel))
		return -1;
	struct fake_event *event = event_of(kernel, fd);
	if (event->evicted)
		return 0;
	if (event->pmu_type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY &&
	    event->enabled && !event->dead)
		event->reading.enabled_ns += TICK_NS;
	SCOPED(buffer) struct buffer out = { 0 };
	put_reading(kernel, event, &out);
	errno = ENOSPC;
	if (out.size > size || !out.data)
		return -1;
	memcpy(data, out.data, out.size);
	return (ssize_t)out.size;
}

static void *fake_map(void *context, int fd, size_t size)
{
	struct fake_kernel *kernel = context;
	if (fails_now(kernel))
		return NULL;
	struct fake_event *event = event_of(kernel, fd);
	size_t page = (size_t)sysconf(_SC_PAGESIZE), data_size = size - page;
	errno = EINVAL;
	if (data_size & (data_size - 1) || (event->cpu < 0 && event->attr.inherit))
		return NULL;
	struct perf_event_mmap_page *head =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(head, MAP_FAILED);
	head->data_offset = page;
	head->data_size = data_size;
	return event->ring = head;
}

static void fake_unmap(void *context, void *address, size_t size)
{
	(void)context;
	cr_assert(!munmap(address, size));
}

static void keep_notice(void *context, const struct notice *notice)
{
	char text[NOTICE_TEXT_SIZE];
	notice_describe(notice, text);
	buffer_printf(&((struct fake_kernel *)context)->notices, "%s\n", text);
}

void fake_write(struct fake_kernel *kernel, const char *path, const char *text)
{
	char whole[PATH_MAX];
	snprintf(whole, sizeof whole, "%s/%s", kernel->root, path);
	for (char *slash = whole + strlen(kernel->root); (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		mkdir(whole, 0700);
		*slash = '/';
	}
	FILE *file = fopen(whole, "we");
	cr_assert(file && fprintf(file, "%s\n", text) > 0 && !fclose(file), "%s", whole);
}

static void write_pmu_file(struct fake_kernel *kernel, const char *pmu, const char *name,
			   const char *text)
{
	char path[256];
	snprintf(path, sizeof path, "sys/bus/event_source/devices/%s/%s", pmu, name);
	fake_write(kernel, path, text);
}

void fake_add_pmu(struct fake_kernel *kernel, const char *name, uint32_t type,
		  const char *mask_file, const char *cpus)
{
	char number[16];
	snprintf(number, sizeof number, "%u", type);
	write_pmu_file(kernel, name, "type", number);
	write_pmu_file(kernel, name, "format/event", "config:0-7,32-35");
	write_pmu_file(kernel, name, "format/umask", "config:8-15");
	struct fake_pmu pmu = { type };
	if (mask_file) {
		write_pmu_file(kernel, name, mask_file, cpus);
		pmu.is_core = !strcmp(mask_file, "cpus");
		pmu.is_uncore = !pmu.is_core;
		cr_assert(cpu_set_parse(&pmu.cpus, cpus, &(struct error){ 0 }));
	}
	cr_assert(ARRAY_PUSH(&kernel->pmus, pmu));
}

void fake_set_online(struct fake_kernel *kernel, const char *online)
{
	fake_write(kernel, "sys/devices/system/cpu/online", online);
	cr_assert(cpu_set_parse(&kernel->online, online, &(struct error){ 0 }));
	for (size_t i = 0; i < kernel->events.count; i++) {
		struct fake_event *event = kernel->events.items[i];
		if (event->pid == -1 && !cpu_set_has(&kernel->online, event->cpu)) {
			event->dead = true;
			event->leader = event;
		}
	}
}

void fake_set_paranoid(struct fake_kernel *kernel, int level)
{
	char number[16];
	snprintf(number, sizeof number, "%d", level);
	fake_write(kernel, "proc/sys/kernel/perf_event_paranoid", number);
	kernel->paranoid = level;
}

size_t count_open_descriptors(void)
{
	SCOPED(folder) struct folder descriptors = { 0 };
	cr_assert(system_list_folder(&descriptors, "/proc/self/fd"));
	return descriptors.count;
}

static char *join(const char *folder, const char *name)
{
	char *path;
	cr_assert_geq(asprintf(&path, "%s/%s", folder, name), 0);
	return path;
}

struct fake_kernel *fake_kernel_new(const char *online)
{
	struct fake_kernel *kernel = malloc(sizeof *kernel);
	if (!kernel)
		abort();
	const char *temporary = getenv("TMPDIR");
	char *root = join(temporary ? temporary : "/tmp", "pconv-kernel-XXXXXX");
	cr_assert(mkdtemp(root));
	*kernel = (struct fake_kernel){
		.system = { fake_open, fake_ioctl, fake_read, fake_map, fake_unmap, kernel,
			    join(root, "sys"), join(root, "proc") },
		.notifier = { .notice = keep_notice, .context = kernel },
		.version = 612,
		.counters = 4,
		.most_precise = 2,
		.root = root,
		.descriptors_before = count_open_descriptors(),
	};
	fake_set_online(kernel, online);
	fake_write(kernel, "sys/devices/system/cpu/present", online);
	fake_write(kernel, "sys/devices/system/cpu/possible", online);
	fake_set_paranoid(kernel, -1);
	fake_write(kernel, "proc/sys/kernel/perf_event_max_sample_rate", "50000");
	fake_write(kernel, "proc/self/status", "CapEff:\t0000000000000000\nSeccomp:\t0");
	return kernel;
}

struct fake_kernel *fake_hybrid(void)
{
	static const char *const files[][3] = {
		{ "cpu_core", "format/inv", "config:23" },
		{ "cpu_core", "format/ldlat", "config1:0-15" },
		{ "cpu_core", "format/future", "config3:0-7" },
		{ "cpu_core", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
		{ "cpu_core", "events/needy", "event=0x1,umask=?" },
		{ "cpu_atom", "events/mem-loads", "event=0xd0,umask=0x5" },
		{ "uncore_imc_0", "events/reads", "event=0x04,umask=0x03" },
		{ "uncore_imc_0", "events/reads.scale", "6.103515625e-5" },
		{ "uncore_imc_0", "events/reads.unit", "MiB" },
		{ "uncore_imc_1", "events/reads", "event=0x04,umask=0x03" },
		{ "uncore_imc_1", "events/reads.scale", "6.103515625e-5" },
		{ "uncore_imc_1", "events/reads.unit", "MiB" },
		{ "msr", "events/tsc", "event=0x00" },
	};
	struct fake_kernel *kernel = fake_kernel_new("0-7");
	fake_add_pmu(kernel, "cpu_core", FAKE_CORE, "cpus", "0-3");
	fake_add_pmu(kernel, "cpu_atom", FAKE_ATOM, "cpus", "4-7");
	fake_add_pmu(kernel, "uncore_imc_0", FAKE_IMC_0, "cpumask", "0,4");
	fake_add_pmu(kernel, "uncore_imc_1", FAKE_IMC_1, "cpumask", "0,4");
	fake_add_pmu(kernel, "msr", FAKE_MSR, NULL, NULL);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		write_pmu_file(kernel, files[i][0], files[i][1], files[i][2]);
	return kernel;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void drop_fake_kernel(struct fake_kernel **handle)
{
	struct fake_kernel *kernel = *handle;
	cr_expect_eq(count_open_descriptors(), kernel->descriptors_before, "descriptors leaked");
	cr_expect(!nftw(kernel->root, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
	for (size_t i = 0; i < kernel->events.count; i++)
		free(kernel->events.items[i]);
	for (size_t i = 0; i < kernel->pmus.count; i++)
		cpu_set_free(&kernel->pmus.items[i].cpus);
	free(kernel->events.items);
	free(kernel->pmus.items);
	cpu_set_free(&kernel->online);
	buffer_free(&kernel->notices);
	free((char *)kernel->system.sys_root);
	free((char *)kernel->system.proc_root);
	free(kernel->root);
	free(kernel);
}

static bool matches(const struct fake_event *event, uint32_t pmu_type, uint32_t config)
{
	return event->pmu_type == pmu_type && (uint32_t)event->attr.config == config;
}

struct fake_event *fake_find(const struct fake_kernel *kernel, uint32_t pmu_type, uint32_t config,
			     int cpu)
{
	for (size_t i = kernel->events.count; i--;) {
		struct fake_event *event = kernel->events.items[i];
		if (matches(event, pmu_type, config) && event->cpu == cpu)
			return event;
	}
	cr_assert_fail("no event %u:%#x on CPU %d", pmu_type, config, cpu);
	abort();
}

void fake_expect_cpus(const struct fake_kernel *kernel, uint32_t pmu_type, uint32_t config,
		      const char *cpus)
{
	SCOPED(cpu_set) struct cpu_set seen = { 0 };
	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; i < kernel->events.count; i++) {
		const struct fake_event *event = kernel->events.items[i];
		if (!matches(event, pmu_type, config))
			continue;
		cr_expect(!cpu_set_has(&seen, event->cpu), "twice on CPU %d", event->cpu);
		cr_assert(cpu_set_add(&seen, event->cpu));
	}
	cpu_set_format(&seen, &text);
	cr_expect_str_eq(buffer_text(&text), cpus, "event %u:%#x is on CPUs %s, not %s", pmu_type,
			 config, buffer_text(&text), cpus);
}
