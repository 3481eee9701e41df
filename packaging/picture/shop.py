"""What the README's picture is of: a small shop whose orders now and then wait for its backup."""
import fcntl
import json
import os
import sqlite3
import sys
import threading
import time
import zlib

Item = tuple[int, str, float]


def find_items(database: sqlite3.Connection, least: int) -> list[Item]:
    return database.execute("select * from items where price > ? order by name limit 150",
                            (least,)).fetchall()


def price_tag(item: Item) -> dict[str, str]:
    return {"name": item[1].title(), "price": f"{item[2]:.2f}"}


def render(items: list[Item]) -> bytes:
    return json.dumps([price_tag(item) for item in items]).encode()


def compress(page: bytes) -> bytes:
    return zlib.compress(page * 4)


def new_token() -> bytes:
    return os.urandom(1 << 16)


def save_order(orders: int, order: bytes) -> None:
    fcntl.flock(orders, fcntl.LOCK_EX)
    os.pwrite(orders, order, 0)
    fcntl.flock(orders, fcntl.LOCK_UN)


def handle(database: sqlite3.Connection, orders: int, number: int) -> None:
    save_order(orders, compress(render(find_items(database, number % 50))) + new_token())


def serve(path: str) -> None:
    database, orders = sqlite3.connect(":memory:"), os.open(path, os.O_RDWR)
    database.execute("create table items (id, name, price)")
    database.executemany("insert into items values (?, ?, ?)",
                         [(i, f"item {i * 7919 % 1000}", i % 100) for i in range(600)])
    for number in range(sys.maxsize):
        handle(database, orders, number)


def backup(path: str) -> None:
    with open(path, "rb") as orders:
        for number in range(sys.maxsize):
            time.sleep(3.5)
            fcntl.flock(orders, fcntl.LOCK_EX)
            time.sleep(0.12 + 0.05 * (number % 3))
            fcntl.flock(orders, fcntl.LOCK_UN)


if __name__ == "__main__":
    os.close(os.open(sys.argv[1], os.O_CREAT))
    threading.Thread(target=backup, args=(sys.argv[1],), daemon=True).start()
    serve(sys.argv[1])
