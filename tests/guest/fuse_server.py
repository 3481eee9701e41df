"""fuse_server.py FOLDER MOUNT: shows a folder's files at MOUNT, read-only. Stop it to stall it."""
import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH = 1, 2, 3, 14, 15, 17, 18, 25
INIT, INTERRUPT, BATCH_FORGET = 26, 36, 42
HEADER = struct.Struct("IIQQ16x")
ASYNC_READ, KEEP_CACHE = 1, 2

folder, mount = sys.argv[1:]
nodes = [None, folder, *(f"{folder}/{name}" for name in os.listdir(folder))]


def attributes(node):
    status = os.stat(nodes[node])
    return struct.pack("3Q36x2I20x", node, status.st_size, status.st_blocks, status.st_mode, 1)


def answer(operation, node, body):
    """Bytes, or an errno. Names and attributes expire at once, so each use asks for them again."""
    if operation == INIT:
        return struct.pack("4I4xI40x", 7, 31, 1 << 17, ASYNC_READ, 4096)
    if operation == LOOKUP:
        path = os.path.join(nodes[node], os.fsdecode(body.rstrip(b"\0")))
        if path not in nodes:
            return errno.ENOENT
        return struct.pack("Q32x", nodes.index(path)) + attributes(nodes.index(path))
    if operation == GETATTR:
        return bytes(16) + attributes(node)
    if operation == READ:
        offset, size = struct.unpack_from("8xQI", body)
        with open(nodes[node], "rb") as file:
            return os.pread(file.fileno(), size, offset)
    return {OPEN: struct.pack("8xI4x", KEEP_CACHE), STATFS: bytes(80), RELEASE: b"",
            FLUSH: b""}.get(operation, errno.ENOSYS)


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
assert not ctypes.CDLL(None).mount(b"test", mount.encode(), b"fuse", 1, options.encode())
print("ready", flush=True)
while request := os.read(device, 1 << 16):
    _, operation, unique, node = HEADER.unpack_from(request)
    if operation not in (FORGET, INTERRUPT, BATCH_FORGET):
        result = answer(operation, node, request[HEADER.size:])
        error, reply = (-result, b"") if isinstance(result, int) else (0, result)
        os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)
