"""perf.data and pprof files made by hand, so that their true content is known exactly."""
import struct

from live.made import number

IP, TID, TIME, CHAIN, ID, PERIOD, REGISTERS, STACK = 1, 2, 4, 0x20, 0x40, 0x100, 0x1000, 0x2000
KERNEL, USER = 1, 2
KERNEL_CONTEXT, USER_CONTEXT = 2**64 - 128, 2**64 - 512
MMAP, LOST, COMM, SAMPLE, SWITCH, ATTR, ROUND, FEATURE = 1, 2, 3, 9, 14, 64, 68, 80
BUILD_IDS, HOST, ARCH, EVENT_NAMES = 2, 3, 6, 12
PID = 70


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def padded(text):
    return text.encode().ljust(len(text.encode()) // 8 * 8 + 8, b"\0")


def sized(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class PerfData:
    """Of one process. With `registers`, a mask, its samples have copied stacks."""

    def __init__(self, machine="x86_64", events=("cpu-clock",), registers=0):
        self.machine, self.events, self.registers = machine, events, registers
        self.records, self.build_ids, self.time = [], b"", 10**9
        self.side(COMM, struct.pack("<II", PID, PID) + padded("app"))

    def side(self, kind, body, misc=USER):
        self.records.append(record(kind, body + struct.pack("<IIQQ", PID, PID, self.time, 1), misc))

    def map(self, path, start, size, offset=0, build_id=None):
        self.side(MMAP, struct.pack("<IIQQQ", PID, PID, start, size, offset) + padded(path))
        if build_id:
            self.build_ids += record(0, struct.pack("<i24s", -1, bytes.fromhex(build_id))
                                     + padded(path), USER)

    def sample(self, chain, period=10**6, event=0, registers=(), stack=b"", time=None):
        """`chain` has user addresses, from the leaf up."""
        self.time += 10**6
        recorded = [] if self.registers else [USER_CONTEXT, *chain]
        body = (words(chain[0]) + struct.pack("<II", PID, PID)
                + words(time or self.time, event + 1, period, len(recorded), *recorded))
        if self.registers:
            body += words(2, *registers, len(stack)) + stack + words(len(stack))
        self.records.append(record(SAMPLE, body, USER))

    def _attribute(self):
        fields = IP | TID | TIME | CHAIN | ID | PERIOD | (REGISTERS | STACK) * bool(self.registers)
        return (struct.pack("<IIQQQQQ", 1, 96, 0, 10**6, fields, 0, 1 << 18).ljust(80, b"\0")
                + words(self.registers, 8192))

    def _features(self):
        names = b"".join(self._attribute() + struct.pack("<I", 1) + sized(name) + words(id)
                         for id, name in enumerate(self.events, 1))
        return {BUILD_IDS: self.build_ids, HOST: sized("board"), ARCH: sized(self.machine),
                EVENT_NAMES: struct.pack("<II", len(self.events), 96) + names}

    def piped(self):
        return (b"PERFILE2" + words(16)
                + b"".join(record(ATTR, self._attribute() + words(id))
                           for id in range(1, len(self.events) + 1))
                + b"".join(record(FEATURE, words(kind) + body)
                           for kind, body in self._features().items() if body)
                + b"".join(self.records))

    def filed(self):
        count, data, features = len(self.events), b"".join(self.records), self._features()
        attributes = b"".join(self._attribute() + words(104 + 8 * i, 8) for i in range(count))
        start = 104 + 8 * count + len(attributes)
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table, at = table + words(at, len(body)), at + len(body)
        return (b"PERFILE2" + words(104, 112, 104 + 8 * count, len(attributes), start, len(data),
                                    0, 0, sum(1 << kind for kind in features), 0, 0, 0)
                + words(*range(1, count + 1)) + attributes + data + table
                + b"".join(features.values()))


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
