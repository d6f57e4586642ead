import subprocess
import sys

import numpy as np
import pytest
import torch
import torchcrf
from torch.func import functional_call

from decoders.client import Client
from decoders.nn import CRF, SemiCRF
from tests.support.oracle import Oracle, close
from tests.support.server import ROOT

STATES = ["O", "B-X", "I-X"]
MASK = torch.tensor([[1, 1, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0], [1, 0, 0, 0, 0]])
TAGS = torch.tensor([[1, 2, 2, 2, 0], [9, -100, 9, 2, -100], [9] * 5, [1, -100, 9, 9, 9]])
LAYERS = {
    "chain": lambda: CRF(3, True),
    "tagged": lambda: CRF(3, True, states=STATES, tag_scheme="bio"),
    "semi-Markov": lambda: SemiCRF(3, 2, True),
    "tagged semi-Markov": lambda: SemiCRF(3, 3, True, states=STATES, tag_scheme="bio"),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=LAYERS)
def layer(request):
    layer = LAYERS[request.param]().double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("n_tags", [1, 9, 37])
def test_it_stands_in_for_pytorch_crf(n_tags, batch_first, reduction):
    theirs, ours = torchcrf.CRF(n_tags, batch_first).double(), CRF(n_tags, batch_first).double()
    ours.load_state_dict(theirs.state_dict())
    mask = torch.arange(12) < torch.tensor([[12], [1], [7], [12], [3]])
    mask = mask if batch_first else mask.T
    emissions = (5 * torch.randn(*mask.shape, n_tags, dtype=torch.float64)).requires_grad_()
    tags = torch.randint(n_tags, mask.shape)
    weights = torch.randn(5 if reduction == "none" else (), dtype=torch.float64)
    answers = []
    for one in (ours, theirs):
        value = one(emissions, tags, mask, reduction)
        answers.append([value, torch.autograd.grad(value, [emissions, *one.parameters()], weights)])
    torch.testing.assert_close(*answers, rtol=1e-9, atol=1e-9)
    assert ours.decode(emissions, mask) == theirs.decode(emissions, mask)


@pytest.mark.parametrize("outlier", [0.0, -1e4, 1e6])
def test_holes_and_unknown_tags_agree_with_enumeration(layer, outlier):
    emissions = torch.randn(4, 5, 3, dtype=torch.float64)
    emissions[:2, 3, 2] += outlier
    emissions[MASK == 0] = torch.nan
    values = layer(emissions, TAGS, MASK, "none").tolist()
    marginals, paths = layer.marginals(emissions, MASK), layer.decode(emissions, MASK)
    assert (values[2], paths[2], marginals[MASK == 0].abs().sum()) == (0, [], 0)
    for n in (0, 1, 3):
        kept, model = MASK[n] == 1, layer.to_model().document()
        oracle = Oracle({"model": model, "observations": emissions[n, kept].tolist()})
        tags = TAGS[n, kept].numpy()
        fitting = [one.score for one in oracle.ranked if np.all((tags == one.path) | (tags < 0))]
        expected = np.logaddexp.reduce(fitting) - oracle.log_likelihood
        assert values[n] == pytest.approx(expected, abs=1e-8)
        assert tuple(paths[n]) == oracle.best.path
        assert marginals[n, kept].numpy() == close(np.array(oracle.marginals))


def test_gradcheck(layer):
    names = [name for name, _ in layer.named_parameters()]

    def values(emissions, *parameters):
        named = dict(zip(names, parameters, strict=True))
        return functional_call(layer, named, (emissions, TAGS, MASK, "none"))

    emissions = torch.randn(4, 5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(values, (emissions, *layer.parameters()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_gradients_return_in_kind(dtype):
    layer, emissions = CRF(3), torch.randn(5, 2, 3, dtype=dtype, requires_grad=True)
    value = layer(emissions, torch.zeros(5, 2, dtype=torch.long))
    value.backward()
    assert (value.dtype, layer.transitions.grad.dtype) == (torch.float32, torch.float32)
    assert emissions.grad.dtype == layer.marginals(emissions).dtype == dtype


def test_the_gradient_is_that_of_the_weights_at_the_forward_pass():
    layer, emissions = CRF(3, True).double(), torch.randn(4, 5, 3, dtype=torch.float64)
    first, second = (layer(emissions, TAGS, MASK) for _ in range(2))
    expected = torch.autograd.grad(first, [*layer.parameters()])
    layer.reset_parameters()
    torch.testing.assert_close(torch.autograd.grad(second, [*layer.parameters()]), expected)


@pytest.mark.parametrize("make", [CRF, lambda n, **options: SemiCRF(n, 2, **options)])
@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([2, 2, 0], r"tags\[0, 1\] is 2, which under 'bioes' cannot start a sequence"),
        ([-100, 0, 2], r"tags\[2, 1\] is 2, which under 'bioes' cannot follow"),
        ([0, 0, 1], r"tags\[2, 1\] is 1, which under 'bioes' cannot end a sequence"),
        ([0, 3, 0], r"tags\[1, 1\] is 3; give 0 to 2, or -100"),
    ],
)
def test_a_wrong_tag_is_pointed_at(make, tags, message):
    layer = make(3, states=["O", "B-X", "E-X"], tag_scheme="bioes")
    with pytest.raises(ValueError, match=message):
        layer(torch.zeros(3, 2, 3), torch.tensor([[0, 0, 0], tags]).T)


def test_wrong_shapes_and_numbers_are_named():
    layer, emissions = CRF(3), torch.zeros(4, 2, 3)
    with pytest.raises(ValueError, match=r"\(steps, batch, 3\), not \(4, 2, 2\)"):
        layer.decode(emissions[..., :2])
    with pytest.raises(ValueError, match=r"mask of the shape \(4, 2\), not \(2, 4\)"):
        layer.decode(emissions, torch.ones(2, 4))
    emissions[3, 1, 0] = torch.inf
    with pytest.raises(ValueError, match=r"emissions\[3, 1\]"):
        layer.decode(emissions)


def test_a_trained_tagger_gives_the_same_paths_over_http(layer, server):
    tags = torch.tensor([[0, 1, 2, 0, 0, 1, 2, 0]] * 32)
    features = torch.eye(3)[tags].double() + 0.5 * torch.randn(32, 8, 3)
    network = torch.nn.Linear(3, 3).double()
    optimiser = torch.optim.Adam([*network.parameters(), *layer.parameters()], 0.2)
    for _ in range(30):
        optimiser.zero_grad()
        layer(network(features), tags).neg().backward()
        optimiser.step()
    logits = network(features)
    paths = layer.decode(logits)
    assert (torch.tensor(paths) == tags).double().mean() > 0.95
    with Client(server.url) as service:
        service.add_model(layer.to_model(), id="trained-layer")
        results = service.decode_batch("trained-layer", list(logits.detach().numpy()))
        service.remove_model("trained-layer")
    assert [result.path.tolist() for result in results] == paths


def test_the_core_does_not_import_pytorch():
    script = "import decoders, sys; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
