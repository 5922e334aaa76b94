#include "convert/records_json.h"

#include "base/json.h"
#include "base/scoped.h"
#include "convert/features_json.h"
#include "convert/tracepoint.h"
#include "tests/support/spelled.h"

#include <criterion/criterion.h>

static struct recording recording;
static struct error err;

static void forget(void)
{
	recording_free(&recording);
}

TestSuite(records_json, .fini = forget);

static json_t *parse(const struct buffer *text)
{
	json_error_t error;
	json_t *value = json_loadb((const char *)text->data, text->size,
				   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
	cr_assert_not_null(value, "%s in %.*s", error.text, (int)text->size, text->data);
	return value;
}

/* Takes `object` over. */
static void expect_members(json_t *object, const char *members)
{
	SCOPED(buffer) struct buffer text = { 0 };
	buffer_printf(&text, "{%s}", members);
	for (size_t i = 0; i < text.size; i++)
		text.data[i] = text.data[i] == '\'' ? '"' : text.data[i];
	json_t *expected = parse(&text);
	char *found = json_dumps(object, JSON_COMPACT);
	cr_expect(json_equal(object, expected), "%s is not {%s}", found, members);
	free(found);
	json_decref(expected);
	json_decref(object);
}

/* Without the members that every record has. */
static json_t *json_of(uint32_t type, uint16_t misc, const char *body)
{
	SCOPED(buffer) struct buffer bytes = spell_record(type, misc, body, recording.big_endian);
	SCOPED(buffer) struct buffer line = { 0 };
	struct record record;
	struct records_json *json = records_json_new(&recording, &err);
	cr_assert(decode_spelled(&recording, &bytes, &record, &err) &&
			  records_json_record(json, &record, &line, &err),
		  "%s", err.message);
	records_json_free(json);
	cr_expect_eq(memchr(line.data, '\n', line.size), line.data + line.size - 1);

	json_t *object = parse(&line);
	const char *name = record_type_name(type);
	cr_expect_str_eq(json_string_value(json_object_get(object, "type")),
			 name ? name : "UNKNOWN");
	cr_expect_eq(json_integer_value(json_object_get(object, "misc")), misc);
	json_object_del(object, "type");
	json_object_del(object, "misc");
	json_object_del(object, "mode");
	return object;
}

Test(records_json, every_type_in_both_byte_orders)
{
	for (int big_endian = 0; big_endian < 2; big_endian++, forget()) {
		recording.big_endian = big_endian;
		add_spelled_event(&recording, (struct attr){ 0 }, 0);
		for (const struct record_case *c = record_cases;
		     c < record_cases + record_case_count; c++)
			expect_members(json_of(c->type, c->misc, c->body), c->members);
		expect_members(json_of(40, 0, "x:0102"),
			       "'type_number':40,'size':10,'data':'0102'");
	}
}

Test(records_json, every_sample_field_in_stream_order)
{
#define X(bit, NAME) | SAMPLE_##NAME
	struct attr attr = { .sample_type = (0 SAMPLE_FIELDS(X)) & ~SAMPLE_WEIGHT,
			     .read_format = 31,
			     .flags = ATTR_SAMPLE_ID_ALL | ATTR_EXCLUDE_GUEST,
			     .branch_sample_type = BRANCH_HW_INDEX | BRANCH_COUNTERS,
			     .regs_user = 5,
			     .regs_intr = 1 };
#undef X
	for (int big_endian = 0; big_endian < 2; big_endian++, forget()) {
		recording.big_endian = big_endian;
		add_spelled_event(&recording, attr, 1);
		expect_members(
			json_of(RECORD_SAMPLE, 0,
				"8:1 8:2 4:-1 4:4 8:5 8:6 8:1 8:7 4:8 4:0 8:9 8:1 8:10 8:11 8:12 "
				"8:13 8:14 "
				"8:1 8:15 4:4 x:01020304 8:1 8:16 8:17 8:18 8:0 8:19 8:2 8:20 8:21 "
				"8:8 "
				"x:0102030405060708 8:2 8:0x0003000200000001 8:22 8:23 8:0 8:24 "
				"8:25 8:26 "
				"8:27 8:8 x:1112131415161718 x:ff"),
			"'event':'cycles','id':1,'ip':'0x2','pid':-1,'tid':4,'time':5,'addr':'"
			"0x6',"
			"'stream_id':7,'cpu':8,'period':9,'read':{'time_enabled':10,'time_running':"
			"11,"
			"'values':[{'value':12,'id':13,'lost':14}]},'callchain':['0xf'],"
			"'raw':'01020304','branch_hw_index':16,'branch_stack':[{'from':'0x11',"
			"'to':'0x12','flags':'0x0','mispredicted':false,'cycles':0,'counters':'"
			"0x13'}],"
			"'regs_user':{'abi':2,'mask':'0x5','values':['0x14','0x15']},"
			"'stack_user':{'size':8,'dyn_size':2,'data':'0102'},'weight':1,'weight2':2,"
			"'weight3':3,'data_src':'0x16','transaction':'0x17',"
			"'regs_intr':{'abi':0,'mask':'0x1','values':[]},'phys_addr':'0x18','cgroup'"
			":25,"
			"'data_page_size':26,'code_page_size':27,'aux':'1112131415161718','excess':"
			"'ff'");
		expect_members(
			json_of(RECORD_AUX_OUTPUT_HW_ID, 0, "8:9 4:2 4:3 8:4 8:1 8:5 4:6 4:0 8:1"),
			"'hw_id':9,'sample_id':{'pid':2,'tid':3,'time':4,'id':1,"
			"'stream_id':5,'cpu':6}");
	}
}

Test(records_json, a_lone_counter_has_its_times_before_its_id)
{
	struct attr attr = { .sample_type = SAMPLE_READ | SAMPLE_WEIGHT,
			     .read_format = READ_RUNNING | READ_ID };
	add_spelled_event(&recording, attr, 0);
	expect_members(
		json_of(RECORD_SAMPLE, 0, "8:1 8:2 8:3 8:4"),
		"'event':'cycles:HG','read':{'time_running':2,'values':[{'value':1,'id':3}]},"
		"'weight':4");
}

static const struct {
	unsigned feature;
	const char *section, *members;
} feature_cases[] = {
	{ FEATURE_BUILD_ID, "4:0 2:0x8002 2:40 4:-1 x:ab 19t: 1:1 3t: 4t:/a",
	  "'build_id':[{'build_id':'ab','path':'/a','pid':-1,'mode':'user'}]" },
	{ FEATURE_OSRELEASE, "s:6.1", "'osrelease':'6.1'" },
	{ FEATURE_NRCPUS, "4:2 4:1", "'nrcpus':{'available':2,'online':1}" },
	{ FEATURE_TOTAL_MEM, "8:-1", "'total_mem':{'kb':'0xffffffffffffffff'}" },
	{ FEATURE_CMDLINE, "4:2 s:a s:b", "'cmdline':['a','b']" },
	{ FEATURE_CMDLINE, "s:hiperf", "'cmdline':['hiperf']" },
	{ FEATURE_EVENT_DESC, "4:1 4:64 64t: 4:1 s:e 8:7",
	  "'event_desc':[{'name':'e','ids':[7],'attr':{'type':0,'size':0,'config':'0x0',"
	  "'sample_period':0,'sample_type':[],'read_format':[],'flags':[]}}]" },
	{ FEATURE_CPU_TOPOLOGY, "4:1 s:0 4:0", "'cpu_topology':{'packages':['0'],'cores':[]}" },
	{ FEATURE_CPU_TOPOLOGY, "4:0 4:0 4:3 4:-1 4:1 s:0 4:5",
	  "'cpu_topology':{'packages':[],'cores':[],'cpus':[{'core':3,'socket':-1}],'dies':['0'],"
	  "'die_of_cpu':[5]}" },
	{ FEATURE_NUMA_TOPOLOGY, "4:1 4:2 8:3 8:4 s:0-1",
	  "'numa_topology':[{'node':2,'total_kb':3,'free_kb':4,'cpus':'0-1'}]" },
	{ FEATURE_BRANCH_STACK, "", "'branch_stack':true" },
	{ FEATURE_PMU_MAPPINGS, "4:1 4:4 s:cpu", "'pmu_mappings':[{'type':4,'name':'cpu'}]" },
	{ FEATURE_GROUP_DESC, "4:1 s:g 4:1 4:2",
	  "'group_desc':[{'name':'g','leader':1,'members':2}]" },
	{ FEATURE_AUXTRACE, "8:1 8:2 8:3", "'auxtrace':[{'offset':2,'size':3}]" },
	{ FEATURE_AUXTRACE, "8:2 8:3", "'auxtrace':[{'offset':2,'size':3}]" },
	{ FEATURE_CACHE, "4:1 4:1 4:2 4:64 4:3 4:4 s:Data s:32K s:0",
	  "'cache':{'version':1,'levels':[{'level':2,'line_size':64,'sets':3,'ways':4,'type':'Data'"
	  ","
	  "'size':'32K','cpus':'0'}]}" },
	{ FEATURE_SAMPLE_TIME, "8:1 8:2", "'sample_time':{'first':1,'last':2}" },
	{ FEATURE_MEM_TOPOLOGY, "8:1 8:2 8:1 8:3 8:4 8:4 8:0xb",
	  "'mem_topology':{'version':1,'block_size':2,'nodes':[{'node':3,'size':4,"
	  "'blocks':[[0,1],[3,3]]}]}" },
	{ FEATURE_CLOCKID, "8:1", "'clockid':{'resolution_ns':1}" },
	{ FEATURE_DIR_FORMAT, "8:1", "'dir_format':{'version':1}" },
	{ FEATURE_BPF_PROG_INFO, "4:1 4:80 4:2 8:0 4:1 4:2 x:0102030405060708 48t: 16t:p 2:0",
	  "'bpf_prog_info':[{'type':1,'id':2,'tag':'0102030405060708','name':'p','size':82}]" },
	{ FEATURE_BPF_BTF, "4:1 4:2 4:3 3t:", "'bpf_btf':[{'id':2,'size':3}]" },
	{ FEATURE_COMPRESSED, "4:0 4:1 4:2 4:3 4:4",
	  "'compressed':{'version':0,'type':1,'level':2,'ratio':3,'chunk_limit':4}" },
	{ FEATURE_CPU_PMU_CAPS, "4:1 s:a s:b", "'cpu_pmu_caps':[{'name':'a','value':'b'}]" },
	{ FEATURE_CLOCK_DATA, "4:1 4:2 8:3 8:4",
	  "'clock_data':{'version':1,'clockid':2,'wall_ns':3,'clock_ns':4}" },
	{ FEATURE_HYBRID_TOPOLOGY, "4:1 s:atom s:2",
	  "'hybrid_topology':[{'pmu':'atom','cpus':'2'}]" },
	{ FEATURE_PMU_CAPS, "4:1 4:1 s:a s:b s:p",
	  "'pmu_caps':[{'capabilities':[{'name':'a','value':'b'}],'pmu':'p'}]" },
	{ FEATURE_E_MACHINE, "4:62 4:1", "'e_machine':{'machine':62,'flags':1}" },
	{ FEATURE_E_MACHINE, "4:62", "'e_machine':{'size':4}" },
	{ FEATURE_CLN_SIZE, "4:64", "'cln_size':{'bytes':64}" },
	{ FEATURE_SIMPLEPERF_META_INFO, "2t:k 2t:v",
	  "'simpleperf_meta_info':[{'key':'k','value':'v'}]" },
	{ FEATURE_HIPERF_STACK_TABLE,
	  "4:1 4:2 4:3 4:1 12t:", "'hiperf_stack_table':[{'pid':2,'table_size':3,'frames':1}]" },
	{ 77, "3t:", "'feature_77':{'size':3}" },
};

Test(records_json, features_in_both_byte_orders)
{
	for (size_t i = 0; i < 2 * COUNT_OF(feature_cases); i++, forget()) {
		recording = (struct recording){ .big_endian = i % 2, .cpus_available = 1 };
		SCOPED(buffer) struct buffer section = { .big_endian = i % 2 };
		spell(&section, feature_cases[i / 2].section);
		cr_assert(recording_add_feature(&recording, feature_cases[i / 2].feature,
						(struct bytes){ section.data, section.size }, 0,
						&err),
			  "%s", err.message);
		expect_members(features_json(&recording), feature_cases[i / 2].members);
	}
}

static const char tracepoint_format[] =
	"name: tick\nID: 6\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:short delta;\toffset:2;\tsize:2;\tsigned:1;\n"
	"\tfield:pid_t pid;\toffset:4;\tsize:4;\tsigned:1;\n"
	"\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:4;\tsigned:0;\n"
	"\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
	"\tfield:const void * where;\toffset:16;\tsize:8;\tsigned:0;\n"
	"\tfield:unsigned int pair[2];\toffset:24;\tsize:8;\tsigned:0;\n"
	"\tfield:unsigned long flags;\toffset:32;\tsize:8;\tsigned:0;\n"
	"\tfield:__rel_loc char[] near;\toffset:40;\tsize:4;\tsigned:0;\n"
	"\tfield:int beyond;\toffset:400;\tsize:4;\tsigned:1;\n\n"
	"print fmt: \"%s, %03d 100%% 0x%08lx\", __print_flags(REC->flags, \",\", { 1, \"a\" }), "
	"REC->pid, ((unsigned long)(REC->flags))\n";

static const char tracepoint_payload[] =
	"2:6 2:-2 4:42 4t:sh 4:0x0003002c 8:0xabc 4:0 4:0xffffffff 8:255 4:0x00020003 3t:/a 2t:n";

static json_t *fields_of(const char *format, enum tracepoint_style style)
{
	bool big_endian = recording.big_endian;
	SCOPED(buffer) struct buffer data = spell_tracing_data(format, big_endian);
	SCOPED(buffer) struct buffer payload = { .big_endian = big_endian };
	SCOPED(buffer) struct buffer out = { 0 };
	spell(&payload, tracepoint_payload);
	struct event event = { .attr = { EVENT_TRACEPOINT, .config = 6 }, .name = "tick" };
	cr_assert(recording_add_feature(&recording, FEATURE_TRACING_DATA,
					(struct bytes){ data.data, data.size }, 0, &err));

	struct tracepoints *tracepoints = tracepoints_new(&recording, NULL, &err);
	json_open_object(&out, NULL);
	cr_assert(tracepoints_append(tracepoints, &event,
				     (struct bytes){ payload.data, payload.size }, style, &out,
				     &err));
	json_close_object(&out);
	tracepoints_free(tracepoints);
	return parse(&out);
}

Test(records_json, tracepoint_fields_in_both_styles)
{
	for (int big_endian = 0; big_endian < 2; big_endian++, forget()) {
		recording.big_endian = big_endian;
		expect_members(
			fields_of(tracepoint_format, TRACEPOINT_TYPED),
			"'fields':{'delta':-2,'pid':42,'comm':'sh','path':'/a','where':'0xabc',"
			"'pair':[0,4294967295],'flags':255,'near':'n','beyond':null}");
		expect_members(fields_of(tracepoint_format, TRACEPOINT_PERF),
			       "'delta':'-2','field_pid':'042','field_comm':'sh','path':'/a',"
			       "'where':'0xabc','pair':'ARRAY[00, 00, 00, 00, ff, ff, ff, ff]',"
			       "'flags':'0x000000ff','near':'n','beyond':null");
	}
}

Test(records_json, tracepoint_arrays_of_each_form)
{
	expect_members(fields_of("name: tick\nID: 6\nformat:\n"
				 "\tfield:__data_loc path;\toffset:12;\tsize:4;\n"
				 "\tfield:__rel_loc u16[] near;\toffset:40;\tsize:4;\n"
				 "\tfield:unsigned long longs[N];\toffset:32;\tsize:8;\n"
				 "\tfield:s16 halves[2];\toffset:0;\tsize:4;\tsigned:1;\n",
				 TRACEPOINT_TYPED),
		       "'fields':{'path':'/a','near':[110],'longs':[255],'halves':[6,-2]}");
}

Test(records_json, a_mangled_format_still_gives_json)
{
	static const char letters[] = "[]()*;:,\"\\% \t\n_a09";
	char format[sizeof tracepoint_format];
	uint64_t seed = 0;
	for (int round = 0; round < 2000; round++, forget()) {
		memcpy(format, tracepoint_format, sizeof format);
		for (int edits = 1 + round % 4; edits; edits--) {
			uint64_t choice = hash_u64(++seed);
			format[choice % (sizeof format - 1)] =
				letters[(choice >> 32) % sizeof letters];
		}
		json_decref(fields_of(format, round % 2 ? TRACEPOINT_PERF : TRACEPOINT_TYPED));
	}
}
