"""Beyond the copy of a stack, frame pointers lead on where the code keeps them, and only there."""
from harness.case import quick
from harness.sampled import TRUNCATED, SampledCase, describe
from harness.workload import Workload

WITH_POINTERS = Workload("outgrown.c", "-O2", "-fno-omit-frame-pointer")
WITHOUT_POINTERS = Workload("outgrown.c", "-O2", "-fomit-frame-pointer")
WITHOUT_ENTRIES = Workload("outgrown.c", "-O0", "-fno-asynchronous-unwind-tables")


class BeyondTheCopy(SampledCase):
    def assert_leaf_is_only_below(self, program, kind, *callers):
        stacks = self.stacks_of(program, kind)
        self.assert_mostly_through(stacks, *callers, "leaf")
        self.assertEqual({frames[:-1] for frames in stacks if frames[-1:] == ("leaf",)},
                         {callers}, describe(stacks))
        # What it calls may use rbp for other things, as the dynamic linker does, and is cut sooner.
        self.assertLessEqual(
            {frames[:frames.index("leaf")] for frames in stacks if "leaf" in frames},
            {(TRUNCATED, *callers[-depth:]) for depth in range(1, len(callers))}, describe(stacks))

    @quick
    def test_large_frames_are_passed(self):
        self.assert_mostly_through(self.stacks_of(WITH_POINTERS, "large"),
                                   "main", "run_large", "middle", "inner", "leaf")

    def test_so_they_are_without_unwind_entries(self):
        self.assert_mostly_through(self.stacks_of(WITHOUT_ENTRIES, "large"),
                                   "main", "run_large", "middle", "inner", "leaf")

    def test_a_handler_on_another_stack_has_its_callers(self):
        stacks = self.stacks_of(WITH_POINTERS, "other_stack")
        self.assert_mostly_through(stacks, "handler", "leaf")
        self.assert_mostly_through(stacks, "main", "run_other_stack")

    def test_code_without_frame_pointers_is_cut(self):
        self.assert_leaf_is_only_below(WITHOUT_POINTERS, "large", TRUNCATED, "inner")

    def test_no_caller_is_passed_over(self):
        self.assert_leaf_is_only_below(WITH_POINTERS, "gap", TRUNCATED, "without_record", "inner")

    def test_what_only_looks_like_a_frame_is_not_followed(self):
        self.assert_leaf_is_only_below(WITH_POINTERS, "false_above",
                                       TRUNCATED, "with_false_record", "inner")
        self.assert_leaf_is_only_below(WITH_POINTERS, "false_below",
                                       TRUNCATED, "run_false_below", "with_false_record")
