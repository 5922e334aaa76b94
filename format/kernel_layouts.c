/* kernel_layouts: the bodies of the records that the kernel writes. */
#include "format/codec.h"

enum {
	PROTECTION_EXECUTE = 4,
	PROTECTION_ALL = 7,
	BPF_TAG_SIZE = 8,
	FILE_IDENTITY_SIZE = 24,
	DEVICE_MAJORS = 1 << 12,
	DEVICE_MINORS = 1 << 20,
	SCSI_DISK_MINORS = 1 << 8,
};

void layout_sample(struct codec *c, struct record *r)
{
	if (c->in)
		sample_decode(c->in, &r->raw.event->attr, &r->sample);
	else
		sample_encode(&r->sample, &r->raw.event->attr, c->out);
}

static void layout_mapped_build_id(struct codec *c, struct build_id *id)
{
	if (codec_left(c) && c->in->data[c->in->position] > sizeof id->bytes)
		cursor_fail(c->in, "build_id.size", "is larger than 20");
	codec_u8(c, &id->size, "build_id.size");
	codec_spare(c, 3, "build_id");
	struct bytes bytes = { id->bytes, id->size };
	codec_fixed(c, &bytes, sizeof id->bytes, "build_id");
	if (c->in && bytes.size)
		memcpy(id->bytes, bytes.data, id->size);
}

/*
 * A build id's size lies where a device has the low byte of its major number. Ids have 8, 16 or 20
 * bytes; of those majors only 8 is a disk's, and an id of that size has 1 chance in 2^24 to pass.
 */
static bool holds_device_and_inode(const struct cursor *in)
{
	if (cursor_left(in) < FILE_IDENTITY_SIZE)
		return false;
	const uint8_t *data = in->data + in->position;
	return data[0] != 16 && data[0] != 20 && load_u32(data, in->big_endian) < DEVICE_MAJORS &&
	       load_u32(data + 4, in->big_endian) <
		       (data[0] == 8 ? SCSI_DISK_MINORS : DEVICE_MINORS) &&
	       load_u64(data + 8, in->big_endian);
}

/*
 * Many kernels, once they have set the flag for one recorder, leave it set for the next, which did
 * not ask for build ids. But tools also add true ids unasked, so the contents have the last word.
 */
static bool is_flag_stray(const struct cursor *in, const struct raw_record *raw)
{
	return raw->misc & MISC_MMAP_BUILD_ID && raw->event &&
	       !(raw->event->attr.flags & ATTR_BUILD_ID) && holds_device_and_inode(in);
}

static void layout_mapped_file(struct codec *c, const struct raw_record *raw, struct rec_mmap *m)
{
	if (c->in)
		m->has_stray_flag = is_flag_stray(c->in, raw);
	if (raw->misc & MISC_MMAP_BUILD_ID && !m->has_stray_flag) {
		layout_mapped_build_id(c, &m->build_id);
	} else {
		codec_u32(c, &m->major, "major");
		codec_u32(c, &m->minor, "minor");
		codec_u64(c, &m->inode, "inode");
		codec_u64(c, &m->generation, "generation");
	}
	if (codec_left(c)) {
		/* Old kernels put the path here. A protection never starts with '/' or '['. */
		uint8_t next = c->in->data[c->in->position];
		m->lacks_protection = next == '/' || next == '[';
	}
	if (!m->lacks_protection) {
		codec_u32(c, &m->protection, "protection");
		codec_u32(c, &m->flags, "flags");
	}
}

void layout_mmap(struct codec *c, struct record *r)
{
	struct rec_mmap *m = &r->mmap;
	codec_i32(c, &m->pid, "pid");
	codec_i32(c, &m->tid, "tid");
	codec_u64(c, &m->start, "start");
	codec_u64(c, &m->length, "length");
	codec_u64(c, &m->file_offset, "file_offset");
	if (r->raw.type == RECORD_MMAP2)
		layout_mapped_file(c, &r->raw, m);
	codec_text(c, &m->path, "path");

	/* perf leaves the protection 0 in the kernel's maps, and puts a file mode in a JIT's. */
	bool states_protection = m->protection && m->protection <= PROTECTION_ALL;
	m->executable = states_protection ? m->protection & PROTECTION_EXECUTE
					  : !(r->raw.misc & MISC_MMAP_DATA);
}

void layout_lost(struct codec *c, struct record *r)
{
	codec_u64(c, &r->lost.id, "id");
	codec_u64(c, &r->lost.count, "count");
}

void layout_lost_samples(struct codec *c, struct record *r)
{
	codec_u64(c, &r->lost_samples.count, "count");
}

void layout_comm(struct codec *c, struct record *r)
{
	codec_i32(c, &r->comm.pid, "pid");
	codec_i32(c, &r->comm.tid, "tid");
	codec_text(c, &r->comm.name, "name");
}

void layout_task(struct codec *c, struct record *r)
{
	codec_i32(c, &r->task.pid, "pid");
	codec_i32(c, &r->task.ppid, "ppid");
	codec_i32(c, &r->task.tid, "tid");
	codec_i32(c, &r->task.ptid, "ptid");
	codec_u64(c, &r->task.time, "time");
}

void layout_throttle(struct codec *c, struct record *r)
{
	codec_u64(c, &r->throttle.time, "time");
	codec_u64(c, &r->throttle.id, "id");
	codec_u64(c, &r->throttle.stream_id, "stream_id");
}

void layout_read(struct codec *c, struct record *r)
{
	uint64_t format = r->raw.event ? r->raw.event->attr.read_format : 0;
	codec_i32(c, &r->read.pid, "pid");
	codec_i32(c, &r->read.tid, "tid");
	if (c->in)
		read_values_decode(c->in, format, &r->read.values);
	else
		read_values_encode(&r->read.values, format, c->out);
}

void layout_aux(struct codec *c, struct record *r)
{
	codec_u64(c, &r->aux.offset, "offset");
	codec_u64(c, &r->aux.size, "size");
	codec_u64(c, &r->aux.flags, "flags");
}

void layout_itrace_start(struct codec *c, struct record *r)
{
	codec_i32(c, &r->thread.pid, "pid");
	codec_i32(c, &r->thread.tid, "tid");
}

void layout_context_switch(struct codec *c, struct record *r)
{
	if (r->raw.type == RECORD_SWITCH_CPU_WIDE) {
		codec_i32(c, &r->thread.pid, "other_pid");
		codec_i32(c, &r->thread.tid, "other_tid");
	}
}

void layout_namespaces(struct codec *c, struct record *r)
{
	codec_i32(c, &r->namespaces.pid, "pid");
	codec_i32(c, &r->namespaces.tid, "tid");
	codec_counted_words(c, &r->namespaces.links, 2, "namespaces");
}

void layout_ksymbol(struct codec *c, struct record *r)
{
	codec_u64(c, &r->ksymbol.address, "address");
	codec_u32(c, &r->ksymbol.length, "length");
	codec_u16(c, &r->ksymbol.kind, "kind");
	codec_u16(c, &r->ksymbol.flags, "flags");
	codec_text(c, &r->ksymbol.name, "name");
}

void layout_bpf_event(struct codec *c, struct record *r)
{
	codec_u16(c, &r->bpf_event.kind, "kind");
	codec_u16(c, &r->bpf_event.flags, "flags");
	codec_u32(c, &r->bpf_event.id, "id");
	codec_fixed(c, &r->bpf_event.tag, BPF_TAG_SIZE, "tag");
}

void layout_cgroup(struct codec *c, struct record *r)
{
	codec_u64(c, &r->cgroup.id, "id");
	codec_text(c, &r->cgroup.path, "path");
}

void layout_text_poke(struct codec *c, struct record *r)
{
	struct rec_text_poke *poke = &r->text_poke;
	codec_u64(c, &poke->address, "address");
	uint64_t old_size = codec_count(c, 2, poke->old_code.size, "old_code.size");
	uint64_t new_size = codec_count(c, 2, poke->new_code.size, "new_code.size");
	codec_array(c, &poke->old_code, old_size, 1, "old_code");
	codec_array(c, &poke->new_code, new_size, 1, "new_code");
	codec_pad(c);
}

void layout_aux_output_hw_id(struct codec *c, struct record *r)
{
	codec_u64(c, &r->aux_output_hw_id.id, "hw_id");
}

void layout_callchain_deferred(struct codec *c, struct record *r)
{
	codec_u64(c, &r->callchain_deferred.cookie, "cookie");
	codec_counted_words(c, &r->callchain_deferred.callchain, 1, "callchain");
}
