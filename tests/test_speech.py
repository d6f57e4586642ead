"""Word times of real speech, which espeak-ng makes and wav2vec2 scores, against known pauses."""

import io
import subprocess

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import resample_poly

import decoders
from tests.support.programs import system_program

pytestmark = pytest.mark.pretrained

NETWORK, RATE, FRAME = "facebook/wav2vec2-base-960h", 16_000, 0.02
WORDS = "the little boat will sail across a green sea before morning"


def spoken(word):
    """The word's sound alone, without the silence around it."""
    wave = subprocess.check_output([system_program("espeak-ng"), "--stdout", "-s", "140", word])
    rate, samples = wavfile.read(io.BytesIO(wave))
    sound = resample_poly(samples / 2**15, RATE, rate)
    loud = np.flatnonzero(abs(sound) > 0.003)
    return sound[loud[0] : loud[-1]]


@pytest.mark.filterwarnings("ignore:Reached EOF")  # a piped WAV cannot know its length
def test_each_word_lies_between_its_pauses():
    from transformers import AutoModelForCTC, AutoProcessor

    random, parts = np.random.default_rng(0), []
    for word in WORDS.split():
        parts += [np.zeros(int(random.uniform(0.2, 0.9) * RATE)), spoken(word)]
    truth = np.cumsum(list(map(len, parts))).reshape(-1, 2) / RATE
    sound = np.concatenate([*parts, np.zeros(RATE // 2)])

    processor = AutoProcessor.from_pretrained(NETWORK)
    heard = processor(sound, sampling_rate=RATE, return_tensors="pt")
    scores = AutoModelForCTC.from_pretrained(NETWORK)(**heard).logits[0].log_softmax(1)
    letters = processor.tokenizer.convert_ids_to_tokens(range(scores.shape[1]))
    model = decoders.load({"kind": "crf", "states": letters, "emission": {"type": "log_scores"}})
    text = WORDS.upper().replace(" ", "|") + "|"
    segments = decoders.decode(model, scores, transcript=text, blank="<pad>").segments

    bars = np.flatnonzero([letter == "|" for letter in text])
    starts, ends = segments.start[np.append(0, bars[:-1] + 1)], segments.end[bars - 1]
    found = np.column_stack([starts, ends]) * FRAME
    # CTC marks a letter at one moment of its sound, so a word may seem shorter than it is.
    assert (found[:, 0] > truth[:, 0] - 0.06).all()
    assert (found[:, 1] < truth[:, 1] + 0.06).all()
    assert abs(found - truth).mean() < 0.1
