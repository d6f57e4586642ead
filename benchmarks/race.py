"""One job, done by statepath and by its peers in turns, with the answers compared."""

import argparse
import importlib
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

ROUNDS = 7
TURN_SECONDS = 0.03  # a short call is repeated until its turn lasts this long
SLOW = 3.0  # a peer this many times behind the fastest sits out the later rounds


def close(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-9, atol=1e-8))


@dataclass(frozen=True)
class Race:
    """Each contestant is a whole public call. `agree` is given our answer and a peer's."""

    job: str
    size: str
    units: int  # how many of `unit` one call handles
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    agree: Callable[[Any, Any], bool] = close
    target: float | None = None  # the ratio over the fastest peer that we aim for
    unit: str = "step"


@dataclass(frozen=True)
class Outcome:
    job: str
    size: str
    unit: str
    nanoseconds: dict[str, float]  # per unit: the median of each contestant's turns
    peer: str | None  # the fastest
    ratio: float | None  # the median, over the rounds, of its time over ours
    target: float | None


def run(race: Race) -> Outcome:
    calls = {"statepath": race.ours, **race.peers}
    answers = {name: call() for name, call in calls.items()}  # this warms them up, too
    for name in race.peers:
        if not race.agree(answers["statepath"], answers[name]):
            raise SystemExit(f"{race.job}, {race.size}: statepath and {name} disagree.")
    del answers

    first = {name: _turn(call, 1) for name, call in calls.items()}
    repeats = {name: max(int(TURN_SECONDS / seconds), 1) for name, seconds in first.items()}
    turns = {name: [_turn(call, repeats[name])] for name, call in calls.items()}
    fastest = min((turns[name][0] for name in race.peers), default=0.0)
    running = ["statepath", *(name for name in race.peers if turns[name][0] < SLOW * fastest)]
    for _ in range(ROUNDS - 1):
        for name in running:
            turns[name].append(_turn(calls[name], repeats[name]))

    times = {name: statistics.median(turn) / race.units * 1e9 for name, turn in turns.items()}
    peer, ratio = min(running[1:], key=times.__getitem__, default=None), None
    if peer:
        ratio = statistics.median(np.divide(turns[peer], turns["statepath"]).tolist())
    return Outcome(race.job, race.size, race.unit, times, peer, ratio, race.target)


def _turn(call: Callable[[], Any], repeats: int) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - began) / repeats


def run_suite(suite: str, arguments: argparse.Namespace) -> None:
    races = importlib.import_module(f"benchmarks.suites.{suite}").races
    outcomes = []
    for one in races(np.random.default_rng(arguments.seed)):
        if arguments.only in f"{one.job}, {one.size}":
            outcomes.append(outcome := run(one))
            times = ", ".join(f"{who} {ns:,.1f}" for who, ns in outcome.nanoseconds.items())
            ratio = f"{outcome.ratio:.1f}× " if outcome.ratio else ""
            target = f"(target {one.target:.2g}×) " if one.target else ""
            print(f"{one.job}, {one.size}: {ratio}{target}[ns per {one.unit}: {times}]", flush=True)
    if arguments.save:
        arguments.save.mkdir(parents=True, exist_ok=True)
        rows = [asdict(outcome) for outcome in outcomes]
        (arguments.save / f"{suite}.json").write_text(json.dumps(rows, indent=1))
