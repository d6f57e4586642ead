import csv
import io
import json
from datetime import datetime, timedelta
from random import Random

import pytest

from tests.support.command import output, refusal

INTERVALS = """start,end,sensor
2024-01-31 23:58:10,2024-02-01 00:01:00,door
2024-01-31 23:59:30,2024-01-31 23:59:40,tap
"""
ACTIVITIES = """start,end,activity
2024-01-31 23:58:50,2024-02-01 00:00:30,=cook
2024-01-31 23:59:00,2024-01-31 23:59:59,wash
"""
SLICES = """time,day,activity,raw:door,raw:tap,change:door,change:tap,last:door,last:tap
2024-01-31T23:58:00,2024-01-31,'=cook,1,0,1,0,1,0
2024-01-31T23:59:00,2024-01-31,wash,1,1,0,1,0,1
2024-02-01T00:00:00,2024-02-01,'=cook,1,0,0,0,0,1
2024-02-01T00:01:00,2024-02-01,idle,0,0,1,0,1,0
"""
SWITCHES = [
    "2024-01-31 23:58:10,door,OPEN",
    "2024-01-31 23:58:10,tap,OFF",
    "2024-01-31 23:59:30,tap,ON",
    "2024-01-31 23:59:35,TAP,on",
    "2024-01-31 23:59:40,tap,OFF",
    "2024-02-01 00:01:00,door,CLOSE",
]


def dated(first, second):
    return INTERVALS.replace("2024-01-31", first).replace("2024-02-01", second)


LOGS = {
    "intervals": INTERVALS,
    "switches": "\n".join(["time,sensor,value", *SWITCHES]),
    "switches as floats": "\n".join(["time,sensor,value", *SWITCHES])
    .replace("OPEN", "1.0")
    .replace("CLOSE", "0.0"),
    "newest first": "\n".join(["time,sensor,value", *SWITCHES[::-1]]),
    "date and time apart": "\n".join(["date,time,sensor,value", *SWITCHES]).replace(" ", ","),
    "both dates apart": INTERVALS.replace(" ", ",").replace("start,end", "d1,start,d2,end"),
    "no-break spaces": INTERVALS.replace("tap", "tap\xa0"),
    "columns reversed": "\n".join(",".join(x.split(",")[::-1]) for x in INTERVALS.splitlines()),
    "a further column": INTERVALS.replace("\n", ",x\n"),
    "T and milliseconds": INTERVALS.replace(" ", "T").replace(":40", ":40.500"),
    "no seconds where they are zero": INTERVALS.replace("00:01:00", "00:01"),
    "offsets": INTERVALS.replace("0,", "0Z,").replace("00:01:00Z", "01:01:00+01:00"),
    "day first": dated("31/01/2024", "01/02/2024"),
    "month first": dated("1/31/2024", "2/1/2024"),
    "dots": dated("31.01.2024", "01.02.2024"),
    "month names": dated("31 Jan 2024", "1 Feb 2024"),
}


@pytest.fixture
def activities(tmp_path):
    (path := tmp_path / "activities.csv").write_text(ACTIVITIES)
    return path


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_every_form_of_a_log_gives_the_same_slices(log, activities):
    assert output("events", "-", activities, "--no-trim", stdin=log.encode()) == SLICES


def test_the_time_after_the_last_activity_is_dropped(activities):
    slices = output("events", "-", activities, stdin=INTERVALS.encode())
    assert slices.splitlines() == SLICES.splitlines()[:-1]


def test_features_follow_their_definitions_second_by_second():
    random, zero = Random(0), datetime(2024, 1, 1)
    moments = random.sample(range(1, 3000), 80)
    events = [(*sorted(moments[i : i + 2]), random.choice("abc")) for i in range(0, 80, 2)]
    events = [(start, start + (end - start) // 20 + 0.5, name) for start, end, name in events]
    log = "".join(f"{zero + timedelta(0, a)},{zero + timedelta(0, b)},{x}\n" for a, b, x in events)
    text = output("events", "-", "--seconds", 10, "--header", "a,b,c", stdin=log.encode())
    rows = list(csv.DictReader(io.StringIO(text)))
    changes = sorted((moment, name) for *ends, name in events for moment in ends)
    assert len(rows) == changes[-1][0] // 10 - changes[0][0] // 10 + 1
    for row in rows:
        low = (datetime.fromisoformat(row["time"]) - zero).total_seconds()
        for sensor in "abc":
            assert [row[f"{feature}:{sensor}"] == "1" for feature in ("raw", "change", "last")] == [
                any(a < low + 10 and b > low for a, b, name in events if name == sensor),
                any(low <= moment < low + 10 for moment, name in changes if name == sensor),
                [name for moment, name in changes if moment < low + 10][-1] == sensor,
            ]


def test_a_sensor_that_is_never_switched_off_stays_on_and_days_may_start_late():
    log = b"t,n,v\n2024-01-02 02:59,bed,ON\n2024-01-02 03:00,tap,OFF\n2024-01-02 03:00,tap,ON\n"
    rows = output("events", "-", "--day-starts", "03:00", stdin=log).splitlines()
    assert [row.split(",")[1:3] for row in rows[1:]] == [["2024-01-01", "1"], ["2024-01-02", "1"]]


def test_a_model_gets_its_columns_even_for_a_silent_sensor(tmp_path):
    emission = {"type": "bernoulli", "features": ["raw:oven", "change:Tap"]}
    model = {
        "kind": "hmm",
        "transitions": [[1]],
        "emission": emission | {"probabilities": [[0.5] * 2]},
    }
    (tmp_path / "m.json").write_text(json.dumps(model))
    rows = output("events", "-", "--model", tmp_path / "m.json", stdin=INTERVALS.encode()).split()
    assert [row.split(",", 2)[2] for row in rows] == [
        "raw:oven,change:Tap",
        "0,0",
        "0,1",
        "0,0",
        "0,0",
    ]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (dated("01/02/2024", "02/02/2024"), "line 2: '01/02/2024 23:58:10' in column 'start' may"),
        (
            INTERVALS.replace("23:59:40", "23:59:20"),
            "line 3: '2024-01-31 23:59:20' in column 'end' is before",
        ),
        (
            INTERVALS.replace("23:59:40", "soon"),
            "line 3: '2024-01-31 soon' in column 'end' is not a date",
        ),
        (INTERVALS.replace("tap", ""), "line 3: column 'sensor' is empty"),
        (LOGS["switches"].replace("CLOSE", "21.5"), "line 7: '21.5' in column 'value' is neither"),
        (INTERVALS.replace("2024-02-01", "9024-02-01"), "check those dates"),
        ("start,end,sensor\n45322.5,45322.6,door\n", "has no column of dates"),
        (INTERVALS.replace("door", "").replace("tap", ""), "cannot tell what the columns"),
    ],
)
def test_an_unclear_log_is_refused(log, message):
    assert message in refusal("events", "-", stdin=log.encode())


def test_date_format_settles_day_and_month():
    log = dated("01/02/2024", "02/02/2024").encode()
    slices = output("events", "-", "--date-format", "%d/%m/%Y %H:%M:%S", stdin=log)
    assert slices.splitlines()[1].startswith("2024-02-01T23:58:00")


@pytest.mark.parametrize("log", [INTERVALS.partition("\n")[2], "\n".join(SWITCHES)])
def test_a_log_without_a_header_does_not_lose_its_first_event(log):
    assert "line 1: holds figures" in refusal("events", "-", stdin=log.encode())
    named = output("events", "-", "--header", "a,b,c", stdin=log.encode())
    assert named == output("events", "-", stdin=INTERVALS.encode())


@pytest.mark.parametrize("header", ["time,value,sensor", "time,value,id"])
def test_numbered_sensors_are_not_taken_for_the_switch(header):
    log = f"{header}\n2024-01-31 10:00,1,1\n2024-01-31 10:01,0,1\n2024-01-31 10:01,1,2\n"
    rows = csv.DictReader(io.StringIO(output("events", "-", stdin=log.encode())))
    assert [(row["raw:1"], row["raw:2"]) for row in rows] == [("1", "0"), ("0", "1")]


def test_bad_rows_are_listed_together_and_can_be_skipped():
    bad = ["soon,2024-02-01 00:00,tap", "2024-02-01 00:00,2024-01-01 00:00,tap"]
    log = (INTERVALS + "\n".join([*bad, "2024-02-01 00:00,2024-02-01 00:00,"])).encode()
    message = refusal("events", "-", stdin=log)
    assert "line 4: 'soon'" in message
    assert "(see also lines 5, 6); mend that, or give --bad-rows skip" in message
    slices = output("events", "-", "--bad-rows", "skip", stdin=log + b"\nshort\na,b,c,long\n")
    assert slices == output("events", "-", stdin=INTERVALS.encode())
