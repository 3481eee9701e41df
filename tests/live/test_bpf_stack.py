"""The BPF programs leave room on their stack, as the verifiers of Linux 5.10 and 6.1 count it."""
import struct
from collections import namedtuple

from harness import places
from harness.case import Case, quick, without_sanitizers

STACK_SIZE, LEAST_ROOM, FRAME_UNIT = 512, 64, 32
SYMBOL_TABLE, RELOCATIONS, FUNCTION = 2, 9, 2
LOAD, STORE, STORE_REGISTER = 1, 2, 3
ADD_CONSTANT, MOVE, CALL, LOAD_ADDRESS = 0x07, 0xbf, 0x85, 0x18
FRAME_POINTER, OWN_FUNCTION = 10, 1

Section = namedtuple("Section", "name type flags address offset size link info align entry_size")
Symbol = namedtuple("Symbol", "name info other section value size")


class BpfObject:
    """A function is known by its section and its offset in that."""

    def __init__(self, path):
        self.bytes = path.read_bytes()
        start, count = struct.unpack_from("<Q12xH", self.bytes, 40)
        self.sections = [Section(*fields) for fields in
                         struct.iter_unpack("<IIQQQQIIQQ", self.bytes[start:start + 64 * count])]
        table, = (each for each in self.sections if each.type == SYMBOL_TABLE)
        symbols = [Symbol(*fields) for fields in self.entries(table, "<IBBHQQ")]
        self.names = self.bytes[self.sections[table.link].offset:]
        self.functions = {(each.section, each.value): each for each in symbols
                          if each.info & 0xf == FUNCTION}
        self.targets = {(each.info, offset): symbols[symbol]
                        for each in self.sections if each.type == RELOCATIONS
                        for offset, _, symbol in self.entries(each, "<QII")}

    def entries(self, section, layout):
        return struct.iter_unpack(layout, self.bytes[section.offset:section.offset + section.size])

    def name(self, function):
        return self.names[function.name:self.names.index(0, function.name)].decode()

    def frame_and_callees(self, function):
        """A function whose address is taken is a callback, which counts as called."""
        start = self.sections[function.section].offset + function.value
        code = struct.iter_unpack("<BBhi", self.bytes[start:start + function.size])
        frame, callees, pointers = 0, set(), set()
        for index, (operation, registers, offset, constant) in enumerate(code):
            source, destination = divmod(registers, 16)
            place = function.value + 8 * index
            target = self.targets.get((function.section, place))
            section, base = (target.section, target.value) if target else (function.section, place)
            if operation & 7 in (LOAD, STORE, STORE_REGISTER):
                frame = max(frame, -offset if FRAME_POINTER in (source, destination) else 0)
            elif operation == MOVE and source == FRAME_POINTER:
                pointers.add(destination)
            elif operation == ADD_CONSTANT and destination in pointers:
                pointers.remove(destination)
                frame = max(frame, -constant)
            elif operation == CALL and source == OWN_FUNCTION:
                callees.add(self.functions[section, base + 8 * (constant + 1)])
            elif operation == LOAD_ADDRESS and target:
                callees.add(self.functions.get((section, base + constant)))
        return -(-max(frame, 1) // FRAME_UNIT) * FRAME_UNIT, callees - {None}

    def deepest_chain(self, function):
        """Its bytes, and its frames in words."""
        frame, callees = self.frame_and_callees(function)
        below, words = max(map(self.deepest_chain, callees), default=(0, ""))
        return frame + below, f"{self.name(function)} ({frame}) {words}"


@without_sanitizers
class BpfStack(Case):
    @quick
    def test_every_program_leaves_room(self):
        for build in places.build(), *places.build().glob("clang-*"):
            for name in "functop", "sleeping", "legacy":
                with self.subTest(build=build.name, name=name):
                    self.assert_room_in(BpfObject(build / f"bpf/{name}.bpf.o"))

    def assert_room_in(self, built):
        chains = {built.name(each): built.deepest_chain(each) for each in built.functions.values()}
        # These show that both calls and callbacks are followed.
        self.assertRegex(chains["walk_frame"][1], r"^walk_frame \(\d+\) \w")
        self.assertRegex(chains["identify"][1], r" note_mapping | search_tree ")
        for size, words in chains.values():
            self.assertLessEqual(size, STACK_SIZE - LEAST_ROOM, words)
