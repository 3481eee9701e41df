"""The faults of probes on each kernel, and the probes that reach beyond our own processes."""
import stat

from guest.amounts import WAITS
from guest.emulated import GuestCase, borrowing
from guest.probing import PAGED_OUT, PROBED, Faults, ProbeCase, calls_by_caller, total
from harness import places
from harness.case import on_every_kernel, on_kernels, quick


@on_every_kernel
@borrowing(Faults, "each_stack_has_its_direct_caller_once")
class KernelsVerifier(ProbeCase, GuestCase):
    pass


@on_kernels("5.10", "6.1", "6.12")
@borrowing(Faults,
           "hand_written_functions_are_counted_once_a_call", "timing_survives_a_seccomp_allow_list",
           "children_are_counted_from_their_first_instruction",
           "a_process_whose_main_thread_has_exited_is_counted",
           "counting_goes_on_after_an_exec_by_another_thread_than_the_first",
           "a_stranger_that_runs_the_same_file_is_not_counted")
class KernelsUprobes(ProbeCase, GuestCase):
    """What rests on how a kernel steps over a probe, and on which tasks it gives one to."""


class UserFunctions(ProbeCase, GuestCase):
    @on_kernels("5.10")
    def test_a_value_that_is_paged_out_is_read_or_the_count_is_marked(self):
        process = self.start_gated(self.copy(PAGED_OUT))
        self.reach_gate(process)
        row = self.report(self.record_rest(process, "-F", 0, "--budget", 0, "--probe",
                                           "take_seven sum=seventh"), "probes").one()
        self.assertEqual((row["calls"], row["sum"], row["partial"],
                          row["stack"][0] == "[truncated]",
                          "could not be read" in row.get("note", "")),
                         (100, 0, True, True, True) if places.guest_series() == "5.10"
                         else (100, 700, False, False, False))

    def test_a_wide_probe_misses_no_child_though_a_stranger_has_the_file(self):
        program = self.copy(PROBED)
        self.start(program, "paced")
        rows = self.report(self.record("-F", 0, "--probe", "z wide", "--", program, "children"),
                           "probes").rows
        self.assertEqual(calls_by_caller(rows), {"x": 3300, "y": 7000})

    @quick
    def test_the_whole_system_is_counted(self):
        program = self.copy(PROBED)
        with self.recording("-F", 0, "--budget", 0, "--probe", f"{program}:z") as recorder:
            self.run_program(program, "callers")
            self.run_program(program, "threads")
        self.assertEqual(calls_by_caller(self.report(recorder.path, "probes").rows),
                         {"x": 1500, "y": 3500})


class KernelFunctions(ProbeCase, GuestCase):
    @on_every_kernel
    @quick
    def test_calls_are_counted_summed_and_timed_with_both_stacks(self):
        report = self.probe(["security_inode_mkdir time sum=mode",
                             "kernel:vfs_rmdir if arg0 == 1"], PROBED, "folders", 50)
        row = report.one()
        mode = 0o750 | (stat.S_IFDIR if places.guest_series() == "7" else 0)
        self.assertEqual((row["calls"], row["sum"], row["unfinished"]), (50, 50 * mode, 0))
        self.assertEqual(row["stack"][0], "_start")
        self.assertEqual(row["stack"][-2:], ["vfs_mkdir", "security_inode_mkdir"])
        self.assertIn("folders", row["stack"])
        self.assertEqual(row["results"], [{"from": 0, "to": 0, "calls": 50}])
        self.assertGreater(row["max_ns"], 0)

    def test_strings_are_kept_as_text(self):
        rows = self.probe(["do_sys_openat2 if dfd == -100"], PROBED, "callers").rows
        texts = {argument.get("text") for row in rows for call in row.get("latest", [])
                 for argument in call["arguments"] if argument["name"] == "filename"}
        self.assertTrue(any(text and text.endswith("libc.so.6") for text in texts), texts)

    @on_kernels("6.1", "6.12")
    def test_a_glob_counts_each_function(self):
        report = self.probe(["kernel:shmem_??dir"], PROBED, "folders", 20)
        self.assertEqual([total(report.where(probe=f"shmem_{verb}dir")) for verb in ("mk", "rm")],
                         [20, 20])

    @on_kernels("5.10", "7")
    def test_the_callers_of_a_timed_function_are_right_or_said_to_be_hidden(self):
        """The glob is wide enough to get return probes, and no trampolines."""
        report = self.probe(["kernel:vfs_[lmr][ikm]* time", "kernel:shmem_mkdir"],
                            PROBED, "folders", 20)
        *_, caller, timed, callee = report.one(probe="shmem_mkdir", calls=20)["stack"]
        self.assertEqual((timed, callee), ("vfs_mkdir", "shmem_mkdir"))
        self.assertRegex(caller, r"\[hidden callers\]" if places.guest_series() == "5.10"
                         else "mkdirat")

    def test_a_probe_inside_the_locks_of_bpf_does_not_stop_the_machine(self):
        unlock = "_raw_spin_unlock_irqrestore"
        with self.recording("-F", 0, "--budget", 0, "--off-cpu", "--probe", f"kernel:{unlock}",
                            "-p", (process := self.start_gated(WAITS, "sleeps")).pid) as recorder:
            self.reach_gate(process)
            self.finish(process)
        rows = self.report(recorder.path, "probes").rows
        self.assertGreater(total(rows), 0)
        self.assertEqual({row["partial"] for row in rows}, {True})
        self.assertIn("has skipped some hits", rows[0]["note"])

    def test_a_name_that_several_functions_have_is_left_out_of_a_glob(self):
        report = self.probe(["kernel:[tv][yf][ps][e_][_m][sk][hd][oi]?"], PROBED, "folders", 20)
        row = report.one(probe="vfs_mkdir")
        self.assertEqual(row["calls"], 20)
        self.assertIn("several functions named type_show", row["note"])

    def test_a_function_that_takes_no_probe_is_refused_by_name(self):
        result = self.functop("-b", "--probe", "kernel:do_int3", "--", "true", status=1)
        self.assertRegex(result.stderr, r"\Afunctop: .*allows no probe on do_int3.*\n\Z")
