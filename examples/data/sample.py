"""Writes the tutorials' data beside this file. All of it is made up, from the seeds below."""

from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from textwrap import wrap

# A day's routine: the activity, the minutes before it, its minutes, and the sensors it touches.
ROUTINE = [
    ("showering", 4, 14, ["bathroom door", "tap"]),
    ("cooking", 10, 15, ["fridge", "stove", "tap"]),
    ("away", 25, 530, ["front door"]),
    ("cooking", 35, 35, ["fridge", "stove", "tap"]),
    ("sleeping", 280, 480, ["bed"]),
]

PEOPLE = ["Ada Lovelace", "Andrey Markov", "Emmy Noether", "Gauss", "Sofya Kovalevskaya"]
PLACES = ["London", "Saint Petersburg", "New York", "Paris", "Buenos Aires"]
SAYINGS = ["PER wrote from LOC", "A letter from PER reached LOC", "In LOC they read PER"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]

WORDS = {
    "DT": "the a this",
    "JJ": "old small green quiet",
    "NN": "dog river garden boat engine window",
    "VBD": "saw found passed painted",
    "MD": "will can",
    "VB": "see find paint",
    "IN": "near behind in",
}
PHRASES = {"NP": ["DT NN", "DT JJ NN", "DT NN NN", "NN"], "VP": ["VBD", "MD VB"], "PP": ["IN"]}


def home(random):
    """A week of sensors that switch on and off, and of what the resident was doing."""
    switches, activities = [], ["start,end,activity"]

    def fire(sensor, start, minutes):
        switches.append((start, sensor, "ON"))
        switches.append((start + timedelta(minutes=minutes), sensor, "OFF"))

    now = datetime(2024, 3, 4, 7)
    for activity, pause, usual, sensors in ROUTINE * 7:
        gap, length = pause * random.uniform(0.7, 1.3), usual * random.uniform(0.9, 1.1)
        for _ in range(int(gap / 30)):
            stray = random.choice(["fridge", "tap", "bathroom door"])
            fire(stray, now + timedelta(minutes=random.uniform(0, gap)), 0.2)
        start = now + timedelta(minutes=gap)
        now = start + timedelta(minutes=length)
        activities.append(f"{start:%F %T},{now:%F %T},{activity}")
        if activity == "sleeping":
            fire("bed", start, length)
            continue
        fire(sensors[0], start, 0.2)
        fire(sensors[0], now, 0.2)
        for _ in range(int(length / 3) * (len(sensors) > 1)):
            moment = start + timedelta(minutes=random.uniform(0.5, length - 1))
            fire(random.choice(sensors[1:]), moment, 0.5)
    log = [f"{time:%F %T},{sensor},{state}" for time, sensor, state in sorted(switches)]
    return ["time,sensor,state", *log], activities


def river(random):
    """A year of daily flow that keeps to one of three levels for weeks."""
    yield "date,flow"
    level = 0
    for day in range(365):
        if random.random() < 0.03:
            level = random.choice([other for other in range(3) if other != level])
        flow = random.gauss([20, 32, 55][level], [3, 5, 9][level])
        yield f"{datetime(2023, 1, 1) + timedelta(day):%F},{flow:.1f}"


def tagger_scores(random):
    """Logits as a network might give them: sure of an entity's kind, less so of its bounds."""
    yield ",".join(["sentence", "word", "truth", *TAGS])
    for sentence in range(1, 41):
        for part in random.choice(SAYINGS).split():
            names = {"PER": PEOPLE, "LOC": PLACES}.get(part)
            for i, word in enumerate(random.choice(names or [part]).split()):
                tag = f"{'I' if i else 'B'}-{part}" if names else "O"
                means = [4 if x == tag else 2.5 * (x[1:] == tag[1:]) for x in TAGS]
                logits = [f"{random.gauss(mean, 1):.1f}" for mean in means]
                yield ",".join([str(sentence), word, tag, *logits])


def chunks(random, sentences):
    """Sentences from a toy grammar, as word, part of speech and chunk."""
    for _ in range(sentences):
        for phrase in random.choice(["NP VP NP", "NP VP NP PP NP", "PP NP NP VP NP"]).split():
            for i, pos in enumerate(random.choice(PHRASES[phrase]).split()):
                yield f"{random.choice(WORDS[pos].split())} {pos} {'I' if i else 'B'}-{phrase}"
        yield from [". . O", ""]


def genome(random):
    """Stretches that are poor and rich in G and C, and a gap."""
    stretches = [("AATTGC", 700), ("GGCCAT", 500), ("N", 60), ("GGCCAT", 300), ("AATTGC", 600)]
    bases = "".join("".join(random.choices(letters, k=length)) for letters, length in stretches)
    return [">contig1 sampled", *wrap(bases, 80)]


if __name__ == "__main__":
    sensors, activities = home(Random(1))
    for name, lines in {
        "home_sensors.csv": sensors,
        "home_activities.csv": activities,
        "river.csv": river(Random(2)),
        "tagger_scores.csv": tagger_scores(Random(3)),
        "chunks_train.conll": chunks(Random(4), 60),
        "chunks_test.conll": chunks(Random(5), 20),
        "genome.fa": genome(Random(6)),
    }.items():
        Path(__file__).with_name(name).write_text("\n".join(lines) + "\n", "utf-8")
