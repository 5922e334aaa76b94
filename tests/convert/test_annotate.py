"""annotate, on a program whose every line takes a known number of page faults."""

import json
import os
import re
import shutil
import textwrap
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import perfdata as pd
from harness import (CORPUS, FRAME_POINTERS, ROOT, compile_program, folded, need_feature,
                     need_recording, need_tool, pconv, run)

HEADER = """\
extern volatile char *next;
#define TOUCH(n) _Pragma("GCC unroll 1") for (volatile char *at = next, \\
                 *end = (next += (n) * 65536L, next); at < end; at += 65536) *at = 1
static inline __attribute__((always_inline)) void poke(int pages)
{
\tTOUCH(pages); /* poke */
}
"""
OTHER = """\
#include "touch.h"
static __attribute__((noipa)) void twin(void)
{
\tTOUCH(7); /* other twin */
}
void other(void) { twin(); __asm__ volatile(""); }
"""
MAIN = """\
#include <sys/mman.h>
#include <unistd.h>
#include "touch.h"
#define APART __attribute__((noipa))
extern char __executable_start, etext;
volatile char *next;
void other(void);
static APART void twin(void)
{
\tTOUCH(3); /* main twin */
}
APART void helper(void)
{
\tTOUCH(40); /* helper */
\tpoke(5); /* helper pokes */
}
APART void work(void)
{
\tTOUCH(100); /* first */
\tpoke(30); /* work pokes */
\thelper(); /* calls */
\tTOUCH(11); /* last */
}
APART void deep(int depth)
{
\tTOUCH(2); /* each level */
\tif (depth)
\t\tdeep(depth - 1); /* recurses */
\t__asm__ volatile("");
}
APART void wide(void)
{
\tTOUCH(500); /* top */
FILLER\tTOUCH(400); /* bottom */
}
__attribute__((cold)) APART void rare(void) { __asm__ volatile(""); }
APART void split(int is_rare)
{
\tif (is_rare) {
\t\trare();
\t\tTOUCH(9); /* cold */
\t}
\tTOUCH(4);
}
APART void nap(void)
{
\tusleep(30000); /* naps */
\t__asm__ volatile("");
}
int main(void)
{
\tnext = mmap(0, 1 << 27, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
\tmadvise((void *)next, 1 << 27, MADV_NOHUGEPAGE);
\tmlock(&__executable_start, &etext - &__executable_start); /* so that no code faults */
\twork(), deep(4), twin(), other(), wide(), split(1), nap();
\treturn 0;
}
""".replace("FILLER", "".join(f"\tTOUCH(1); /* cold {i} */\n" + "\t/* idle */\n" * 9
                              for i in range(20)))
SOURCES = {"main.c": MAIN, "other.c": OTHER, "touch.h": HEADER}

Weights = dict[tuple[str, int], tuple[int, int]]


def at(mark: str) -> tuple[str, int]:
    (place,) = [(name, number) for name, text in SOURCES.items()
                for number, line in enumerate(text.split("\n"), 1) if f"/* {mark} */" in line]
    return place


WORK = {at("first"): (100, 100), at("work pokes"): (0, 30), at("poke"): (30, 30),
        at("calls"): (0, 45), at("last"): (11, 11)}


def build(folder: Path, *flags: str) -> Path:
    """The sources are in src/, and the compiler is given relative paths, as by make."""
    need_tool("gcc")
    (folder / "src").mkdir(exist_ok=True)
    for name, text in SOURCES.items():
        (folder / "src" / name).write_text(text)
    # Without the stack protector, gcc gives a leaf no frame.
    run("gcc", "-O2", *FRAME_POINTERS, "-fstack-protector-all", *flags, "-o", "app", "src/main.c",
        "src/other.c", cwd=folder)
    return folder / "app"


def record(program: Path) -> Path:
    """Frame pointers make samples so small that the ring holds them all, and none is lost."""
    need_recording()
    data = program.with_name("perf.data")
    pconv("record", "-e", "page-faults:u", "-c", 1, "--call-graph", "fp", "-o", data, "--", program)
    return data


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    need_feature("libdw")
    return record(build(tmp_path_factory.mktemp("annotate"), "-g"))


@pytest.fixture
def own_data(tmp_path: Path) -> Path:
    """For a test that changes the program or its source."""
    need_feature("libdw")
    return record(build(tmp_path, "-g"))


def annotated(*arguments: object, **options: Any) -> Any:
    return json.loads(pconv("annotate", "--json", *arguments, **options).stdout)


def weights(*arguments: object) -> Weights:
    lines = annotated(*arguments)["lines"]
    found = {(Path(line["file"]).name, line["line"]): (line["self"], line["total"])
             for line in lines}
    assert len(found) == len(lines)
    return found


def shown(*arguments: object, status: int = 0, **env: str) -> tuple[str, str]:
    done = pconv("annotate", *arguments, status=status, env={**os.environ, "COLUMNS": "200", **env})
    return done.stdout.decode(), done.stderr.decode()


def moved(data: Path, folder: Path) -> list[object]:
    return [data, "--source-prefix", f"{data.parent}/src={folder}"]


# Weights.


@pytest.mark.parametrize("function, flags, expected", [
    ("work", "", WORK),
    ("poke", "", {at("poke"): (35, 35)}),
    ("deep", "", {at("each level"): (10, 10), at("recurses"): (0, 8)}),
    ("twin", "", {at("main twin"): (3, 3), at("other twin"): (7, 7)}),
    ("poke", "--focus ^helper$", {at("poke"): (5, 5)}),
    ("poke", "--ignore ^helper$", {at("poke"): (30, 30)}),
    ("poke", "--show ^poke$", {at("poke"): (35, 35)}),
    ("work", "--show ^work$", {at("first"): (100, 100), at("work pokes"): (30, 30),
                               at("calls"): (45, 45), at("last"): (11, 11)}),
    ("work", "--hide ^helper$", {**WORK, at("calls"): (40, 45)}),
    ("helper", "--no-inline", {at("helper"): (40, 40), at("helper pokes"): (5, 5)}),
    ("helper", "--min-share 1", {at("helper"): (40, 40), at("helper pokes"): (5, 5)}),
    ("deep", "--collapse-recursion", {at("each level"): (10, 10)}),
])
def test_lines_weigh_their_faults(data: Path, function: str, flags: str, expected: Weights) -> None:
    assert weights(function, data, *flags.split()) == expected


@pytest.mark.parametrize("flags", [[], ["--hide", "^poke$"], ["--collapse-recursion"]])
@pytest.mark.parametrize("function", ["work", "deep", "main"])
def test_other_views_agree(data: Path, function: str, flags: list[str]) -> None:
    result = annotated(function, data, *flags)
    stacks = [(stack.split(";")[1:], weight) for stack, weight in folded(data, *flags).items()]
    own = [line for line in result["lines"] if not line["inlined"]]
    assert result["total"] == sum(weight for stack, weight in stacks if function in stack) > 0
    assert result["self"] == sum(weight for stack, weight in stacks if stack[-1] == function)
    assert result["self"] == sum(line["self"] for line in own)
    report = pconv("report", "--by", "line", "--limit", 0, "--json", data, *flags)
    assert {(row["line"], row["self"], row["total"]) for row in json.loads(report.stdout)["rows"]
            if row.get("function") == function} == {
                (line["line"], line["self"], line["total"]) for line in own}


def test_recordings_add_up_and_may_be_piped(data: Path) -> None:
    assert weights("work", data, data) == {key: (2 * a, 2 * b) for key, (a, b) in WORK.items()}
    assert annotated("work", "-", input=data.read_bytes())["total"] == 186


def test_a_wait_belongs_to_the_line_that_asked(data: Path, tmp_path: Path) -> None:
    pconv("record", "--wall", "-o", tmp_path / "wall.data", "--", data.with_name("app"))
    own, total = weights("nap", tmp_path / "wall.data")[at("naps")]
    assert total >= own >= 25_000_000


def test_wrong_names_are_refused(data: Path) -> None:
    assert "name a function" in shown(status=2)[1]
    assert "did you mean 'helper'?" in shown("helpre", data, status=2)[1]
    assert "OLD=NEW" in shown("work", data, "--source-prefix", "/a", status=2)[1]
    assert annotated("elpe", data)["function"] == "helper"


def test_no_samples_are_no_failure(tmp_path: Path) -> None:
    empty = pd.Recording()
    empty.event()
    assert annotated("f", empty.write(tmp_path / "perf.data")) == {"function": "f", "lines": []}


# Text.


def test_text_has_each_line_with_its_weights(data: Path) -> None:
    text, messages = shown("work", data)
    assert "self 111 (" in text and "inlined code 30 (" in text and "total 186 (" in text
    assert re.search(rf"\n +100 +100 +53\.8% +{at('first')[1]} +TOUCH\(100\);", text)
    assert re.search(rf"\n +45 +24\.2% +{at('calls')[1]} +helper\(\);", text)
    assert f"poke, inlined at line {at('work pokes')[1]}, from {data.parent}/src/touch.h" in text
    assert "void work(void)" in text and "source" not in messages


def test_a_long_function_shows_its_hot_parts(data: Path) -> None:
    text = shown("wide", data)[0]
    assert "/* top */" in text and "/* bottom */" in text and "/* cold 19 */" in text
    assert "…" in text and text.count("/* idle */") < 180
    assert shown("wide", data, "--all")[0].count("/* idle */") == 180
    assert "/* idle */" not in shown("wide", data, "--context", 0)[0]


def test_cold_lines_are_counted(tmp_path: Path) -> None:
    need_feature("libdw")
    body = "".join(f"TOUCH({pages});\n" + "\n" * 9 for pages in [100] * 10 + [2] * 5)
    program = compile_program(tmp_path / "app", HEADER + f"""#include <sys/mman.h>
        volatile char *next;
        __attribute__((noipa, aligned(4096))) void flat(void) {{\n{body}}}
        int main(void) {{
            next = mmap(0, 1 << 27, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise((void *)next, 1 << 27, MADV_NOHUGEPAGE);
            mlock(flat, 4096);
            flat();
        }}""", "-g", "-O1")
    text = shown("flat", record(program))[0]
    assert "Left out: 5 cold lines, with 1.0% as self" in text and "TOUCH(2)" not in text


@pytest.mark.parametrize("flags", [[], ["--asm"]])
def test_rows_fit_the_width(data: Path, flags: list[str]) -> None:
    need_tool("objdump")
    text = shown("work", data, *flags, COLUMNS="50")[0]
    assert max(len(row) for row in text.splitlines() if str(data.parent) not in row) == 50


def test_the_manual_shows_what_is_printed() -> None:
    need_feature("libdw")
    ((command, expected),) = re.findall(r"^    \$ pconv (.*)\n((?:    .*\n|\n(?=    ))*)",
                                        (ROOT / "docs/annotate.md").read_text(), re.MULTILINE)
    printed = pconv(*command.split(), cwd=ROOT, env={}).stdout.decode()
    # A checkout gives files any times.
    assert re.sub(", which is newer.*", "", printed) == textwrap.dedent(expected)


# Source files.


@pytest.mark.parametrize("spell, comment", [
    (lambda text: text.replace("\n", "\r\n").encode(), "é"),
    (lambda text: text.replace("\n", "\r").encode(), "é"),
    (lambda text: text.encode("utf-8-sig"), "é"),
    (lambda text: text.encode("latin-1"), "\ufffd"),
    (lambda text: text[:text.index("*/", text.index("é")) + 2].encode(), "é"),
    (lambda text: text.replace("é", "\x1b[2J\0\u202e").encode(), "\ufffd[2J\ufffd\ufffd"),
])
def test_source_may_be_spelled_in_many_ways(
        data: Path, tmp_path: Path, spell: Callable[[str], bytes], comment: str) -> None:
    (tmp_path / "touch.h").write_bytes(spell(HEADER.replace("/* poke */", "/*\té */")))
    (line,) = annotated("poke", *moved(data, tmp_path))["lines"]
    assert line["text"] == f"\tTOUCH(pages); /*\t{comment} */".expandtabs()
    text = shown("poke", *moved(data, tmp_path), "--context", 9)[0]
    assert "  1  extern volatile" in text and f"{comment} */\n" in text


def test_prefixes_match_whole_folders_and_the_longest_wins(data: Path, tmp_path: Path) -> None:
    def found(*prefixes: str) -> tuple[str, bool]:
        flags = [word for prefix in prefixes for word in ("--source-prefix", prefix)]
        (file,) = annotated("poke", data, *flags)["files"]
        return file["path"], file["state"] != "missing"

    old = data.parent
    for name in "a/src", "b":
        shutil.copytree(old / "src", tmp_path / name)
    short, long = f"{old}/={tmp_path}/a", f"{old}/src={tmp_path}/b/"
    assert found(short) == (f"{tmp_path}/a/src/touch.h", True)
    assert found(short, long) == found(long, short) == (f"{tmp_path}/b/touch.h", True)
    assert found(f"{old}/src={tmp_path}/none", short) == (f"{tmp_path}/a/src/touch.h", True)
    assert found(f"{old}/src={tmp_path}/none") == (f"{tmp_path}/none/touch.h", False)
    assert found(f"{old}/sr={tmp_path}/b") == (f"{old}/src/touch.h", True)


def test_advice_finds_relative_paths(tmp_path: Path) -> None:
    need_feature("libdw")
    data = record(build(tmp_path, "-g", f"-fdebug-prefix-map={tmp_path}=."))
    assert "--source-prefix .=FOLDER" in shown("work", data)[1]
    assert "TOUCH(100)" in shown("work", data, "--source-prefix", f".={tmp_path}")[0]


def make_large(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(17 << 20)


@pytest.mark.parametrize("make, words", [
    (lambda path: None, "is missing"),
    (os.mkfifo, "is not a regular file"),
    (Path.mkdir, "is not a regular file"),
    (make_large, "is over 16 MB"),
    (lambda path: path.write_text("TOUCH\n" * 5), "ends before a sampled line"),
])
def test_unusable_source_leaves_the_numbers(
        data: Path, tmp_path: Path, make: Callable[[Path], object], words: str) -> None:
    make(tmp_path / "touch.h")
    text, messages = shown("poke", *moved(data, tmp_path))
    assert words in text and f"{tmp_path}/touch.h {words}" in messages
    assert re.search(rf"\n +35 +35 +100\.0% +{at('poke')[1]}\n", text) and "TOUCH" not in text


def test_newer_source_is_said_to_be(own_data: Path) -> None:
    source, program = own_data.parent / "src/main.c", own_data.parent / "app"
    os.utime(source, ns=(0, program.stat().st_mtime_ns + 1000))
    text, messages = shown("work", own_data)
    assert "main.c, which is newer than the binary" in text and "TOUCH(100)" in text
    assert "main.c is newer" in messages and "touch.h, which" not in text

    build(own_data.parent, "-g", "-O1")
    os.utime(source, (0, time.time() + 1))
    assert "main.c, which is newer than the recording" in shown("work", own_data)[0]


def test_without_debug_information_the_advice_works(tmp_path: Path) -> None:
    need_tool("objdump")
    data = record(build(tmp_path))
    assert [(line["file"], line["line"], line["self"], line["total"])
            for line in annotated("work", data)["lines"]] == [(None, 0, 141, 186)]
    text, messages = shown("work", data)
    assert "no line is known" in text and "--asm" in messages
    assert "with -g" in messages or "without libdw" in messages
    assert sampled(annotated("work", data, "--asm")) == [(0, 45), (11, 11), (30, 30), (100, 100)]


# Instructions.


def sampled(result: Any) -> list[tuple[int, int]]:
    return sorted((one["self"], one["total"]) for one in result["instructions"] if one["total"])


def addresses(result: Any) -> list[int]:
    return [int(one["address"], 16) for one in result["instructions"]]


def addresses_in(program: Path, function: str) -> list[int]:
    text = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", program).stdout
    return [int(address, 16) for address in re.findall(rb"^ +([0-9a-f]+):", text, re.M)]


def only_tool(folder: Path, name: str, script: str | None = None) -> str:
    (folder / "bin").mkdir()
    tool = folder / "bin" / name
    if script is None:
        need_tool(name)
        tool.symlink_to(str(shutil.which(name)))
    else:
        tool.write_text(f"#!/bin/sh\n{script}\n")
        tool.chmod(0o755)
    return str(tool.parent)


@pytest.mark.parametrize("tool", ["objdump", "llvm-objdump"])
def test_instructions_weigh_their_faults(data: Path, tmp_path: Path, tool: str) -> None:
    need_tool("objdump")
    env = {"PATH": only_tool(tmp_path, tool)}
    result = annotated("work", data, "--asm", env=env)
    listed = result["instructions"]
    assert addresses(result) == addresses_in(data.with_name("app"), "work")
    assert sampled(result) == [(0, 45), (11, 11), (30, 30), (100, 100)]
    assert [one["target"] for one in listed if one["total"] == 45] == ["helper"]
    by_line = {(Path(one["file"]).name, one["line"]): one["self"] for one in listed if one["self"]}
    assert by_line == {place: own for place, (own, _) in WORK.items() if own}
    text = shown("work", data, "--asm", **env)[0]
    assert "just after the slow instruction" in text
    assert re.search(rf"main.c:{at('calls')[1]}  helper\(\);.*\n +45 +24\.2% .* helper\n", text)


def test_instructions_of_inlined_recursive_and_cold_code(data: Path) -> None:
    need_tool("objdump")
    assert sampled(annotated("poke", data, "--asm")) == [(5, 5), (30, 30)]
    assert re.findall(r"Inlined into (\w+)", shown("poke", data, "--asm")[0]) == ["work", "helper"]
    call, *stores = sampled(annotated("deep", data, "--asm"))
    assert call == (0, 8) and [sum(column) for column in zip(*stores)] == [10, 10]
    assert sum(own for own, _ in sampled(annotated("twin", data, "--asm"))) == 3 + 7
    if addresses_in(data.with_name("app"), "split.cold"):
        assert sampled(annotated("split.cold", data, "--asm")) == [(9, 9)]
        assert "split.cold was split from it" in shown("split", data)[0]


LIBRARY = ["-shared", "-fPIC", "-fvisibility=hidden", "-D__executable_start=__ehdr_start",
           '-Dmain=__attribute__((visibility("default"))) enter']


@pytest.mark.parametrize("flags", [["-no-pie"], LIBRARY])
def test_instructions_of_stripped_code(tmp_path: Path, flags: list[str]) -> None:
    need_tool("objdump", "strip")
    file = build(tmp_path, *flags).rename(tmp_path / "-app $(x)")
    expected = addresses_in(file, "work")
    run("strip", file)
    program = file if flags != LIBRARY else compile_program(
        tmp_path / "host", "int enter(void); int main(void) { return enter(); }", file)
    result = annotated("--asm", f"[{file.name}+{expected[0]:#x}]", record(program))
    assert addresses(result) == expected
    assert sampled(result) == [(0, 45), (11, 11), (30, 30), (100, 100)]


def test_stored_names_outlive_the_binary_but_instructions_do_not(own_data: Path) -> None:
    need_tool("objdump")
    folder = own_data.parent
    (folder / "saved").mkdir()
    (folder / "app").rename(folder / "saved/app")
    for _ in "gone", "rebuilt":
        assert weights("work", own_data) == WORK
        text, messages = shown("work", own_data, "--asm", status=5)
        assert not text and f"instructions of {folder}/app" in messages and "--symfs" in messages
        build(folder, "-g", "-O0")
    result = annotated("work", own_data, "--asm", "--symfs", folder / "saved")
    assert addresses(result) == addresses_in(folder / "saved/app", "work")


def test_builds_without_ids_are_not_mixed(tmp_path: Path) -> None:
    first = record(build(tmp_path, "-Wl,--build-id=none")).rename(tmp_path / "first.data")
    second = record(build(tmp_path, "-Wl,--build-id=none", "-O0"))
    assert "several builds" in shown("work", first, second, "--asm", status=5)[1]


def test_instructions_come_from_a_pack() -> None:
    need_tool("llvm-objdump")
    pack = CORPUS / "recordings/pconv-pack.tar.zst"
    own = Counter[str]()
    for stack, weight in folded(pack, "--no-inline").items():
        own[stack.rsplit(";")[-1]] += weight
    result = annotated("leaf", pack, "--asm")
    assert sum(one["self"] for one in result["instructions"]) == own["leaf"] > 0


@pytest.mark.parametrize("name, script, words", [
    ("other", "", "neither llvm-objdump nor objdump"),
    ("objdump", "printf 'no \\033[2Jway\\n' >&2; exit 1", "objdump failed: no \ufffd[2Jway"),
    ("objdump", "echo '0: nop'", "gave no instructions"),
    ("llvm-objdump", "while :; do printf '%0999999d' 0; done", "printed over 64 MB"),
])
def test_a_disassembler_may_be_missing_or_broken(
        data: Path, tmp_path: Path, name: str, script: str, words: str) -> None:
    path = only_tool(tmp_path, name, script)
    assert words in shown("work", data, "--asm", status=5, PATH=path)[1]


def test_kernel_instructions_need_its_image(tmp_path: Path) -> None:
    need_tool("objdump", "nm")
    source = "void _text(void) {} int spin(int n) { return n; }"
    image = compile_program(tmp_path / "vmlinux", source, "-nostdlib", "-static", "-Wl,-e,_text")
    linked = {name.decode(): int(address, 16) for address, _, name in
              map(bytes.split, run("nm", image).stdout.splitlines())}
    expected = addresses_in(image, "spin")
    start = 0xFFFFFFFF81000000
    recording = pd.Recording()
    recording.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", start, misc=pd.MODE_KERNEL)
    recording.sample(start + expected[1] - linked["_text"], misc=pd.MODE_KERNEL)
    data = recording.write(tmp_path / "perf.data")
    assert "--vmlinux" in shown("kernel", data, "--asm", status=5)[1]
    result = annotated("spin", data, "--asm", "--vmlinux", image)
    assert addresses(result) == expected and result["instructions"][1]["self"] == 1


def test_code_without_a_file_is_said_to_be(tmp_path: Path) -> None:
    recording = pd.Recording()
    recording.ksymbol(0xFFFFFFFFC0000000, 0x100, "bpf_prog_1")
    recording.sample(0xFFFFFFFFC0000010, misc=pd.MODE_KERNEL)
    data = recording.write(tmp_path / "perf.data")
    assert "no file holds its code" in shown("bpf_prog_1", data, "--asm", status=5)[1]
    assert annotated("bpf_prog_1", data)["lines"][0]["self"] == 1
