"""Runs x86-64 code from anonymous memory, as a JIT compiler does, and records it."""

from pathlib import Path

from harness import FRAME_POINTERS, compile_program
from recorder import ROOMY, controlled

WAIT = "1: dec %rdi; jnz 1b"
SWITCH = "lea 9f(%rip), %rax; xor %ecx, %ecx; add %rcx, %rax; jmp *%rax; 9:"

MAIN = r"""
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <time.h>
    extern char start[], back[], end[];
    int main(void) {
        char *code = (char *)mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 64;
        memcpy(code, start, end - start);
        getchar();
        for (long word; clock() < CLOCKS_PER_SEC / 10;)
            ((void (*)(long, long *))code)(300000, &word);
        printf("%p\n", code + (back - start));
        fflush(stdout);
        getchar();
    }"""


def generating(folder: Path, code: str, is_called_by_pointer: bool = False) -> Path:
    """A program whose generated code fills the stack with stale addresses, and calls `code`."""
    call = "lea 4f(%rip), %rax; call *%rax" if is_called_by_pointer else "call 4f"
    assembly = ("start: push %rbp; mov %rsp, %rbp; mov $64, %ecx; 2: call 3f; 3: loop 2b; "
                f"mov %rbp, %rsp; {call}; back: pop %rbp; ret; 4: {code}; end:")
    return compile_program(folder / "app", f'asm(".text; {assembly}");' + MAIN, "-O1",
                           *FRAME_POINTERS)


def record_generated(data: Path, app: Path) -> tuple[bytes, bytes]:
    """Gives the line that it prints after its work, and the recorder's messages.

    It works once it has read a line, and then stays until the recorder has read its code.
    """
    with controlled(data, "-e", "cpu-clock:u", *ROOMY, "--", app) as recorder:
        assert recorder.process.stdin and recorder.process.stdout
        recorder.send("enable")
        recorder.process.stdin.write(b"\n")
        line = recorder.process.stdout.readline()
        recorder.catch_up()
        return line, recorder.stop()
