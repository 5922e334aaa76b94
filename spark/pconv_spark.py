"""Add up many recordings on a Spark cluster, into folded stacks or Parquet.

The executors run pconv on each recording or pack, and Spark adds up the weights by stack. A
recording that fails is reported and left out whole. Every executor needs pconv.
"""

# mypy: disable-error-code="import"

import argparse
import json
import os
import re
import shlex
import stat
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby, pairwise
from operator import add
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

# Results are keyed by (STACK, event, bucket, stack) with a weight, by (RUN_FILE, run, place) with
# the samples and number of each recording that is that file, or by (kind, text) with 1.
STACK, RUN_FILE, LEFT_OUT, MESSAGE = range(4)
Result = tuple[tuple[Any, ...], Any]
Weights = dict[bytes, int]

SECOND = 10**9
MOST_BUCKETS = 10_000  # of one recording, which is read once for each
MOST_RECORDINGS_IN_TASK = 32
URL = re.compile(r"([a-zA-Z][\w+.-]*)://[^/]*|file:(?=/)")
DIRECTORY_PART = re.compile(r"data\.(0|[1-9]\d{0,8})")

# Spark's own readers of whole files skip empty files and names that start with _ or ., hold a file
# in memory, stop at 2 GB, and end the job at one unreadable file. So this Hadoop input format
# streams the files instead. The driver compiles it with Janino, which is part of Spark.
#
# A line of the plan is a task, with a word for each file. A record is a piece of a file. Its key is
# that word, and then a space and the reason if the file can't be read.
INPUT_FORMAT = """
import java.io.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.CombineFileSplit;
import org.apache.hadoop.util.StringUtils;

public class PconvFiles implements InputFormat, RecordReader {
    private final byte[] piece = new byte[1 << 20];
    private JobConf conf;
    private Path[] words;
    private int done;
    private InputStream stream;

    public InputSplit[] getSplits(JobConf job, int wanted) throws IOException {
        java.net.URI plan = java.net.URI.create(FileInputFormat.getInputPaths(job)[0].toString());
        Object[] lines = java.nio.file.Files.readAllLines(new File(plan).toPath()).toArray();
        InputSplit[] splits = new InputSplit[lines.length];
        for (int i = 0; i < lines.length; i++) {
            Path[] paths = StringUtils.stringToPath(((String) lines[i]).split(" "));
            long[] ones = new long[paths.length]; // Spark drops a split without a length.
            java.util.Arrays.fill(ones, 1L);
            splits[i] = new CombineFileSplit(job, paths, ones, ones, new String[0]);
        }
        return splits;
    }

    public RecordReader getRecordReader(InputSplit split, JobConf job, Reporter reporter) {
        PconvFiles reader = new PconvFiles();
        reader.conf = job;
        reader.words = ((CombineFileSplit) split).getPaths();
        return reader;
    }

    public boolean next(Object key, Object value) {
        if (done == words.length) return false;
        String word = words[done].toString();
        int size = 0;
        try {
            if (stream == null) {
                Path path = new Path(java.net.URLDecoder.decode(word.split(",")[1], "UTF-8"));
                stream = path.getFileSystem(conf).open(path);
            }
            size = stream.readNBytes(piece, 0, piece.length);
            if (size < piece.length) stream.close();
        } catch (Exception problem) {
            word += " " + problem;
            close();
        }
        if (size < piece.length) {
            stream = null;
            done++;
        }
        ((Text) key).set(word);
        ((BytesWritable) value).set(piece, 0, size);
        return true;
    }

    public Object createKey() { return new Text(); }
    public Object createValue() { return new BytesWritable(); }
    public long getPos() { return 0L; }
    public float getProgress() { return (float) done / words.length; }
    public void close() { IOUtils.closeStream(stream); }
}
"""


class Failure(Exception):
    """Why a recording, or the whole job, can't go on."""


def say(text: str) -> None:
    text = re.sub(r"(://[^/:@\s]*):[^/\s]*@", r"\1:***@", text)
    print("pconv_spark: " + text.replace("\n", "\n    "), file=sys.stderr)


# Finding the recordings, on the driver.

@dataclass(frozen=True)
class Recording:
    number: int  # its place among the inputs
    files: list[str]  # paths or URLs; in a directory recording, `data` and then its parts
    problem: str = ""
    copy: str = ""  # of the first file, if that is a URL


def local_path(text: str) -> str | None:
    """What a path or a file: URL names. Executors start in folders of their own."""
    url = URL.match(text)
    if not url:
        return os.path.abspath(text)
    return text[url.end():] or "/" if url[0] in ("file:", "file://", "file://localhost") else None


def alternatives(pattern: str) -> list[str]:
    braces = re.fullmatch(r"(.*?)\{([^{}]*,[^{}]*)\}(.*)", pattern, re.DOTALL)
    return [each for word in braces[2].split(",")
            for each in alternatives(braces[1] + word + braces[3])] if braces else [pattern]


class Finder:
    """Lists local paths itself, as Java can't spell every name, and URLs through Hadoop."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.recordings: list[Recording] = []

    def ask_hadoop(self, url: str, question: str) -> Any:
        from py4j.protocol import Py4JJavaError
        try:
            path = self.context._jvm.org.apache.hadoop.fs.Path(url)
            system = path.getFileSystem(self.context._jsc.hadoopConfiguration())
            return getattr(system, question)(path)
        except Py4JJavaError as error:
            raise Failure(error.java_exception.toString()) from None

    def exists(self, name: str) -> Any:
        return self.ask_hadoop(name, "exists") if URL.match(name) else os.path.lexists(name)

    def is_folder(self, name: str) -> Any:
        if URL.match(name):
            return self.ask_hadoop(name, "isDirectory")
        with suppress(FileNotFoundError, NotADirectoryError):  # but not for want of permission
            return stat.S_ISDIR(os.stat(name).st_mode)

    def listing(self, folder: str) -> dict[str, bool]:
        """Its names, and whether each is a folder."""
        if URL.match(folder):
            return dict(sorted((status.getPath().getName(), status.isDirectory())
                               for status in self.ask_hadoop(folder + "/", "listStatus")))
        return dict(sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder + "/")))

    def add(self, *files: str, problem: str = "") -> None:
        self.recordings.append(Recording(len(self.recordings), list(files), problem))

    def take(self, folder: str, steps: list[str]) -> None:
        """Add what the steps of a pattern match in a folder, and all in the folders they match."""
        step, *rest = steps or ["*"]
        try:
            if rest and not re.search(r"[*?[]", step):  # its folder need not be listable
                if self.is_folder(f"{folder}/{step}"):
                    self.take(f"{folder}/{step}", rest)
                return
            if not URL.match(folder) and os.path.islink(folder) and not steps and any(
                    above.samefile(folder) for above in Path(folder).parents):
                raise Failure("it is a link to a folder that it is in")
            listing = self.listing(folder)
        except (Failure, OSError) as failure:
            return self.add(folder, problem=str(failure))
        names = [name for name in listing if name == step or fnmatchcase(name, step)]
        has_parts = not rest and "data" in names and not listing["data"] and "data.0" in listing
        parts = [name for name in listing if has_parts and DIRECTORY_PART.fullmatch(name)]
        for name in names:
            if listing[name] and not (parts and name == "kcore_dir"):
                self.take(f"{folder}/{name}", rest)
            elif not listing[name] and not rest and name not in parts:
                self.add(*(f"{folder}/{file}" for file in [name, *parts * (name == "data")]))

    def take_name(self, name: str) -> None:
        folder, _, last = name.rpartition("/")
        if self.is_folder(name):
            self.take(name.rstrip("/"), [])
        elif last == "data" and not name.startswith("http") and self.exists(name + ".0"):
            self.take(folder, [last])
        else:
            self.add(name)

    def take_input(self, text: str) -> None:
        """A name that exists is no pattern, whatever characters it has."""
        count = len(self.recordings)
        spellings = [text, unquote(text, errors="surrogateescape")] if URL.match(text) else [text]
        names = [local_path(spelling) or spelling for spelling in dict.fromkeys(spellings)]
        try:
            # Hadoop says that every web address exists.
            for name in names[-1:] if re.match("https?://", text) else names:
                if self.exists(name):
                    self.take_name(name)
                    if len(self.recordings) == count:
                        raise Failure("the folder has no files")
                    return
            if not URL.match(text) and not re.search(r"[*?[{]", text):
                return self.add(names[0])  # The executors may see what the driver does not.
        except (Failure, OSError, UnicodeError) as failure:
            return self.add(text, problem=str(failure))
        for pattern in alternatives(names[-1]):
            count = len(self.recordings)
            root = url[0] if (url := URL.match(pattern)) else ""
            self.take(root, [step for step in pattern[len(root):].split("/") if step])
            if len(self.recordings) == count:
                self.add(pattern, problem="no file matches it")


# Bringing them to the executors.

def load_input_format(context: Any, jar: Path) -> None:
    jvm = context._jvm
    compiler = jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook(INPUT_FORMAT)
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("PconvFiles.class", compiler.getBytecodes()["PconvFiles"])
    context._jsc.addJar(jar.as_uri())
    jvm.Thread.currentThread().setContextClassLoader(compiler.getClassLoader())


def copies(pieces: Iterable[tuple[str, bytes]]) -> Iterator[Recording]:
    """Put each recording in a folder, which lasts until the next one is asked for."""
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    for number, own in groupby(pieces, lambda piece: piece[0].split(",")[0]):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            files: dict[str, str] = {}
            head, problem = os.path.join(folder, "data"), ""
            for key, piece in own:
                word, _, reason = key.partition(" ")
                url = unquote(word.split(",")[1])
                problem = problem or reason
                part = os.path.join(folder, os.path.basename(url))
                with open(files.setdefault(url, part if files else head), "ab") as copy:
                    copy.write(piece)
            yield Recording(int(number), list(files), problem, head)


def distribute(context: Any, recordings: list[Recording], scratch: Path) -> list[Any]:
    """RDDs of recordings in the order given. A copy lasts only through the next flatMap."""
    remote = [each for each in recordings if URL.match(each.files[0]) and not each.problem]
    local = [each for each in recordings if not URL.match(each.files[0]) or each.problem]
    size = min(len(recordings) // (4 * context.defaultParallelism) + 1, MOST_RECORDINGS_IN_TASK)
    rdds = []
    if tasks := [local[start:start + size] for start in range(0, len(local), size)]:
        rdds.append(context.parallelize(tasks, len(tasks)).flatMap(iter))
    if tasks := [remote[start:start + size] for start in range(0, len(remote), size)]:
        load_input_format(context, scratch / "pconv-files.jar")
        (plan := scratch / "plan").write_text("".join(" ".join(
            f"{each.number},{quote(url, safe='')}" for each in task for url in each.files) + "\n"
            for task in tasks))
        pieces = context.hadoopFile(plan.as_uri(), "PconvFiles", "org.apache.hadoop.io.Text",
                                    "org.apache.hadoop.io.BytesWritable", batchSize=1)
        rdds.append(pieces.mapPartitions(copies))
    return rdds


# Converting them, on the executors.

def measure_of(event: str) -> str:
    """The name without the modifiers that pconv ignores when it merges: cycles:ppu is cycles:u."""
    parts = re.fullmatch(r"(.*[:/])([ukhGHIpPSDeWbR]*)", event)
    stem, modifiers = parts.groups() if parts else (event, "")
    return (stem + "".join(mode for mode in "ukhGI" if mode in modifiers)).removesuffix(":")


def without(weights: Weights, part: Weights) -> Weights:
    return {stack: weight - part.get(stack, 0) for stack, weight in weights.items()
            if weight != part.get(stack)}


@dataclass
class Conversion:
    """The runs of pconv on one recording."""
    recording: Recording
    options: argparse.Namespace
    started: float = field(default_factory=time.monotonic)
    messages: dict[str, None] = field(default_factory=dict)

    def run(self, arguments: list[str], is_quiet: bool) -> bytes:
        name, timeout = self.recording.files[0], self.options.timeout
        path = self.recording.copy or name
        if self.recording.problem or os.path.exists(path) and Path(path).is_fifo():
            raise Failure(self.recording.problem or "it is a pipe, which can be read only once")
        try:
            done = subprocess.run([self.options.pconv, *arguments, "--", path],
                                  stdin=subprocess.DEVNULL, capture_output=True,
                                  timeout=timeout and self.started + timeout - time.monotonic())
        except subprocess.TimeoutExpired:
            raise Failure(f"not converted after {timeout:g} s") from None
        messages = done.stderr.decode(errors="replace").strip().replace(path, name)
        if done.returncode:
            raise Failure(f"pconv ended with status {done.returncode}\n{messages}")
        if messages and not is_quiet:
            self.messages[messages] = None
        return done.stdout

    def describe(self) -> tuple[Any, dict[str, str]]:
        """Its info, and pconv's name for each measure that has samples, the default first."""
        wanted = self.options.event
        flags = [*self.options.info_flags, *(["--event", wanted] if wanted else [])]
        info = json.loads(self.run(["info", "--json", "--no-inline", *flags], is_quiet=True))
        # On a hybrid machine, "name" would choose one kind of core.
        names: list[str] = list(dict.fromkeys(
            wanted if event["name"] == wanted else event["common_name"]
            for event in info["events"] if event["samples"]))
        names.sort(key=lambda name: name != "wall")
        names = names[:1] if wanted == "wall" else names  # info lists its parts too
        measures = [measure_of(name) for name in names]
        return info, {name if measures.count(measure) > 1 else measure: name
                      for name, measure in zip(names, measures)}

    def fold(self, flags: list[str], is_quiet: bool = False) -> Weights:
        lines = self.run(["to-folded", *flags, *self.options.flags], is_quiet).splitlines()
        return {stack: int(weight) for stack, weight in (line.rsplit(b" ", 1) for line in lines)}

    def buckets(self, info: Any, event: str, flags: list[str]) -> Iterator[tuple[Any, Weights]]:
        """An event's stacks by the second at which their bucket starts."""
        whole, length = self.fold(flags), (self.options.bucket or 60) * SECOND
        if not (first := self.options.parquet and whole and info["start_wall_ns"]):
            yield None, whole
            return
        offset = first - info["first_time"]
        starts = range(first - first % length, first + info["duration_ns"] + 1, length)
        if len(starts) == 1:
            yield starts[0] // SECOND, whole
            return
        if len(starts) > MOST_BUCKETS:
            raise Failure(f"it spans {len(starts)} buckets, and the limit is {MOST_BUCKETS}\n"
                          "give a longer --bucket")
        placed: Weights = {}
        # Ranges that don't touch would lose a nanosecond of each wait that crosses between them.
        is_cumulative = event in ("wall", "offcpu-time", "unsampled-time")
        for start in starts:
            bounds = 0 if is_cumulative else max(start - offset, 0), start + length - offset - 1
            times = ",".join("%d.%09d" % divmod(bound, SECOND) for bound in bounds)
            weights = self.fold([*flags, "--time", times], is_quiet=True)
            weights = without(weights, placed) if is_cumulative else weights
            placed.update((stack, placed.get(stack, 0) + weights[stack]) for stack in weights)
            yield start // SECOND, weights
        if any(weight > whole.get(stack, 0) for stack, weight in placed.items()):
            raise Failure("its buckets weigh more than the whole; did the file change?")
        yield None, without(whole, placed)  # samples without a time

    def rows(self, only: str | None) -> Iterator[Result]:
        info, events = self.describe()
        if len(self.recording.files) > 1 and info["layout"] != "directory":
            raise Failure("data.0 lies beside it, but it is no directory recording\nrename it")
        if run := info.get("run"):
            yield (RUN_FILE, run["id"], run["first_number"]), [
                (info["samples"], self.recording.number)]
        host = info["features"].get("hostname") or "[unknown]"
        label = ["--label", f"host={host:.255}"] * self.options.adds_host
        if only in events:
            events = {only: events[only]}
        elif self.options.output or not events:
            # pconv fails if the event is absent, and says why if there are no samples.
            wanted = self.options.event or only
            if self.fold(["--event", wanted] if wanted else []):
                raise Failure(f"it has samples of {', '.join(events)}, but none of {only}")
            return
        for measure, event in events.items():
            for bucket, weights in self.buckets(info, event, [*label, "--event", event]):
                yield from (((STACK, measure, bucket, stack), weights[stack]) for stack in weights)


def events_of(recording: Recording, options: argparse.Namespace) -> list[tuple[int, list[str]]]:
    with suppress(Failure):  # convert() will report it
        if events := Conversion(recording, options).describe()[1]:
            return [(recording.number, list(events))]
    return []


def convert(recording: Recording, options: argparse.Namespace, only: str | None) -> list[Result]:
    conversion, name = Conversion(recording, options), recording.files[0]
    try:
        results = list(conversion.rows(only))
    except Failure as failure:
        return [((LEFT_OUT, f"{name}: left out: {failure}"), 1)]
    if conversion.messages:
        results.append(((MESSAGE, "\n".join([f"{name}:", *conversion.messages])), 1))
    return results


# Writing the sums.

def write_whole(path: Path, lines: Iterable[bytes]) -> None:
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return device.writelines(lines)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as output:
            output.writelines(lines)
        partial.replace(path)


def write_folded(rows: Any, options: argparse.Namespace) -> None:
    skipped = int(options.adds_host and not options.by_host)
    stacks = rows.map(lambda row: (row[0][3].split(b";", skipped)[-1], row[1]))
    stacks = stacks.reduceByKey(add) if options.parquet else stacks  # over hosts and buckets
    write_whole(options.output, (b"%s %d\n" % row for row in stacks.sortByKey().toLocalIterator()))


def write_parquet(context: Any, rows: Any, options: argparse.Namespace) -> None:
    from pyspark.sql import SparkSession

    def columns(row: Result) -> tuple[Any, ...]:
        (_, event, bucket, line), weight = row
        *labels, stack = line.decode().split(";", options.label_count)
        return stack, event, str(weight), dict(label.split("=", 1) for label in labels), bucket

    session = SparkSession(context)
    session.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    schema = "stack string, event string, weight string, labels map<string, string>, bucket long"
    table = session.createDataFrame(rows.map(columns), schema, verifySchema=False).selectExpr(
        "stack", "event", "cast(weight as decimal(38, 0)) as weight", "labels",
        "timestamp_seconds(bucket) as bucket")
    table.write.parquet(options.parquet, compression="zstd")
    # Spark reports success even if each executor wrote to a disk of its own.
    pattern = re.sub(r"[][{}*?\\]", r"\\\g<0>", options.parquet)
    if session.read.schema(table.schema).parquet(pattern).count() != rows.count():
        raise Failure(f"{options.parquet} lacks rows: give a folder that all executors share")


def add_up(rdds: list[Any], options: argparse.Namespace, only: str | None,
           skipped: set[int]) -> tuple[Any, list[Result]]:
    """All results, and those that the driver must know of."""
    context = rdds[0].context
    results = context.union([
        rdd.flatMap(lambda each: [] if each.number in skipped else convert(each, options, only))
        for rdd in rdds]).reduceByKey(add, 2 * context.defaultParallelism)
    return results, sorted(results.filter(
        lambda row: len(row[1]) > 1 if row[0][0] == RUN_FILE else row[0][0] != STACK).collect())


def repeats_in(reports: list[Result]) -> set[int]:
    """All copies of a run's file but the fullest, as one may have been taken while it grew."""
    return {number for key, same in reports if key[0] == RUN_FILE
            for _, number in sorted(same, key=lambda each: (-each[0], each[1]))[1:]}


def merge(context: Any, options: argparse.Namespace, scratch: Path) -> None:
    finder = Finder(context)
    if options.parquet and finder.exists(local_path(options.parquet) or options.parquet):
        raise Failure(f"{options.parquet} exists: remove it, or give --parquet a new name")
    for text in options.recordings:
        finder.take_input(text)
    recordings, count = finder.recordings, len(finder.recordings)
    times_named = Counter(name if URL.match(name) else os.path.realpath(name)
                          for each in recordings if not each.problem for name in each.files)
    if options.output and os.path.realpath(options.output) in times_named:
        raise Failure(f"{options.output} is an input: writing there would destroy it")
    for name in (name for name, times in times_named.items() if times > 1):
        say(f"{name} is named {times_named[name]} times; only a file of a run counts once")

    rdds = distribute(context, recordings, scratch)
    firsts = [first for rdd in rdds if options.output
              for first in rdd.flatMap(lambda each: events_of(each, options)).take(1)]
    events = min(firsts)[1] if firsts else []
    if events[1:]:
        say(f"adding up {events[0]}, and leaving out {', '.join(events[1:])}\n"
            "--event NAME chooses another")
    only = events[0] if events else None
    results, reports = add_up(rdds, options, only, set())
    if repeats := repeats_in(reports):
        results, reports = add_up(rdds, options, only, repeats)
    for number in sorted(repeats):
        say(f"{recordings[number].files[0]} is counted once: another input is this file of its run")
    for (_, text), _ in reports:
        say(text)
    left_out = sum(times for key, times in reports if key[0] == LEFT_OUT)
    if left_out == count or (left_out and options.strict):
        raise Failure(f"nothing written: {left_out} of {count} recordings failed")

    rows = results.filter(lambda row: row[0][0] == STACK)
    if options.parquet:
        write_parquet(context, rows, options)
    if options.output:
        write_folded(rows, options)
    merged = options.event or only or ("no samples" if options.output else "every event")
    say(f"merged {merged} from {count - left_out} of {count} recordings")


def seconds(text: str) -> int:
    length = re.fullmatch(r"0*([1-9]\d{0,5})([smhd]?)", text)
    if not length:
        raise argparse.ArgumentTypeError(f"takes a length such as 10s, 5m, 1h or 1d, not '{text}'")
    return int(length[1]) * {"m": 60, "h": 3600, "d": 86400}.get(length[2], 1)


def read_flags(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Note what the job must know of the flags for to-folded."""
    options.info_flags, labels = [], []
    for word, following in zip(options.flags, [*options.flags[1:], ""]):
        flag, equals, value = word.partition("=")
        value = value if equals else following
        if flag.startswith(("-e", "--event", "-i", "--input", "-o", "--output", "--base")):
            parser.error(f"{word} can't be passed on: the job chooses inputs, output and event")
        if options.parquet and flag in ("--time", "--min-share"):
            parser.error(f"{flag} can't be passed on with --parquet: filter the rows in a query")
        if flag in ("--salvage", "--member", "--since", "--until"):
            options.info_flags += [flag] if flag == "--salvage" else [flag, value]
        elif flag == "--label":
            labels.append(value.partition("=")[0])
    ends = [value for flag, value in pairwise(options.info_flags) if flag in ("--since", "--until")]
    if ends and all(re.match(r"\d+(:|\s*[ap]m)", end) for end in ends):
        say(f"'{ends[0]}' has no date, so each recording takes it on a day of its own")
    if options.by_host and "host" in labels:
        parser.error("--by-host and --label both set the label host")
    options.adds_host = bool(options.by_host or options.parquet) and "host" not in labels
    options.label_count = len(labels) + options.adds_host


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="spark-submit pconv_spark.py", description=__doc__)
    option = parser.add_argument
    option("recordings", nargs="*", metavar="FILE", help="a path or URL, or a pattern of them")
    option("--list", type=Path, help="a file that names more, one a line")
    option("-o", "--output", type=Path, help="write folded stacks to this file on the driver")
    option("--parquet", metavar="FOLDER", help="write rows to this new folder, a path or URL")
    option("--bucket", type=seconds, metavar="LENGTH", help="of time, in the rows (default: 1m)")
    option("--by-host", action="store_true", help="start each folded stack with host=NAME")
    option("-e", "--event", help="default: the first recording's first; without -o, all")
    option("--flags", type=shlex.split, default=[],
           help="for to-folded, such as --flags='--no-inline --salvage'")
    option("--pconv", default="pconv", help="the program, on the executors")
    option("--timeout", type=float, help="seconds to allow for one recording")
    option("--strict", action="store_true", help="fail if any recording does")
    options = parser.parse_intermixed_args(arguments)

    if options.list:
        try:
            options.recordings += map(os.fsdecode, options.list.read_bytes().splitlines())
        except OSError as error:
            parser.error(f"can't read {options.list}: {error.strerror}")
    options.recordings = [text for text in options.recordings if text]
    output, parquet = options.output, options.parquet
    for is_wrong, message in [
        (not options.recordings, "no recordings are named"),
        (not (output or parquet), "name an output with -o or --parquet"),
        (output and os.path.realpath(output) in map(os.path.realpath, options.recordings),
         f"{output} is an input: writing there would destroy it"),
        (re.match(r"\w+:/", str(output)), "-o takes a file on the driver, not a URL"),
        (output and not output.parent.is_dir(), f"{output and output.parent} is not a folder"),
        (output and output.is_dir(), f"{output} is a folder"),
        (options.bucket and not parquet, "--bucket needs --parquet"),
    ]:
        if is_wrong:
            parser.error(message)
    if parquet and (path := local_path(unquote(parquet) if URL.match(parquet) else parquet)):
        options.parquet = "file://" + path
    read_flags(parser, options)
    return options


def main() -> int:
    options = parse_arguments(sys.argv[1:])
    from pyspark import SparkContext  # here, so that --help works without Spark

    with tempfile.TemporaryDirectory() as scratch, SparkContext(appName="pconv") as context:
        context.setLogLevel("WARN")
        try:
            merge(context, options, Path(scratch))
        except (Failure, OSError) as failure:
            say(str(failure))
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
