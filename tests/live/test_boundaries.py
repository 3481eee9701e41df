"""A probe goes only where an instruction starts. objdump is the judge, on real libraries."""
import re
import shutil

from harness import places
from harness.case import Case


class Boundaries(Case):
    def compare(self, path):
        listing = self.run_program("objdump", "-d", "--no-show-raw-insn", path).stdout
        theirs = set(re.findall(r"^ +([0-9a-f]+):\t", listing, re.MULTILINE))
        lines = self.run_program(places.build() / "tests/boundaries", path).stdout.splitlines()
        sure = [line.split()[1:] for line in lines if line.startswith("sure")]
        self.assertEqual([starts[0] for starts in sure if not theirs.issuperset(starts)], [])
        self.assertGreater(len(sure), 0.995 * len(lines))

    def setUp(self):
        super().setUp()
        self.need_programs("objdump", "gcc")

    def test_the_c_library_with_its_vector_code(self):
        self.compare(self.run_program("gcc", "-print-file-name=libc.so.6").stdout.strip())

    def test_redis_server(self):
        self.need_programs("redis-server")
        self.compare(shutil.which("redis-server"))
