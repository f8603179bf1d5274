"""PyTorch modules and functions go through the same solver, and give what their Keras twins give."""

import copy

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax
from toy_models import assert_same, behaviour, blurred, convolutional, images, network, sweep_of

import cutplane
from cutplane.errors import CutplaneError, InputError
from cutplane.geometry.targets import Target
from cutplane.probes.classifier import Classifier, require_gradient, wrap
from cutplane.probes.lane import Lane
from cutplane.probes.layers import Representations
from cutplane.probes.models.opening import as_model
from cutplane.probes.robustness.pgd import Attack
from cutplane.probes.step import Step
from cutplane.specs import ProbeSpec
from cutplane.steps.inputs import load_models, load_subject
from cutplane.training.data.dataset import Split
from cutplane.training.examples import Examples

torch = pytest.importorskip("torch", reason="needs the `torch` extra")
nn = torch.nn
X = images(8)[0]


class Lambda(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def loaded(module, *weights):
    names = [name for name in module.state_dict() if "tracked" not in name]
    module.load_state_dict(dict(zip(names, map(torch.tensor, weights), strict=True)), strict=False)
    return module


def dense_twin(*head, **settings):
    first, bias, second, last_bias = network(**settings).get_weights()
    first = first.reshape(6, 6, 3, -1).transpose(3, 2, 0, 1).reshape(16, -1)
    module = nn.Sequential(nn.Flatten(), nn.Linear(108, 16), nn.Tanh(), nn.Linear(*second.shape), *head)
    return loaded(module, first, bias, second.T, last_bias)


def convolutional_twin(in_place=True):
    kernel, *norm, dense, bias = convolutional().get_weights()
    layers = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4, 1e-3), nn.ReLU(in_place), nn.Flatten(), nn.Linear(64, 3)
    dense = dense.reshape(4, 4, 4, 3).transpose(3, 2, 0, 1).reshape(3, -1)
    return loaded(nn.Sequential(*layers), kernel.transpose(3, 2, 0, 1), *norm, dense, bias)


ENDINGS = {
    "logits": dense_twin,
    "softmax": lambda: dense_twin(nn.Softmax(1)),
    "log-softmax": lambda: dense_twin(nn.LogSoftmax(1)),
    "softmax method": lambda: dense_twin(Lambda(lambda x: x.softmax(-1))),
    "softmax by hand": lambda: dense_twin(Lambda(lambda x: x.exp() / x.exp().sum(1, keepdim=True))),
    "dropout": lambda: dense_twin(nn.Dropout(0.5)),
    "mapping": lambda: dense_twin(Lambda(lambda x: {"hidden": x + 1, "logits": x})),
    "flat input": lambda: dense_twin()[1:],
    "view": lambda: Lambda(lambda x, rest: rest(x.view(len(x), -1)), dense_twin()),
    "float64": lambda: dense_twin().double(),
    "function": lambda: cutplane.Differentiable(dense_twin(), "torch", input_shape=(3, 6, 6)),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_ending_gives_the_keras_twins_outputs_and_gradient(ending):
    assert_same(wrap([ENDINGS[ending]()], X, (0.4,), (0.5, 1, 2)), wrap([network()], X, (0.4,), (0.5, 1, 2)))


def test_one_sigmoid_and_a_mean_of_softmaxes_are_read_as_in_keras():
    assert_same(wrap([dense_twin(nn.Sigmoid(), classes=1)], X), wrap([network(classes=1)], X))
    members = [dense_twin(nn.Softmax(1), seed=seed) for seed in (0, 1)]
    ensemble = wrap([network(seed=seed) for seed in (0, 1)], X)
    assert_same(wrap(members, X), ensemble)
    assert_same(wrap([Lambda(lambda x, a, b: (a(x) + b(x)) / 2, *members)], X), ensemble)


def test_a_saturated_softmax_still_has_its_gradient():
    module = loaded(nn.Sequential(nn.Linear(1, 2), nn.Softmax(1)), [[0.0], [200.0]], [0.0, 0.0])
    x = np.array([[0.5], [1.0]], np.float32)
    log_probs, gradient = behaviour(wrap([module], x), x)
    assert (list(log_probs[:, 0]), list(gradient[:, 0])) == ([-100, -200], [200, 200])


def test_the_users_module_keeps_its_mode_and_weights():
    module = convolutional_twin().train()
    before = copy.deepcopy(module.state_dict())
    assert_same(wrap([module], X), wrap([convolutional()], X))
    assert module.training
    assert all(weight.requires_grad and weight.grad is None for weight in module.parameters())
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_convolution_whose_output_is_also_used_elsewhere_is_not_folded():
    def forward(x, convolution, norm, _, flatten, dense):
        return dense(flatten(norm(y := convolution(x)) + y))

    module = Lambda(forward, *convolutional_twin()).eval()
    expected = log_softmax(module(torch.tensor(X).permute(0, 3, 1, 2)).detach().numpy(), axis=1)
    np.testing.assert_allclose(wrap([module], X).predict(X), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("in_place", [False, True])
def test_relus_are_blurred_as_in_keras(in_place):
    assert_same(blurred(convolutional_twin(in_place)), blurred(convolutional()))


@pytest.mark.parametrize(
    "protocol", [{"protocol": "paper", "steps": 4}, {"radius": 0.6}, {"radius": 0.6, "nonzeros": 9}]
)
def test_the_same_weights_give_the_same_d_star_in_keras_and_pytorch(protocol):
    x = images()[0]
    targets, starts = [Target((1,), 3), Target((2,), 3)], x[wrap([convolutional()], x[:8]).predict(x).argmax(1) == 0]
    in_keras, in_torch = (
        sweep_of(wrap([model], x[:8]), starts, planes=10, **protocol).run(targets)
        for model in (convolutional(), convolutional_twin())
    )
    for one, other in zip(in_keras, in_torch, strict=True):
        np.testing.assert_allclose(one.measure().means, other.measure().means, atol=0.02)
    values = [[found.measure().estimate(0.5).value for found in results] for results in (in_keras, in_torch)]
    assert any(values[0])
    assert values[1] == pytest.approx(values[0], rel=0.02)


def test_pgd_and_layers_agree_with_keras():
    x = images()[0]
    in_keras, in_torch = (wrap([model], x[:8]) for model in (convolutional(), convolutional_twin()))
    examples = Examples.of(Split(x, in_keras.predict(x).argmax(axis=1)))
    accuracies = [Attack(one, "linf", 0.03, 5).accuracy(examples, 0) for one in (in_keras, in_torch)]
    assert 0 < accuracies[0] == accuracies[1] < 1

    def lengths(model, names=None):
        layers = Representations(as_model(model), lambda batch: batch, x.__getitem__, len(x))
        return {stage.name: np.linalg.norm(values, axis=1) for stage, values in layers.outputs(layers.stages(names))}

    nested = nn.Sequential(convolutional_twin()[:3], convolutional_twin()[3:])
    assert list(lengths(nested)) == ["0.0", "0.1", "0.2", "1.4"]
    np.testing.assert_allclose([*lengths(nested).values()], [*lengths(convolutional()).values()], rtol=1e-4)
    np.testing.assert_equal(lengths(nested, ["0"])["0"], lengths(nested)["0.2"])


@pytest.mark.parametrize("protocol", [{"protocol": "paper"}, {"radius": 1}])
def test_a_step_never_reads_the_device(protocol):
    """Tensors on the `meta` device hold no values, so any wait for one would raise."""
    classifier = wrap([cutplane.Differentiable(lambda x: x.tanh().sum((1, 2)), "torch")], X)
    sweep = sweep_of(classifier, X, **protocol)
    (climb, *_) = next(sweep.protocol.search(sweep.cutter.cut(Target((1,), 3), 0), (4,)))
    step = Step(classifier, sweep.engine.family, sweep.engine.solver, climb)
    lane, step._ranks = Lane(step, 4, climb), step._ranks.to("meta")
    state, stop = step(lane.inputs.to("meta"), lane.state.to("meta"))
    assert (state.device.type, state.shape, stop.shape) == ("meta", lane.state.shape, (4,))


@pytest.mark.parametrize("fits", [2, 0])
def test_running_out_of_memory_shrinks_the_batch(fits, capsys):
    exact = wrap([dense_twin()], X)

    def greedy(flat):
        torch.empty(2**60 if len(flat) > fits else 1, dtype=torch.uint8)
        return exact.logits(flat)

    hungry, target = Classifier(greedy, X.shape[1:], 3, runtime=exact.runtime), [Target((1,), 3)]
    sweeps = [sweep_of(one, X, protocol="paper", planes=3, dims=(2, 8), steps=20) for one in (hungry, exact)]
    if not fits:
        with pytest.raises(CutplaneError, match="out of memory on a single input"):
            sweeps[0].run(target)
        return
    np.testing.assert_allclose(*(sweep.run(target)[0].measure().scores for sweep in sweeps), atol=1e-4)
    np.testing.assert_allclose(hungry.predict(X), exact.predict(X), atol=1e-5)
    assert (sweeps[0].engine.layout.rows, "batches shrink" in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (lambda: [dense_twin(nn.Sigmoid())], "3 separate sigmoids"),
        (lambda: [dense_twin(Lambda(lambda x: (x, x)))], "one score a class"),
        (lambda: [dense_twin(Lambda(lambda x: nn.functional.dropout(x, 0.5)))], "training=True"),
        (lambda: [dense_twin(Lambda(torch.detach))], "no gradient"),
        (lambda: [nn.Conv2d(1, 3, 6)], r"shape \(6, 6, 3\).*channels"),
        (lambda: [loaded(nn.Linear(108, 2), np.full((2, 108), np.nan), np.zeros(2))], "NaN or infinite weights"),
        (lambda: [dense_twin(), network()], "cannot mix"),
    ],
)
def test_an_unusable_module_is_refused_with_the_cause(models, message):
    torch.manual_seed(0)
    with pytest.raises(InputError, match=message):
        require_gradient(wrap(models(), X), X)


def test_a_module_goes_through_every_entry_point_and_a_pickle_needs_trust(store):
    job = {"model": dense_twin(), "dataset": images()}
    threads, probed = torch.get_num_threads(), cutplane.probe(**job, planes=4, targets="0")
    assert (probed["clean_accuracy"], torch.get_num_threads()) == (1, threads)
    assert cutplane.robustness(**job, corruptions="none", pgd_steps=2)["clean_accuracy"] == 1
    assert cutplane.section(**job, resolution=8)["shares"]
    assert {row["layer"] for row in cutplane.intrinsic(**job)["by_layer"]} == {"input", "1", "2", "3"}
    torch.save(job["model"], "whole.pt")
    torch.save(job["model"].state_dict(), "weights.pt")
    with pytest.raises(InputError, match="--trust-model"):
        cutplane.probe(**job | {"model": "whole.pt"})
    with pytest.raises(InputError, match="not a whole model"):
        cutplane.probe(**job | {"model": "weights.pt"}, trust_model=True)
    stored = cutplane.probe(**job | {"model": "whole.pt"}, planes=4, targets="0", trust_model=True)
    assert stored["targets"] == probed["targets"]


@pytest.mark.parametrize("serialization_format", ["pt2", "pickle"])
def test_a_module_logged_by_mlflow_loses_its_softmax_and_is_blurred(store, serialization_format):
    import mlflow.pytorch

    module = nn.Sequential(convolutional_twin(), nn.Softmax(1)).eval()
    settings = {"input_example": X.transpose(0, 3, 1, 2).copy(), "pip_requirements": []}
    mlflow.pytorch.save_model(module, "logged", serialization_format=serialization_format, **settings)
    (logged,), _ = load_models(("logged",), trusted=True)
    assert_same(blurred(logged), blurred(convolutional()))


def test_photos_are_brought_to_the_size_that_a_module_or_a_function_is_given(store, tmp_path):
    (tmp_path / "photos").mkdir()
    for index, image in enumerate(X):
        Image.fromarray(np.uint8(255 * image)).resize((20, 12 + index)).save(f"photos/{index}.png")
    function = cutplane.Differentiable(dense_twin(), "torch", input_shape=(3, 6, 6))
    given = {"model": dense_twin(), "input_size": 6}, {"model": function}
    np.testing.assert_allclose(
        *(load_subject(ProbeSpec(dataset="photos", **one)).log_probs for one in given), atol=1e-5
    )
    for model, dataset, cause in ((function, "photos", "model takes"), (dense_twin(), X, "only image files")):
        with pytest.raises(InputError, match=cause):
            load_subject(ProbeSpec(model=model, dataset=dataset, input_size=8))
