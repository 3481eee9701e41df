"""perf.data and pprof files made by hand, so that their true content is known exactly."""
import struct

from live.made import number

IP, TID, TIME, CHAIN, ID, PERIOD, REGISTERS, STACK = 1, 2, 4, 0x20, 0x40, 0x100, 0x1000, 0x2000
KERNEL, USER = 1, 2
KERNEL_CONTEXT, USER_CONTEXT = 2**64 - 128, 2**64 - 512
MMAP, LOST, COMM, SAMPLE, SWITCH, ATTR, ROUND, FEATURE = 1, 2, 3, 9, 14, 64, 68, 80
BUILD_IDS, HOST, ARCH, EVENT_NAMES = 2, 3, 6, 12
MAGIC, SAMPLE_ID_ALL = int.from_bytes(b"PERFILE2", "little"), 18
PID = 70


def padded(text):
    return text.encode().ljust(len(text.encode()) // 8 * 8 + 8, b"\0")


class PerfData:
    """Of one process. With `registers`, a mask, its samples have copied stacks."""

    def __init__(self, machine="x86_64", events=("cpu-clock",), registers=0, big_endian_bits=None):
        self.machine, self.events, self.registers = machine, events, registers
        self.big_endian_bits = big_endian_bits
        self.records, self.build_ids, self.time = [], b"", 10**9
        self.side(COMM, self.pack("II", PID, PID) + padded("app"))

    def pack(self, fields, *values):
        return struct.pack((">" if self.big_endian_bits else "<") + fields, *values)

    def words(self, *numbers):
        return self.pack(f"{len(numbers)}Q", *numbers)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side(self, kind, body, misc=USER):
        self.records.append(
            self.record(kind, body + self.pack("IIQQ", PID, PID, self.time, 1), misc))

    def map(self, path, start, size, offset=0, build_id=None):
        self.side(MMAP, self.pack("IIQQQ", PID, PID, start, size, offset) + padded(path))
        if build_id:
            self.build_ids += self.record(
                0, self.pack("i24s", -1, bytes.fromhex(build_id)) + padded(path), USER)

    def sample(self, chain, period=10**6, event=0, registers=(), stack=b"", time=None, kernel=(),
               tid=PID):
        """`chain` has user addresses and `kernel` the others, from the leaf up."""
        self.time += 10**6
        recorded = ([KERNEL_CONTEXT, *kernel] * bool(kernel)
                    + [USER_CONTEXT, *chain] * (not self.registers))
        body = (self.pack("QII", [*kernel, *chain][0], PID, tid)
                + self.words(time or self.time, event + 1, period, len(recorded), *recorded))
        if self.registers:
            body += self.words(2, *registers, len(stack)) + stack + self.words(len(stack))
        self.records.append(self.record(SAMPLE, body, KERNEL if kernel else USER))

    def _sized(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def _attribute(self):
        fields = IP | TID | TIME | CHAIN | ID | PERIOD | (REGISTERS | STACK) * bool(self.registers)
        flags = 1 << (63 - SAMPLE_ID_ALL if self.big_endian_bits else SAMPLE_ID_ALL)
        return (self.pack("IIQQQQQ", 1, 96, 0, 10**6, fields, 0, flags).ljust(80, b"\0")
                + self.pack("QII", self.registers, 8192, 0))

    def _features(self):
        names = b"".join(self._attribute() + self.pack("I", 1) + self._sized(name) + self.words(id)
                         for id, name in enumerate(self.events, 1))
        return {BUILD_IDS: self.build_ids, HOST: self._sized("board"),
                ARCH: self._sized(self.machine),
                EVENT_NAMES: self.pack("II", len(self.events), 96) + names}

    def piped(self):
        return (self.words(MAGIC, 16)
                + b"".join(self.record(ATTR, self._attribute() + self.words(id))
                           for id in range(1, len(self.events) + 1))
                + b"".join(self.record(FEATURE, self.words(kind) + body)
                           for kind, body in self._features().items() if body)
                + b"".join(self.records))

    def filed(self):
        count, data, features = len(self.events), b"".join(self.records), self._features()
        attributes = b"".join(self._attribute() + self.words(104 + 8 * i, 8) for i in range(count))
        start = 104 + 8 * count + len(attributes)
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table, at = table + self.words(at, len(body)), at + len(body)
        present = self.pack("I" if self.big_endian_bits == 32 else "Q",
                            sum(1 << kind for kind in features))
        return (self.words(MAGIC, 104, 112, 104 + 8 * count, len(attributes), start, len(data))
                + bytes(16) + present.ljust(32, b"\0") + self.words(*range(1, count + 1))
                + attributes + data + table + b"".join(features.values()))


def message(*fields):
    """Of pairs of a field's number and an integer or bytes."""
    return b"".join(number(key << 3) + number(value % 2**64) if isinstance(value, int)
                    else number(key << 3 | 2) + number(len(value)) + value
                    for key, value in fields)


def pprof(types, samples, seconds=0):
    """`samples` is {"root;...;leaf": values}. A frame is "name:line", or several joined by "+"."""
    strings, functions, locations, fields = {"": 0}, {}, {}, []

    def text(string):
        return strings.setdefault(string, len(strings))

    def line(frame):
        name, _, at = frame.partition(":")
        return 4, message((1, functions.setdefault(name, len(functions) + 1)), (2, int(at or 0)))

    fields += [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    for stack, values in samples.items():
        ids = [locations.setdefault(frame, len(locations) + 1) for frame in stack.split(";")]
        fields.append((2, message((1, b"".join(map(number, ids[::-1]))),
                                  *((2, value) for value in values))))
    fields += [(4, message((1, id), *map(line, frame.split("+")[::-1])))
               for frame, id in locations.items()]
    fields += [(5, message((1, id), (2, text(name)), (4, text("app.go"))))
               for name, id in functions.items()]
    return message(*fields, *((6, string.encode()) for string in strings), (10, seconds * 10**9))
