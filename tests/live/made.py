"""Recordings made from doc/recording.md alone, so that their true content is known exactly."""
import ctypes
import lzma
import struct

from harness import places

SECOND = 10**9
(END, SESSION, IMAGE, FUNCTION, LOCATION, STACK, TASK, SAMPLE, LOSS, TICK, STATUS,
 MESSAGE) = range(12)
TRIGGER = 23
SCOPE, SAMPLING, RUNNING = 0, 1, 2


def sample_bytes(name):
    """The content of a file in tests/samples, which may be stored compressed."""
    path = places.TESTS / "samples" / name
    return path.read_bytes() if path.exists() else lzma.open(f"{path}.xz").read()


def number(value):
    more = value >> 7
    return bytes([value & 0x7f | 0x80]) + number(more) if more else bytes([value])


def field(value):
    if isinstance(value, int):
        return number(value)
    if isinstance(value, list):
        return number(len(value)) + b"".join(map(number, value))
    return (value if isinstance(value, bytes) else value.encode()) + b"\0"


def stored_frame(data):
    """A Zstandard frame that holds its data as it is."""
    pieces = [data[at:at + 65536] for at in range(0, len(data), 65536)]
    return struct.pack("<IBI", 0xfd2fb528, 0xa0, len(data)) + b"".join(
        (len(piece) << 3 | (index == len(pieces))).to_bytes(3, "little") + piece
        for index, piece in enumerate(pieces, 1))


class Recording:
    def __init__(self, version=1, host="board", machine="aarch64"):
        self.bytes = bytearray(b"\x89functop" + struct.pack("<I", version))
        self.block, self.time, self.ids = bytearray(), 0, {}
        self.add(SESSION, 0, 1700000000 * SECOND, host, "6.6.0-board", machine)
        self.add(STATUS, 0, SCOPE, RUNNING, 0, 0, "whole system", "")
        self.add(STATUS, 0, SAMPLING, RUNNING, 0, 0, "cpu-clock 99 Hz", "")

    def add(self, kind, time, *fields):
        step, self.time = time - self.time, time or self.time
        body = b"".join(map(field, fields))
        self.block += (number(kind) + number(time and 1 + (abs(step) << 1 | (step < 0)))
                       + number(len(body)) + body)

    def define(self, kind, *fields):
        known = self.ids.setdefault(kind, {})
        if repr(fields) not in known:
            known[repr(fields)] = len(known) + 1
            self.add(kind, 0, len(known), *fields)
        return known[repr(fields)]

    def image(self, name="app", path="/opt/app", build_id="", kind=0, language=()):
        return self.define(IMAGE, kind, name, path, build_id, *language)

    def marker(self, name):
        return self.image("", "", kind=3), name, 4

    def sample(self, time, names, count=1, image=None, thread=(7, 7, "app"), address=0,
               period=1000, place=("",)):
        """`names` is the stack, root first; each may be a pair of an image and a name, or a marker.
        `place` is the cgroup, and then maybe the command line."""
        stack, (pid, tid, comm) = 0, thread
        for name in names:
            home, name, *flags = name if isinstance(name, tuple) else (image or self.image(), name)
            function = self.define(FUNCTION, home, sum(flags), 0, name, "")
            stack = self.define(STACK, stack, self.define(LOCATION, home, address, [function]), 0)
        task = self.define(TASK, pid, tid, 0, 0, comm, comm, *place)
        self.add(SAMPLE, int(time * SECOND), task, stack, period * count, count - 1)

    def tick(self, time):
        """Also ends the block, as a recorder does."""
        self.add(TICK, int(time * SECOND), 0, 0, 0, 0)
        self.flush()

    def flush(self):
        frame = stored_frame(bytes(self.block))
        self.bytes += struct.pack("<I", len(frame)) + frame
        self.block, self.time = bytearray(), 0

    def write(self, path):
        self.add(END, 0)
        self.flush()
        path.write_bytes(self.bytes)
        return path


def block_ends(data):
    """Where the header and each whole block end."""
    ends = [12]
    while ends[-1] + 4 <= len(data):
        ends.append(ends[-1] + 4 + struct.unpack_from("<I", data, ends[-1])[0])
    return [end for end in ends if end <= len(data)]


def lengthened(original, path, seconds):
    """A real recording, followed by seconds in which nothing happens."""
    data, plain = original.read_bytes(), ctypes.create_string_buffer(1 << 20)
    last = block_ends(data)[-2]
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(plain, len(plain), data[last + 4:],
                                                       len(data) - last - 4)
    recording = Recording()
    recording.bytes = bytearray(data[:last])
    recording.block = bytearray(plain.raw[:size].removesuffix(bytes([END, 0, 0])))
    recording.flush()
    for second in range(100, seconds):
        recording.tick(second)
    return recording.write(path)


def with_stacks(path, stacks, seconds=1, **options):
    """Of {"root;...;leaf": count}."""
    recording = Recording()
    for stack, count in stacks.items():
        recording.sample(0.5, stack.split(";"), count, **options)
    recording.tick(seconds)
    return recording.write(path)


def with_spike(path, seconds, spike):
    """Ten samples of steady in each second, and ninety of spike in the second that ends then."""
    recording = Recording()
    for second in range(1, seconds + 1):
        recording.sample(second - 0.5, ["main", "steady"], 10)
        if second == spike:
            recording.sample(second - 0.25, ["main", "spike"], 90)
        recording.tick(second)
    return recording.write(path)


def with_trouble(path, reason="the whole system used 190% of one CPU"):
    """As with_spike(), for 25 s. The spike has a little of second 19, and all of 20 to 23."""
    recording = Recording()
    recording.add(TRIGGER, 0, "cpu>150%", reason, 20 * SECOND, 19 * SECOND, 23 * SECOND)
    for second in range(1, 26):
        recording.sample(second - 0.5, ["main", "steady"], 10, period=10**7)
        if 19 <= second <= 23:
            recording.sample(second - 0.25, ["main", "spike"], 90 if second > 19 else 5,
                             period=10**7)
        recording.tick(second)
    return recording.write(path)
