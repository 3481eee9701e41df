"""Files that are easily taken for others."""
from guest.probing import PROBED, ProbeCase, total
from harness.sampled import SampledCase, count_through, describe
from harness.workload import Workload

FIXED_ID = [Workload("namesake.c", "-O2", f"-DNAME={name}", "-Wl,--build-id=0x0123456789abcdef",
                     name=name) for name in ("alpha", "omega")]


class Builds(SampledCase):
    def test_programs_with_one_name_size_and_build_id(self):
        self.assertEqual(len({build.path.stat().st_size for build in FIXED_ID}), 1)
        script = "; ".join(f"mkdir {build.name}; cp {build} {build.name}/app; {build.name}/app 100"
                           for build in FIXED_ID)
        folded = self.folded(self.record("--", "sh", "-c", script))
        for name in ("alpha", "omega"):
            stacks = {frames: count for frames, count in folded.items() if frames[0] == name}
            self.assertGreater(count_through(stacks, "main", name), 0.8 * sum(stacks.values()),
                               describe(folded))


class Paths(ProbeCase):
    def test_probe_in_a_file_with_colons_and_brackets_in_its_path(self):
        (self.folder / "build (10:30) a:b").mkdir()
        program = self.copy(PROBED, "build (10:30) a:b/app:v2")
        recording = self.record("-F", 0, "--budget", 0, "--probe", f"{program}:z",
                                "--probe", "app:v2:y", "--", program, "callers")
        report = self.report(recording, "probes")
        self.assertEqual(total(report.where(spec=f"{program}:z")), 1000)
        self.assertTrue(report.where(spec="app:v2:y"), report.rows)
