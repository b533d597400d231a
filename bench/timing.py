"""Medians of contenders that take turns."""

import itertools
import statistics
import time

# After these, the next contender's threads take about 20 ms to have the cores to themselves again.
OWN_THREADS = {"jax.jit", "optax"}
LONG_CALL = 0.25  # seconds; it gets three turns, and no warm-up but after those


def time_in_turns(contenders, on_gpu=False, wait=lambda: None, rounds=7):
    """The median time of one call of each.

    Each turn starts with calls that are not timed: until then, the threads of the contender
    before may still be spinning, and the cache holds that one's data.
    """
    seconds = 0.005 if on_gpu else 0.02  # of a turn
    settling = 0 if on_gpu else 0.04

    def turn(call, repeats):
        start = time.perf_counter()
        for _ in itertools.repeat(None, repeats):
            call()
        wait()
        return (time.perf_counter() - start) / repeats

    def calibrate(call):
        turn(call, 1)
        repeats = 1
        while (taken := turn(call, repeats) * repeats) < seconds / 4:
            repeats *= 4
        return max(1, round(repeats * seconds / taken)), taken / repeats

    plans = {name: calibrate(call) for name, call in contenders.items()}
    samples = {name: [] for name in contenders}
    before = list(contenders)[-1]
    for number, (name, call) in itertools.product(range(rounds), contenders.items()):
        repeats, each = plans[name]
        if each >= LONG_CALL and number >= 3:
            continue
        settled = time.perf_counter() + (settling if before in OWN_THREADS else 0)
        if each < LONG_CALL:
            turn(call, max(1, repeats // 2))
        while time.perf_counter() < settled:
            turn(call, 1)
        samples[name].append(turn(call, repeats))
        before = name
    return {name: statistics.median(times) for name, times in samples.items()}
