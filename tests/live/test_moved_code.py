"""Programs that move their code out of its file, as they do to get huge pages."""
import os

from guest.probing import TWINS, ProbeCase, total
from harness.case import quick
from harness.sampled import SampledCase, count_through, describe
from harness.waiting import wait_until
from harness.workload import Workload

FLAGS = ("-O2", "-D_GNU_SOURCE")
MOVER = Workload("mover.c", *FLAGS)
# Its headers go with the code, so only what lies above that tells where it was loaded.
PACKED_MOVER = Workload("mover.c", *FLAGS, "-no-pie", "-Wl,-z,noseparate-code")
# Its segments share pages of the file.
LLD_MOVER = Workload("mover.c", *FLAGS, "-fuse-ld=lld")
LIBRARY = TWINS[0]
CANNOT_FIRE = "a probe cannot fire there"


class MoverCase(SampledCase):
    def step(self, process):
        self.open_gate(process)
        self.reach_gate(process)

    def before_move(self, *command, **options):
        process = self.start_gated(*command, **options)
        self.reach_gate(process)
        return process

    def after_move(self, *command):
        process = self.before_move(*command)
        self.step(process)
        return process

    def record_steps(self, process, steps, *options):
        with self.recording("-p", process.pid, *options) as recorder:
            for _ in range(steps):
                self.step(process)
        return recorder


class Names(MoverCase):
    @quick
    def test_program_that_moves_while_it_is_watched(self):
        for how in ("mprotect", "memfd"):
            with self.subTest(how):
                self.assert_whole_through(self.stacks_of(MOVER, how, 150), "main", "work", "hot")

    def test_program_that_has_moved_before(self):
        self.need_programs("ld.lld")
        for program, how in ((MOVER, "memfd"), (PACKED_MOVER, "mremap"), (LLD_MOVER, "mremap")):
            with self.subTest(program.flags):
                recorder = self.record_steps(self.after_move(program, how, 100), 1)
                self.assert_whole_through(self.stacks(recorder.path), "main", "work", "hot")

    def test_library_that_moves_while_it_is_watched(self):
        recorder = self.record_steps(self.before_move(MOVER, "mprotect", 100, LIBRARY), 2)
        self.assert_whole_through(self.stacks(recorder.path), "call_back", "first", "work", "hot")

    def test_new_code_in_the_place_of_an_unloaded_library_gets_none_of_its_names(self):
        recorder = self.record_steps(self.before_move(MOVER, "other", 100, LIBRARY), 2)
        stacks = self.stacks(recorder.path)
        self.assert_mostly_through(stacks, "[unknown]_[j]")
        self.assertEqual(count_through(stacks, "call_back"), 0, describe(stacks))


class Probes(MoverCase, ProbeCase):
    def heading(self, recording, function):
        text = self.functop("report", recording, "--view", "probes").stdout
        return next(line for line in text.splitlines() if f" {function}  (" in line)

    def test_only_the_probe_in_moved_code_says_that_it_cannot_fire(self):
        process = self.after_move(self.copy(MOVER), "mremap", 0, self.copy(LIBRARY))
        recorder = self.record_steps(process, 1, "-F", 0, "--budget", 0,
                                     "--probe", "hot", "--probe", "call_back")
        self.assertIn(f"PID {process.pid} has moved probed code", recorder.errors())
        self.assertNotIn("SIGTRAP", recorder.errors())
        self.assertRegex(self.heading(recorder.path, "call_back"), f" >0 .*{CANNOT_FIRE}")
        self.assertRegex(self.heading(recorder.path, "hot"), r" 100  hot  \(mover\)")

    def test_move_that_no_record_tells_of(self):
        process = self.before_move(self.copy(MOVER), "mremap", 0)
        with self.recording("-p", process.pid, "-F", 0, "--probe", "hot") as recorder:
            self.step(process)
            wait_until(lambda: "SIGTRAP" in recorder.errors(), recorder.errors)
        self.assertIn(CANNOT_FIRE, self.heading(recorder.path, "hot"))

    def test_library_that_is_loaded_from_a_memfd_has_not_moved(self):
        with open(os.memfd_create("library"), "wb", buffering=0) as memory:
            memory.write(LIBRARY.path.read_bytes())
            process = self.before_move(MOVER, "none", 0, f"/proc/self/fd/{memory.fileno()}",
                                       pass_fds=[memory.fileno()])
        recorder = self.record_steps(process, 2, "-F", 0, "--budget", 0, "--probe", "call_back")
        self.assertEqual(total(self.report(recorder.path, "probes").rows), 1)
        self.assertNotIn("moved", recorder.errors())
