"""CTC alignment and likelihood, on float32 scores at wav2vec2's rates: 50 frames a second."""

from collections.abc import Iterator

import numpy as np
import torch

import decoders
from benchmarks.models import SPEECH, speech
from benchmarks.peers import installed
from benchmarks.race import Race

SIZES = ((500, 150, 2), (3000, 900, 4), (30_000, 9000, 4))  # frames, letters and the target


def races(random: np.random.Generator) -> Iterator[Race]:
    torch.set_num_threads(1)
    for frames, letters, target in SIZES:
        yield from _races(*speech(random, frames, letters), target)


def _races(scores: np.ndarray, text: str, target: float) -> Iterator[Race]:
    model, size = decoders.load(SPEECH), f"{len(scores):,} frames, {len(text):,} letters"
    tensor = torch.from_numpy(scores)
    tokens = torch.tensor([SPEECH["states"].index(letter) for letter in text], dtype=torch.int32)

    def ours(**options: list[str]) -> decoders.Result:
        return decoders.decode(model, scores, transcript=text, blank="<pad>", **options)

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
    if len(scores) < 10_000:  # beyond, the peer's table takes gigabytes
        lengths = (len(scores),), (len(text),)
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
