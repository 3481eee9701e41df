"""The BPF maps of a functop that a test has started, for limits that take too long to reach."""
import array
import ctypes
import errno
import functools
import os
import re
import struct
from pathlib import Path

from harness.waiting import wait_until

# No task, stack or file has a key from here on.
FIRST_UNUSED_KEY = 1 << 62
MAP_INFO = struct.Struct("=8x3I4x16s")
NO_FLAGS, ONLY_IF_NEW = ctypes.c_uint64(0), ctypes.c_uint64(1)


@functools.cache
def _libbpf():
    return ctypes.CDLL("libbpf.so.1")


class KernelMap:
    def __init__(self, case, pid, name):
        for path in Path(f"/proc/{pid}/fdinfo").iterdir():
            if self._open(path, name):
                case.addCleanup(os.close, self.fd)
                return
        case.fail(f"functop has no map named {name}")

    def _open(self, path, name):
        try:
            found = re.search(r"map_id:\s(\d+)", path.read_text())
        except FileNotFoundError:
            return False
        self.fd = _libbpf().bpf_map_get_fd_by_id(int(found[1])) if found else -1
        if self.fd < 0:
            return False
        info = ctypes.create_string_buffer(MAP_INFO.size)
        _libbpf().bpf_obj_get_info_by_fd(self.fd, info, ctypes.byref(ctypes.c_uint32(len(info))))
        self.key_size, self.value_size, self.size, own_name = MAP_INFO.unpack(info)
        # The kernel keeps 15 characters.
        if own_name.rstrip(b"\0").decode() == name[:15]:
            return True
        os.close(self.fd)
        return False

    def _unused_keys(self):
        words = self.key_size // 8
        return array.array("Q", range(FIRST_UNUSED_KEY,
                                      FIRST_UNUSED_KEY + words * self.size)).tobytes()

    def fill(self):
        """Takes all the room in a hash map. Returns how many entries that took."""
        count = ctypes.c_uint32(self.size)
        failure = _libbpf().bpf_map_update_batch(self.fd, self._unused_keys(),
                                                 bytes(self.size * self.value_size),
                                                 ctypes.byref(count), None)
        assert -failure in (0, errno.E2BIG), os.strerror(-failure)
        self.added = count.value
        return self.added

    def unfill(self):
        assert not _libbpf().bpf_map_delete_batch(self.fd, self._unused_keys(),
                                                  ctypes.byref(ctypes.c_uint32(self.added)), None)

    def is_empty(self):
        key = ctypes.create_string_buffer(self.key_size)
        return _libbpf().bpf_map_get_next_key(self.fd, None, key) == -errno.ENOENT

    def keys(self):
        """Of a hash map whose keys have 64 bits."""
        count, position = ctypes.c_uint32(self.size), ctypes.c_uint64()
        keys, values = (ctypes.create_string_buffer(self.size * size)
                        for size in (self.key_size, self.value_size))
        _libbpf().bpf_map_lookup_batch(self.fd, None, ctypes.byref(position), keys, values,
                                       ctypes.byref(count), None)
        return set(array.array("Q", keys.raw[:8 * count.value]))

    def count(self):
        return len(self.keys())

    def wait_until_it_has_had(self, count):
        seen = set()
        wait_until(lambda: seen.update(self.keys()) or len(seen) > count, f"{count} keys")

    def first_entry(self):
        key, value = map(ctypes.create_string_buffer, (self.key_size, self.value_size))
        assert not _libbpf().bpf_map_get_next_key(self.fd, None, key)
        assert not _libbpf().bpf_map_lookup_elem(self.fd, key, value)
        return key.raw, value.raw

    def add(self, key, value):
        """Returns false if the key is there already."""
        return not _libbpf().bpf_map_update_elem(self.fd, key, value, ONLY_IF_NEW)

    def lock(self, count):
        """Sets the first word of an array's first entries to 1, as a writer that holds them."""
        for index in range(count):
            assert not _libbpf().bpf_map_update_elem(
                self.fd, struct.pack("I", index), (1).to_bytes(self.value_size, "little"), NO_FLAGS)
