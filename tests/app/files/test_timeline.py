"""The order of a table's rows in time, and the gaps in its clock."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import output, refusal, run
from tests.support.oracle import Oracle

SEAWEED = ["dry", "dry", "dryish", "soggy", "damp", "soggy"]


def table(times, values=None):
    rows = zip(times, values or ["dry"] * len(times), strict=True)
    return "\n".join(["time,seaweed", *(f'"{time}",{value}' for time, value in rows)]).encode()


def decode(text, *options):
    return run("decode", "weather.json", "-", *options, stdin=text)


def oracle(observations):
    model = json.loads(Path("weather.json").read_text())
    return Oracle({"model": model, "observations": observations})


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-02 00:00:00,123", "2024-01-02 00:00:00,5"),
        ("2024-11-03 01:30:00 EDT", "2024-11-03 01:10:00 EST"),
        ("2024-01-01 10:00:00 +0200", "2024-01-01 09:00:00 +0000"),
        ("20231231T230000", "20240102T000000Z"),
        ("1/3/2024, 11:00:00 AM", "1/3/2024, 1:00:00\u202fPM"),
        ("Jan 3, 2024, 11:00 AM", "Jan 3, 2024, 1:00 PM"),
        ("2023Q4", "2024Q2"),
        ("Q4 2023", "Q1 2024"),
        ("2023M12", "2024M01"),
    ],
)
def test_more_forms_of_time_must_run_forwards(times):
    assert decode(table(times)).status == 0
    assert "runs backwards; give --reverse" in decode(table(times[::-1])).err


def test_a_time_that_cannot_be_read_is_refused_and_both_cures_work():
    text = table(["day 2 of 2024", "day 3 of 2024"])
    assert "line 2: 'day 2 of 2024' in column 'time' cannot be read as a time" in decode(text).err
    assert decode(text, "--time", "").status == 0
    assert decode(text, "--date-format", "day %j of %Y").status == 0
    assert decode(table(["23:59", "0:01"])).status == 0


DAYS = [f"{year}-01-0{day}" for year in (2000, 2020) for day in (1, 2, 3)]


def test_a_long_gap_starts_a_sequence_and_the_answer_keeps_its_shape():
    parts = "--include=marginals,segments,step_scores,log_likelihood"
    _, out, err = decode(table(DAYS, SEAWEED), "--to=json", parts, "--n-best=4")
    assert "line 5: column 'time' skips 7,303 ticks, so a new sequence starts" in err
    answer, (first, second) = json.loads(out), map(oracle, (SEAWEED[:3], SEAWEED[3:]))
    np.testing.assert_allclose(answer["marginals"], [*first.marginals, *second.marginals])
    assert answer["step_scores"][-1] == pytest.approx(first.best.score + second.best.score)
    assert answer["log_likelihood"] == pytest.approx(first.log_likelihood + second.log_likelihood)
    assert [(x["start"], x["end"]) for x in answer["segments"]][-1][1] == 6
    sums = sorted(a.score + b.score for a in first.ranked for b in second.ranked)
    assert [x["score"] for x in answer["alternatives"]] == pytest.approx(sums[:-5:-1])


def test_options_and_errors_count_the_rows_of_the_file():
    out = decode(table(DAYS), "--allow=-1=rainy", "--allow=3=cloudy").out
    states = [line.split(",")[2] for line in out.splitlines()[1:]]
    assert (states[2], states[3], states[5]) == ("sunny", "cloudy", "rainy")
    for gaps in ("split", "fill"):
        assert "line 6: " in decode(table(DAYS, ["dry"] * 4 + ["x", "dry"]), "--gaps", gaps).err


def test_gaps_may_be_joined_or_filled():
    def marginals(times, gaps):
        text = table(times, SEAWEED[2:])
        _, out, _ = decode(text, "--to=json", "--include=marginals,segments", "--gaps", gaps)
        return json.loads(out)["marginals"]

    np.testing.assert_allclose(marginals([1, 2, 3, 99], "join"), oracle(SEAWEED[2:]).marginals)
    filled = oracle([*SEAWEED[2:5], None, None, SEAWEED[5]]).marginals[[0, 1, 2, 5]]
    np.testing.assert_allclose(
        marginals(["2023-12", "2024-01", "2024-02", "2024-05"], "fill"), filled
    )
    text = table([1, 2, 3, 10**12])
    assert "past the limit" in refusal("decode", "weather.json", "-", "--gaps=fill", stdin=text)


def opening_hours(days):
    start = datetime(2024, 1, 1, 9)
    return [start + timedelta(day, minutes=30 * i) for day in days if day % 7 < 5 for i in range(9)]


@pytest.mark.parametrize(
    ("times", "breaks"),
    [
        (opening_hours(range(12)), False),
        (opening_hours([*range(12), *range(700, 712)]), True),
        ([1, 2, 3, 4, 14, 15], False),
        ([1, 2, 3, 4, 15, 16], True),
        ([20231229, 20231230, 20231231, 20240101, 20240102], False),
        ([202310, 202311, 202312, 202401, 202402], False),
        ([0, 1, 8, 11, 300, 340, 357], False),
        ([1, 2, 3, *["NA"] * 20, 24, 25], False),
        ([1, 2, 3, "NA", 240, 241], True),
    ],
)
def test_only_a_gap_far_past_all_that_recur_is_a_break(times, breaks):
    status, _, err = decode(table(times))
    assert (status, "a new sequence starts" in err) == (0, breaks)


def test_nothing_is_learned_across_a_gap():
    rows = [f"{day},{x},{k}" for day, x, k in zip(DAYS, "132978", "aaabbb", strict=True)]
    options = "--labels=k", "--emission=poisson", "--pseudocount=0"
    model = json.loads(output("fit", "-", *options, stdin="\n".join(["date,x,k", *rows]).encode()))
    assert (model["initial"], model["transitions"]) == ([0.5, 0.5], [[1, 0], [0, 1]])


def test_a_short_stretch_and_a_long_one_in_pieces_make_one_answer(monkeypatch):
    text = table([1, 2, *range(100, 130)], ["soggy", "dry", "damp", "dryish"] * 8)
    whole = decode(text, "--include=confidence")
    monkeypatch.setattr("app.files.decoding.LONG", 10)
    assert decode(text, "--include=confidence") == whole
    assert whole.status == 0


@pytest.mark.parametrize(
    ("day", "clocks"),
    [
        ("2024-10-27", "01:30 02:00 02:30 02:00 02:30 03:00"),
        ("2024-11-03", "01:00 01:20 01:40 01:00 01:20 01:40"),
        ("2024-04-06", "23:10 23:50 23:05 23:30"),
    ],
)
def test_the_hour_that_repeats_as_summer_time_ends_is_read_in_its_order(day, clocks):
    times = [f"{day} {clock}" for clock in clocks.split()]
    seaweed = SEAWEED[: len(times)]
    answer = decode(table(times, seaweed), "--to=json")
    assert "repeats an hour" in answer.err
    assert answer.out == decode(table(times, seaweed), "--to=json", "--time=").out
    assert "give --reverse" in decode(table(times[::-1])).err
    assert decode(table(times[::-1], seaweed[::-1]), "--to=json", "--reverse").out == answer.out


@pytest.mark.parametrize(
    "times",
    [
        ["2024-10-27 14:00", "2024-10-27 14:30", "2024-10-27 14:10", "2024-10-27 15:00"],
        ["2024-10-27 02:00Z", "2024-10-27 02:30Z", "2024-10-27 02:10Z", "2024-10-27 03:00Z"],
        [f"2024-10-27 02:{minute}0" for minute in (1, 0, 3, 2, 5, 4, 5)],
    ],
)
def test_other_steps_back_are_disorder(times):
    assert "runs backwards; sort the rows" in decode(table(times)).err


@pytest.mark.parametrize(
    "times", [["12/30/69", "12/31/69", "01/01/70", "01/02/70"], ["Jan-60", "Jan-80", "Jan-00"]]
)
def test_years_of_two_digits_run_on_through_1970(times):
    answer = decode(table(times))
    assert (answer.status, answer.err) == (0, "")
    assert "give --reverse" in decode(table(times[::-1])).err
