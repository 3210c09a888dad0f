"""A step of about 30 ms with four planted costs, under the profiler. It prints its figures as JSON."""

import json
import random
import sys
import time
import zlib

from loopd.worker.model.profiler import Profiler

DEPTH = 30  # frames, as in a network of nested modules
STEPS, BLOCKS, BLOCK = 500, 30, 7
NUMBERS = random.Random(0).sample(range(10**6), 5000)
BYTES = bytes(random.Random(0).choices(range(64), k=20000))


def python_loop(times):
    total = 0
    for number in range(times * 5000):
        total += number


def native_holding_the_lock(times):
    sorted(NUMBERS * times)


def native_freeing_the_lock(times):
    zlib.compress(BYTES * times)


def sleep(times):
    time.sleep(times / 1000)


MILLISECONDS = {python_loop: 9, native_holding_the_lock: 12, native_freeing_the_lock: 6, sleep: 3}


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def size_for(part, milliseconds):
    size = 1
    while min(timed(part, size) for _ in range(3)) < milliseconds / 1000:
        size += 1 + size // 10
    return size


def step(sizes, spent, depth=DEPTH):
    if depth:
        step(sizes, spent, depth - 1)
        return
    for part, size in sizes.items():
        spent[part.__name__] = spent.get(part.__name__, 0) + timed(part, size)


def profiled_step(profiler, sizes, spent):
    profiler.begin_step(sys._getframe())
    step(sizes, spent)
    profiler.end_step()
    return profiler.report()


def block(work, *arguments):
    """A step's mean seconds, on the clock and on the processor."""
    work(*arguments)  # A profiler's first step starts its thread.
    began = time.process_time()
    wall = sum(timed(work, *arguments) for _ in range(BLOCK))
    return wall / BLOCK, (time.process_time() - began) / BLOCK


def main():
    sizes = {part: size_for(part, milliseconds) for part, milliseconds in MILLISECONDS.items()}
    blocks = []
    for _ in range(BLOCKS):
        without, profiler = block(step, sizes, {}), Profiler(__file__)
        blocks.append((block(profiled_step, profiler, sizes, {}), without))
        profiler.stop()
    profiler, spent = Profiler(__file__), {}
    for _ in range(STEPS):
        profiled_step(profiler, sizes, spent)
    profiler.stop()
    print(json.dumps({"blocks": blocks, "spent": spent, **profiler.report()}))


if __name__ == "__main__":
    main()
