"""Code without unwind rules is crossed by reading it, and a stack's true bottom makes it whole."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from generated_code import SWITCH, WAIT, generating, record_generated
from harness import (
    FRAME_POINTERS, compile_program, folded, json_lines, need_recording, need_tool, pconv, run,
)
from recorder import ROOMY, weight_under
from unwinding import (
    ARM64, PROGRAMS, SP, X86, Program, Target, function, on_x86_64, record_steps,
)

CUT = int.from_bytes(b"truncate", "big")
NO_RULES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@on_x86_64
@pytest.mark.parametrize("compiler, flags", [
    ("musl-gcc", "-O2 -static"),
    *(pytest.param(*case, marks=[pytest.mark.slow, pytest.mark.no_tsan]) for case in [
        ("musl-gcc", "-O2"),
        ("musl-gcc", f"-O1 -static -fno-omit-frame-pointer {NO_RULES}"),
        ("musl-gcc", "-Os -static -s"),
        ("gcc", f"-O0 {NO_RULES}"),
        ("gcc", f"-O2 -DMAIN_RETURNS -fstack-clash-protection -fcf-protection {NO_RULES}"),
        ("clang", f"-O2 -DMAIN_RETURNS {NO_RULES}"),
    ]),
])
def test_no_instruction_gets_a_false_caller(tmp_path: Path, compiler: str, flags: str) -> None:
    program = compile_program(tmp_path / "app", PROGRAMS / "awkward_frames.c", "-pthread",
                              *flags.split(), compiler=compiler)
    path, steps, _ = record_steps(program)
    samples = json_lines("to-json", "--lines", "--no-inline", path)
    assert len(samples) == len(steps) > 1000
    # The dynamic linker's start never returns, so only its frame pointers can be followed.
    first = [sample["callchain"][0].get("dso") for sample in samples].index("app")
    steps, samples = steps[first:], samples[first:]
    wrong: Counter[str] = Counter()
    whole = 0
    for step, sample in zip(steps, samples):
        truth = [step.registers[8], *step.callers]
        found = [int(frame["ip"], 16) for frame in sample["callchain"]]
        whole += found[-1] != CUT
        # A whole stack may lack the entry code, whose frame nothing leads to.
        right = [truth[:len(found) - 1] + [CUT]] if found[-1] == CUT else [truth, truth[:-1]]
        if found not in right:
            wrong[f"{[hex(ip) for ip in truth]} as {sample['callchain']}"] += 1
    assert not wrong, wrong.most_common(3)
    assert whole > 0.6 * len(steps)


def spinning_stacks(folder: Path, *command: object) -> list[str]:
    need_recording()
    pconv("record", "-o", folder / "perf.data", "-e", "cpu-clock:u", *ROOMY, "--", *command)
    stacks = [stack for stack in folded(folder / "perf.data") if stack.endswith(";spin")]
    assert stacks
    return stacks


SPIN = """
    #include <time.h>
    static volatile long sink;
    #ifdef __cplusplus
    extern "C"
    #endif
    __attribute__((noinline)) void spin(void) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20; ++sink % 300000 || clock() < end;);
    }
"""


@on_x86_64
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_musl_starts_and_threads_are_whole(tmp_path: Path, flags: list[str]) -> None:
    source = "#include <pthread.h>\n#include <stdlib.h>\n" + SPIN + """
        void *worker(void *unused) { spin(); return unused; }
        int compare(const void *a, const void *b) { spin(); return a < b; }
        int main(void) {
            pthread_t thread;
            int pair[2] = { 0 };
            qsort(pair, 2, sizeof *pair, compare);
            return pthread_create(&thread, 0, worker, 0) || pthread_join(thread, 0);
        }"""
    app = compile_program(tmp_path / "app", source, "-O2", "-fno-ipa-ra", *flags,
                          compiler="musl-gcc")
    stacks = spinning_stacks(tmp_path, app)
    assert not any("[truncated]" in stack for stack in stacks)
    assert any(re.search(";main;.+;compare;spin", stack) for stack in stacks)
    assert any(stack.endswith(";worker;spin") for stack in stacks)


@pytest.mark.parametrize("kilobytes", [1, 45])
def test_a_fiber_of_makecontext_is_whole(tmp_path: Path, kilobytes: int) -> None:
    """The larger stack is more than the copy holds, so frame pointers lead to its start."""
    app = compile_program(tmp_path / "app", PROGRAMS / "hard_stacks.c", "-O2", "-pthread",
                          "-fno-ipa-cp", *FRAME_POINTERS)
    for stack in spinning_stacks(tmp_path, app, "fiber", kilobytes):
        assert re.fullmatch(r"app;(__start_?context|\[libc.so.6\]);fiber(;down)+;spin", stack)


@on_x86_64
def test_a_fiber_of_boost_is_whole(tmp_path: Path) -> None:
    need_tool("g++")
    if not Path("/usr/include/boost/context/fiber.hpp").exists():
        pytest.skip("Boost.Context is not installed")
    (tmp_path / "app.cc").write_text("#include <boost/context/fiber.hpp>\n" + SPIN + """
        using boost::context::fiber;
        int main() { fiber{[](fiber &&back) { spin(); return std::move(back); }}.resume(); }""")
    run("g++", "-O2", "-o", tmp_path / "app", tmp_path / "app.cc", "-lboost_context")
    [stack] = spinning_stacks(tmp_path, tmp_path / "app")
    assert re.fullmatch("app;make_fcontext;[^;]*fiber_entry[^;]*;spin", stack)


@on_x86_64
def test_rules_that_only_the_index_finds(tmp_path: Path) -> None:
    """BOLT puts the rules of the functions that it leaves alone after .eh_frame's terminator."""
    bolt = shutil.which("llvm-bolt") or next(Path("/usr/lib").glob("llvm-*/bin/llvm-bolt"), None)
    if not bolt:
        pytest.skip("llvm-bolt is not installed")
    # Its frame has a size that reading the code does not show.
    plain = compile_program(tmp_path / "plain", PROGRAMS / "hard_stacks.c", "-O2", "-pthread",
                            "-DWITH_RULES", "-fno-reorder-blocks-and-partition",
                            "-Wl,--emit-relocs")
    run(bolt, plain, "-o", tmp_path / "app", "-lite=0", "-skip-funcs=tangled")
    [stack] = spinning_stacks(tmp_path, tmp_path / "app", "tangled")
    assert re.fullmatch("app;_start;.*;main;tangled;spin", stack)


def ruleless(name: str, code: str) -> str:
    return f".type {name}, %function\n{name}:\n{code.replace('|', chr(10))}\n" \
           f".size {name}, . - {name}\n"


def caller(name: str, rule: str, call: str) -> str:
    """A function whose address in a Program follows a call."""
    return ruleless(name, f".cfi_startproc | {rule} | {call} | .skip 8 | .cfi_endproc")


def program_with(folder: Path, target: Target, code: str) -> Program:
    call = ".skip 3; call subject" if target is X86 else "nop; bl subject"
    bottom = ".cfi_undefined " + ("rip" if target is X86 else "x30")
    return Program(folder, target, ".globl _start\n", caller("_start", bottom, call),
                   caller("decoy", bottom, call), function("no_call"), ".skip 96\n",
                   ruleless("subject", code), ruleless("next", "ret"),
                   ruleless("helper", "ret"), ruleless("fatal", ".byte 0xf4, 0, 0, 0"),
                   ".skip 64\n")


@pytest.mark.parametrize("code, depth", [
    ("1: dec %rdi; jnz 1b; ret", 0),
    ("1: dec %rdi; jz 2f; jmp 1b; 2: pop %rbx; pop %rbp; ret", 2),
    ("add $24, %rsp; jmp next", 3),
    ("push %rbp; mov %rsp, %rbp; and $-64, %rsp; call next; leave; ret", 0),
    ("lea -8(%rbp), %rsp; pop %rbx; pop %rbp; ret", 5),
    ("vpaddq %zmm1, %zmm2, %zmm20; vzeroupper; pop %rax; jmp *0(%rip)", 1),
    ("test %eax, %eax; jnz 1f; call fatal; ret; 1: add $8, %rsp; ret", 1),
    ("call helper; call helper; ret", 0),
    ("pop %rbx; jmp 1f; 1: push %rbx; call *%rax; jz 2f; 2: pop %rbx; ret", 1),
    ("lea 16(%rsp), %rsi; mov -8(%rsi), %rbx; lea (%rsi), %rsp; ret", 2),
    ("jmp 3f; 1: call fatal; add $24, %rsp; ret; .skip 200;"
     "3: jnz 1b; call *%rax; call *%rax; pop %rbx; ret", 1),
    ("jz 1f; call *%rax; call *%rax; jmp 2f; 1: push %rdi; push %rsi; call fatal;"
     "2: test %eax, %eax; jz 3f; 3: add $24, %rsp; ret", 3),
    ("jz 1f; sub %rax, %rsp; 1: jmp *%rax", 0),
    ("call fatal", None),  # it does not return, and another function follows
    ("pop %rbx; jmp *%rax", 1),
    ("pop %rbx; ret $16", 1),
    ("mov 8(%rbp), %rcx; mov (%rbp), %rbp; lea 8(%r15), %rsp; push %rcx; ret", 5),
    ("leave; pop %rcx; lea 8(%rsp,%rbx,8), %rsp; push %rcx; ret", 5),
    ("mov (%rbp), %rbp; add $8, %rsp; push %rbp; pop %rbp; ret", 5),
    ("pop %rcx; lea 8(%rsp,%rbx,8), %rsp; push %rcx; ret", 0),
    ("push %rdi; jmp *%rax", None),
    ("add %rax, %rsp; ret", None),
    ("1: sub $8, %rsp; dec %eax; jnz 1b; add $16, %rsp; ret", None),
    ("mov (%rdi), %rsp; ret", None),
    ("push %rax; ret", None),
    ("1: jmp 1b", None),
])
def test_the_code_shows_which_word_is_the_return_address(tmp_path: Path, code: str,
                                                         depth: int | None) -> None:
    app = program_with(tmp_path, X86, code)
    stack = [app["decoy"]] * 8
    if depth is not None:
        stack[depth] = app["_start"]
    app.sample(app.starts["subject"], stack, fp=SP + 32 if depth == 5 else 0)
    assert app.stacks() == ["[truncated];subject" if depth is None else "_start;subject"]


@pytest.mark.parametrize("call, before, after, depth", [
    ("call subject", "mov (%rdi), %rax", "jmp *8(%rax)", 0),
    ("call subject", "jz 1f; sub %rax, %rsp; 1: nop", "jmp *%rax", 0),
    ("call subject", "push %rax; call helper", "pop %rcx; jmp *%rax", 1),
    ("call subject", "sub $24, %rsp", "add $24, %rsp; jmp *%rax", 3),
    ("movabs $subject, %r10; call *%r10", "nop", "jmp *%rax", 0),
    ("call *%rax", "ret; .skip 4, 0xcc; .balign 16, 0xcc; nop", "jmp *%rax", 0),
    ("call *%rax", ".balign 8", "jmp *0(%rip); push $1000", 0),
    ("call subject", "sub $40, %rsp", "jmp *%rax", None),
    ("call subject", "sub $40, %rsp", "jmp *0(%rip); inc %eax", None),
    ("call subject", "sub $40, %rsp; push %rdi", "pop %rcx; jmp *%rax", None),
    ("call subject", "sub $40, %rsp; jmp *%rax", "jmp *%rax", None),
    ("call subject", "jmp *%rax; sub $40, %rsp", "jmp *%rax", None),
    ("call subject", "call fatal", "jmp *%rax", None),
    ("call *%rax", "sub $40, %rsp", "jmp *%rax", None),
    ("call *%rax", "ret; .skip 4, 0xcc; .balign 16, 0xcc; push %rbx", "jmp *%rax", None),
])
def test_a_computed_jump_is_a_tail_call_only_with_evidence(
        tmp_path: Path, call: str, before: str, after: str, depth: int | None) -> None:
    """Without it the words may all be stale, and the frame pointer may be the caller's."""
    bottom = ".cfi_startproc | .cfi_undefined rip | .skip 16 | {} | nop | .cfi_endproc"
    app = Program(tmp_path, X86, ".globl _start\n",
                  ruleless("_start", bottom.format(f"{call}; back:")),
                  ruleless("decoy", bottom.format("call *%rax; wrong:")), ".skip 96\n",
                  ruleless("subject", f"{before}; here: {after}"), ruleless("helper", "ret"),
                  ruleless("fatal", "hlt"), ".skip 64\n")
    stack = [app.starts["back" if depth in (i, None) else "wrong"] for i in range(5)]
    app.sample(app.starts["here"], [*stack, app.starts["wrong"]], fp=SP + 32)
    assert app.stacks() == ["[truncated];subject" if depth is None else "_start;subject"]


def test_a_switch_in_a_usual_frame_is_crossed_by_the_frame_pointer(tmp_path: Path) -> None:
    app = program_with(tmp_path, X86, "push %rbp; mov %rsp, %rbp; push %rdi; here: jmp *%rax")
    app.sample(app.starts["here"], [7, 0, app["_start"]], fp=SP + 8)
    assert app.stacks() == ["_start;subject"]


def test_assembly_may_call_its_helpers_without_a_frame(tmp_path: Path) -> None:
    app = program_with(tmp_path, X86, ".skip 3, 0x90; call helper; ret")
    app.sample(app.starts["helper"], [app["subject"], app["_start"]])
    assert app.stacks() == ["_start;subject;helper"]


@pytest.mark.parametrize("code", ["pop %rbx; ret", "1: jmp 1b"])
def test_the_call_must_be_to_a_function_that_gets_here(tmp_path: Path, code: str) -> None:
    """Else the address is left from an earlier call, or is that of the caller's caller."""
    app = Program(tmp_path, X86, ".globl _start\n",
                  caller("_start", ".cfi_undefined rip", ".skip 3; call other"), ".skip 96\n",
                  ruleless("other", "push %rbp; mov %rsp, %rbp; call subject; leave; ret"),
                  ruleless("subject", code), ".skip 64\n")
    app.sample(app.starts["subject"], [0, app["_start"]], fp=SP)
    assert app.stacks() == ["[truncated];subject"]


@on_x86_64
def test_generated_code_without_a_frame_keeps_its_caller(tmp_path: Path) -> None:
    source = r"""#include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <time.h>
        __attribute__((noipa)) int enter(void (*code)(long)) { code(300000); return 0; }
        int main(void) {
            void *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, "\x48\xff\xcf\x75\xfb\xc3", 6); /* 1: dec %rdi; jnz 1b; ret */
            getchar();
            while (clock() < CLOCKS_PER_SEC / 10) enter(code);
            return puts("") < 0 || fflush(stdout) || getchar();
        }"""
    app = compile_program(tmp_path / "app", source, "-O1", *FRAME_POINTERS)
    record_generated(tmp_path / "perf.data", app)
    stacks = {stack: weight for stack, weight in folded(tmp_path / "perf.data").items()
              if "[perf-" in stack}
    assert weight_under(stacks, "main;enter") == sum(stacks.values()) > 0


HOTSPOT = ["sub $24, %rsp", "mov %rbp, 16(%rsp)", "mov %rsp, %rbp", "add $16, %rbp",
           "add $16, %rsp", "pop %rbp", "ret"]
DOTNET = ["push %rbp; push %r15; push %rbx; sub $160, %rsp", "lea 176(%rsp), %rbp",
          "add $160, %rsp; pop %rbx; pop %r15; pop %rbp; ret"]
V8_RETURN = ["xor %ecx, %ecx", "pop %r10", "lea (%rsp,%rcx,8), %rsp", "push %r10; ret"]


def waiting_at(step: int, code: list[str]) -> str:
    return "; ".join([*code[:step], WAIT, *code[step:]])


@on_x86_64
@pytest.mark.parametrize("code, is_whole", [
    *((waiting_at(step, HOTSPOT), True) for step in range(1, 7)),
    (waiting_at(1, DOTNET), True),
    *((waiting_at(step, V8_RETURN), True) for step in (1, 2, 3)),
    (f"sub $40, %rsp; {WAIT}; add $40, %rsp; ret", True),
    (f"{WAIT}; {SWITCH} ret", True),
    (f"push %rdx; lea 9f(%rip), %rax; mov %rax, (%rsi); {WAIT};"
     "mov (%rsi), %rax; pop %rdx; jmp *%rax; 9: ret", True),
    (f"push %rbp; mov %rsp, %rbp; sub $24, %rsp; {WAIT}; {SWITCH} leave; ret", False),
    (f"push %rbp; mov %rsp, %rbp; sub $24, %rsp; {WAIT}; mov %rdi, -8(%rbp); {SWITCH} leave; ret",
     True),
])
def test_generated_code_gets_its_true_caller_or_a_mark(tmp_path: Path, code: str,
                                                       is_whole: bool) -> None:
    """The code waits amid a prologue or the like, on a stack that is full of stale addresses."""
    app = generating(tmp_path, code, is_called_by_pointer="%rdx" in code)
    back = int(record_generated(tmp_path / "perf.data", app)[0], 16)
    chains = [sample["callchain"]
              for sample in json_lines("to-json", "--lines", tmp_path / "perf.data")]
    callers = [(int(chain[1]["ip"], 16), *(frame.get("symbol") for frame in chain[2:3]))
               for chain in chains if 0 < int(chain[0]["ip"], 16) - back < 4096]
    assert callers.count((back, "main") if is_whole else (CUT,)) > 0.9 * len(callers) > 0


@pytest.mark.parametrize("target", [X86, ARM64])
def test_a_return_address_must_follow_a_call(tmp_path: Path, target: Target) -> None:
    app = program_with(tmp_path, target, "nop; ret")
    app.sample(app.starts["subject"], [app["no_call"], app["_start"]], fp=3,
               link=app["no_call"] if target is ARM64 else 0)
    assert app.stacks() == ["[truncated];subject"]


@pytest.mark.parametrize("code, is_leaf", [
    ("1: ldr x1, [x0], 8; add v0.2d, v0.2d, v1.2d; cmp x1, 0; b.eq 2f; b 1b; 2: ret", True),
    ("bl next; ret", False),
    ("ldp x29, x30, [sp], 16; ret", False),
    ("mov x30, x9; ret", False),
    ("add sp, sp, 16; ret", False),
])
def test_an_arm64_leaf_returns_to_its_link_register(tmp_path: Path, code: str,
                                                    is_leaf: bool) -> None:
    app = program_with(tmp_path, ARM64, code)
    app.sample(app.starts["subject"], [0] * 4, fp=3, link=app["_start"])
    assert app.stacks() == ["_start;subject" if is_leaf else "[truncated];subject"]


def test_an_arm64_fiber_is_whole(tmp_path: Path) -> None:
    need_tool("aarch64-linux-gnu-gcc")
    library = run("aarch64-linux-gnu-gcc", "-print-file-name=libc.a").stdout.decode().strip()
    run("ar", "x", "--output", tmp_path, library, "setcontext.o")
    listing = run("aarch64-linux-gnu-objdump", "-d", "--disassemble=__startcontext",
                  tmp_path / "setcontext.o").stdout.decode()
    words = re.findall(r":\t([0-9a-f]{8}) ", listing)
    app = Program(tmp_path, ARM64, function("_start"), function("leaf"),
                  ruleless("bottom", "|".join(f".inst 0x{word}" for word in words)))
    app.sample(app["leaf"], [0] * 4, fp=3, link=app.starts["bottom"])
    assert app.stacks() == ["bottom;leaf"]
