"""CTC alignment and likelihood, on float32 scores at wav2vec2's rates: 50 frames a second."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

import decoders
from benchmarks.models import SPEECH, speech, spoken
from benchmarks.peers import installed
from benchmarks.race import Race

# Frames, letters and the target.
SIZES = ((100, 30, 2), (500, 150, 2), (3000, 900, 4), (30_000, 9000, 4))
# Frames, tokens and the vocabulary. A subword is heard about four times a second.
SUBWORDS = ((500, 40, 1024), (3000, 240, 1024), (500, 40, 5000), (3000, 240, 5000))


def races(random: np.random.Generator) -> Iterator[Race]:
    torch.set_num_threads(1)
    for frames, letters, target in SIZES:
        scores, text = speech(random, frames, letters)
        ours = partial(decoders.decode, decoders.load(SPEECH), scores, transcript=text)
        tokens = np.array([SPEECH["states"].index(letter) for letter in text])
        size = f"{frames:,} frames, {letters:,} letters"
        yield from _races(partial(ours, blank="<pad>"), scores, tokens, size, target)
    for frames, count, vocabulary in SUBWORDS:
        scores, tokens = spoken(random, frames, count, vocabulary)
        model = decoders.load(SPEECH | {"states": None, "initial": np.zeros(vocabulary)})
        ours = partial(decoders.decode, model, scores, transcript=tokens, blank=0)
        size = f"{frames:,} frames, {count:,} of {vocabulary:,} subwords"
        yield next(_races(ours, scores, tokens, size, target=2))


def _races(
    ours: Callable[..., decoders.Result],
    scores: np.ndarray,
    transcript: np.ndarray,
    size: str,
    target: float,
) -> Iterator[Race]:
    tensor, tokens = torch.from_numpy(scores), torch.from_numpy(transcript.astype(np.int32))

    def same_score(result: decoders.Result, positions: torch.Tensor) -> bool:
        """The peer adds in float32, so on a long recording its path may be a little worse."""
        states = torch.where(positions % 2 == 1, tokens[(positions - 1) // 2], 0)
        theirs = scores[np.arange(len(scores)), states].sum(dtype=np.float64)
        return bool(-1e-6 <= result.score - theirs <= 1e-6 * abs(theirs))

    peers = {}
    if installed("hirschberg_viterbi"):
        from hirschberg_viterbi import raw_hirschberg_viterbi

        peers["hirschberg-viterbi"] = lambda: raw_hirschberg_viterbi(tensor, tokens)
    yield Race("Alignment", size, len(scores), ours, peers, same_score, target)
    if 100 < len(scores) < 10_000:  # beyond, the peer's table takes gigabytes
        lengths = (len(scores),), (len(tokens),)
        yield Race(
            "CTC likelihood",
            size,
            len(scores),
            lambda: ours(include=["log_likelihood"]).log_likelihood,
            {
                "PyTorch": lambda: torch.nn.functional.ctc_loss(
                    tensor, tokens, *lengths, reduction="sum"
                )
            },
            lambda likelihood, loss: bool(np.isclose(likelihood, -loss.item(), rtol=1e-4)),
            target=4,
        )
