"""scripted.py CASE...: Python code whose stacks and shares are known. It runs on 3.8 and later."""
import _thread
import ctypes
import os
import sys
import threading
import time
import zlib

SLICE = 0.06  # of CPU time, for each kind of stack


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def timed(function, seconds, spent):
    began = time.thread_time()
    function(seconds)
    spent[function.__name__] = spent.get(function.__name__, 0) + time.thread_time() - began


def heavy(seconds):
    burn(seconds * 0.75)  # three quarters
    burn(seconds * 0.25)  # one quarter


def medium(seconds):
    burn(seconds)


def light(seconds):
    burn(seconds)


def split(count="4"):
    """Prints the share that each of the three has really had."""
    spent = {}
    for _ in range(int(count)):
        timed(heavy, 0.09, spent)
        timed(medium, 0.045, spent)
        timed(light, 0.015, spent)
    print("shares", *(round(each / sum(spent.values()), 4) for each in spent.values()), flush=True)


class Cache:
    def __init__(self):
        burn(SLICE / 20)

    def lookup(self):
        burn(SLICE)


def key_of(value):
    burn(SLICE)
    return value


def through_c():
    sorted([1], key=key_of)


def squeeze():
    noise, end = os.urandom(1 << 18), time.thread_time() + SLICE
    while time.thread_time() < end:
        zlib.compress(noise)


def numbers():
    for number in range(4):
        burn(SLICE / 4)
        yield number


def passed_on():
    yield from numbers()


def consume():
    for _ in passed_on():
        pass


class Pause:
    def __await__(self):
        yield


async def inner_task():
    await Pause()
    burn(SLICE)


async def outer_task():
    await inner_task()


def drive():
    task = outer_task()
    try:
        while True:
            task.send(None)
    except StopIteration:
        pass


def catcher():
    try:
        yield
    except KeyError:
        burn(SLICE)
    yield


def delegator():
    yield from catcher()


def thrower():
    generator = delegator()
    next(generator)
    generator.throw(KeyError)


def descend(levels):
    return descend(levels - 1) if levels > 1 else burn(SLICE)


def größe_计算():
    burn(SLICE)


def kinds():
    sys.setrecursionlimit(5000)
    squeezer = threading.Thread(target=squeeze)
    squeezer.start()
    for _ in range(20):
        cache = Cache()
    cache.lookup()
    squeezer.join()
    through_c()
    consume()
    drive()
    thrower()
    descend(1000)
    größe_计算()


def too_deep():
    sys.setrecursionlimit(5000)
    descend(3000)


def make_function(name, file, body):
    made = {}
    exec(compile(f"def {name}(): {body}", file, "exec"), globals(), made)
    return made.pop(name)


def spin():
    for _ in range(3000):
        pass


WITNESSES = [make_function(f"witness_{digit}", "<witness>", "spin()") for digit in range(10)]


def churn(seconds="0.4"):
    """Each function calls the witness of its last digit, and is freed before the next is made."""
    end, addresses, number = time.thread_time() + float(seconds), set(), 0
    while time.thread_time() < end:
        number += 1
        function = make_function(f"made_{number:07}", f"<made {number % 10}>",
                                 f"WITNESSES[{number % 10}]()")
        addresses.add(id(function.__code__))
        function()
        del function
    print("made", number, len(addresses), flush=True)


def flood():
    """Three megabytes of names, each in a stack that writes."""
    sink = os.open(os.devnull, os.O_WRONLY)
    for number in range(3000):
        make_function(f"made_{number:0>980}", "<made>", f"os.write({sink}, b'')")()


def damaged(caller):
    """While it burns, its frame says that its caller is nowhere, or is itself. From 3.11."""
    def frame_at(depth):
        return ctypes.c_size_t.from_address(id(sys._getframe(depth + 1)) + 24).value

    own, outer = frame_at(0), frame_at(1)
    words = (ctypes.c_size_t * 8).from_address(own)
    link = list(words).index(outer)
    words[link] = own if caller == "itself" else 8
    burn(SLICE)
    words[link] = outer


def unreadable():
    """The page with a function's name cannot be read while it runs."""
    function = make_function("x", "<made>", "burn(SLICE)")
    function.__code__ = function.__code__.replace(co_filename="x" * (1 << 20))
    page = ctypes.c_size_t(id(function.__code__.co_filename) & -4096)
    protect = ctypes.CDLL(None).mprotect
    protect(page, 4096, 0)
    function()
    protect(page, 4096, 3)
    function()


def hostile():
    function = make_function("x", "/no/such\033[31m;\udcff.py", "burn(SLICE)")
    function.__code__ = function.__code__.replace(co_qualname="a;b\n\033[2J\0\U0001f40d")
    function()


def note(sink):
    os.write(sink, b"note")  # in note


def writes():
    sink = os.open(os.devnull, os.O_WRONLY)
    for _ in range(30):
        note(sink)  # thirty
    for _ in range(12):
        note(sink)  # twelve


def guests():
    """In each of a row of subinterpreters, a function writes as often as its name says."""
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13)
                              else "_xxsubinterpreters")
    for count in range(1, 7):
        guest = interpreters.create()
        interpreters.run_string(guest, f"import posix\ndef guest_{count}():\n"
                                f" for _ in range({count}): posix.write(1, b'')\nguest_{count}()")
        interpreters.destroy(guest)


def hoard():
    return [bytearray(1 << 20) for _ in range(5)] and bytearray(7 << 20)


def rival():
    burn(0.2)


def rivals():
    threads = [threading.Thread(target=rival) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def idler():
    threading.Event().wait()


def idlers(count="1"):
    for _ in range(int(count)):
        threading.Thread(target=idler, daemon=True).start()


def crowd(count):
    """Each starts before the next, or thousands would fight for the GIL for minutes."""
    lock, started = threading.Lock(), threading.Lock()

    def park():
        started.release()
        lock.acquire()

    lock.acquire()
    started.acquire()
    for _ in range(int(count)):
        _thread.start_new_thread(park, ())
        started.acquire()


def gate():
    print("ready", flush=True)
    sys.stdin.readline()


def rounds():
    """The same work for each line of input."""
    for _ in sys.stdin:
        for _ in range(600):
            spin()
        print(flush=True)


def worker():
    burn(SLICE / 2)


def workers():
    for _ in range(6):
        if not os.fork():
            worker()
            os._exit(0)
        os.wait()


def main():
    for case in sys.argv[1:]:
        name, *arguments = case.split("=")
        globals()[name](*arguments)


if __name__ == "__main__":
    main()
