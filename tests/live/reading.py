"""The base of tests that read functop's output back with other programs."""
from harness.case import Case


class Reports(Case):
    def output(self, *arguments, suffix=""):
        path = self.new_path(suffix)
        path.write_bytes(self.functop(*arguments, encoding=None, errors=None).stdout)
        return path

    def pprof(self, path, *options):
        self.need_programs("go")
        return self.run_program("go", "tool", "pprof", "-symbolize=none", *options, path,
                                env={"HOME": str(self.folder)}).stdout
