/* The opcode maps are those of Intel's Software Developer's Manual, volume 2, appendix A. */
#include "unwind/x86_instruction.h"

#include "base/cursor.h"

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

/*
 * What follows each opcode:
 *   .  nothing                 m  operands                 p  it is a prefix
 *   b  a byte                  B  operands and a byte      x  it is not valid
 *   z  2 or 4 bytes            Z  operands and those       w  2 bytes
 *   v  2, 4 or 8 bytes         a  an address               e  3 bytes
 *   d  4 bytes                 t  operands, and for `test` as for B or Z
 */
/* clang-format off */
static const char plain_forms[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"pppppppppppppppp" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tt......mm";
static const char escaped_forms[] =
	"mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

struct decoder {
	struct cursor c;
	uint8_t rex;
	bool has_short_operand, has_short_address;
};

static uint8_t next_byte(struct decoder *decoder)
{
	return cursor_u8(&decoder->c, "instruction");
}

static int64_t read_signed(struct decoder *decoder, unsigned size)
{
	uint64_t value = 0;
	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)next_byte(decoder) << 8 * i;
	uint64_t sign = size ? BIT(8 * size - 1) : 0;
	return (int64_t)((value ^ sign) - sign);
}

/* VEX and EVEX hold the REX bits inverted, and the number of the map. */
static uint16_t read_vector_opcode(struct decoder *decoder, uint8_t kind)
{
	uint8_t first = next_byte(decoder), map = 1;
	decoder->rex = (uint8_t)~first >> 5 & (kind == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	if (kind != 0xc5) {
		map = first & (kind == 0x62 ? 7 : 31);
		decoder->rex |= next_byte(decoder) >> 4 & REX_W;
	}
	if (kind == 0x62)
		next_byte(decoder);
	/* A valid one has no map 0, and map 4 may write to the stack pointer. */
	uint8_t opcode = next_byte(decoder);
	return map && map != 4 && map < 7 ? (uint16_t)(map << 8 | opcode) : kind;
}

static uint16_t read_opcode(struct decoder *decoder)
{
	uint8_t byte = next_byte(decoder);
	for (; plain_forms[byte] == 'p'; byte = next_byte(decoder)) {
		decoder->rex = byte >> 4 == 4 ? byte : 0;
		decoder->has_short_operand |= byte == 0x66;
		decoder->has_short_address |= byte == 0x67;
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62)
		return read_vector_opcode(decoder, byte);
	if (byte != 0x0f)
		return byte;
	byte = next_byte(decoder);
	if (byte == 0x38 || byte == 0x3a)
		return (byte == 0x38 ? 0x200 : 0x300) | next_byte(decoder);
	return 0x100 | byte;
}

static char form_of(uint16_t opcode)
{
	if (opcode < 0x100)
		return plain_forms[opcode];
	if (opcode < 0x200)
		return escaped_forms[opcode - 0x100];
	return opcode >> 8 == 3 ? 'B' : 'm';
}

static uint8_t extended(const struct decoder *decoder, unsigned field, uint8_t rex_bit)
{
	return (field & 7) | (decoder->rex & rex_bit ? 8 : 0);
}

static void read_operands(struct decoder *decoder, struct x86_instruction *instruction)
{
	uint8_t byte = next_byte(decoder), mode = byte >> 6, base = byte & 7;
	instruction->has_operands = true;
	instruction->is_in_memory = mode != 3;
	instruction->reg = extended(decoder, byte >> 3, REX_R);
	bool has_scale = mode != 3 && base == 4;
	if (has_scale) {
		byte = next_byte(decoder);
		instruction->has_index = extended(decoder, byte >> 3, REX_X) != 4;
		base = byte & 7;
	}
	bool lacks_base = !mode && base == 5;
	instruction->rm = !lacks_base ? extended(decoder, base, REX_B)
			  : has_scale ? X86_NO_BASE
				      : X86_RELATIVE_TO_PC;
	instruction->displacement =
		(int32_t)read_signed(decoder, mode == 2 || lacks_base ? 4 : mode == 1);
}

static unsigned immediate_size(const struct decoder *decoder, char form,
			       const struct x86_instruction *instruction)
{
	unsigned usual = decoder->has_short_operand && !instruction->is_wide ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return instruction->is_wide ? 8 : usual;
	case 'a':
		return decoder->has_short_address ? 4 : 8;
	case 't':
		return instruction->reg % 8 > 1 ? 0 : instruction->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

bool x86_decode(struct bytes code, struct x86_instruction *instruction)
{
	struct decoder decoder = {
		.c = cursor_over(code.data, MIN(code.size, X86_LONGEST_INSTRUCTION), false),
	};
	uint16_t opcode = read_opcode(&decoder);
	char form = form_of(opcode);
	*instruction = (struct x86_instruction){ .opcode = opcode,
						 .is_wide = decoder.rex & REX_W,
						 .reg = extended(&decoder, opcode, REX_B) };
	if (strchr("mBZt", form))
		read_operands(&decoder, instruction);
	instruction->immediate = read_signed(&decoder, immediate_size(&decoder, form, instruction));
	instruction->size = (uint8_t)decoder.c.position;
	bool is_amd_vector = opcode == 0x8f && instruction->reg % 8;
	return form != 'x' && !is_amd_vector && cursor_ok(&decoder.c);
}
