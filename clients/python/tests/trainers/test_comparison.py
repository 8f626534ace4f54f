"""The comparison of results, on files that the real libraries have written."""

import os

import pytest
import safetensors.torch
import torch

from expid.comparison import compare

WRITERS = {
    "weights.pt": lambda weights, path: torch.save(weights, path),
    "last.ckpt": lambda weights, path: torch.save(
        {"state_dict": weights, "optimizer_states": [torch.rand(3)], "path": path, "f": os.getcwd},
        path,
    ),
    "model.safetensors": safetensors.torch.save_file,
}


def result(directory, name, weights, **metrics):
    directory.mkdir()
    WRITERS[name](weights, directory / name)
    torch.save({"cpu": torch.rand(3)}, directory / "rng_state.pth")
    (directory / "trainer_state.json").write_text(f'{{"best": "{directory}"}}')
    return {"uri": str(directory), "metrics": metrics, "budget": {}, "model": "m", "id": "c"}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_the_distance_is_that_of_the_tensors(tmp_path, name, kind):
    torch.manual_seed(0)
    weights = {"a": torch.randn(5, 7).to(kind), "b": torch.randn(9).to(kind), "n": torch.arange(3)}
    old = result(tmp_path / "old", name, weights)
    assert compare({}, [old], result(tmp_path / "same", name, weights))["outcome"] == "identical"

    found = compare({}, [old], result(tmp_path / "far", name, weights | {"b": weights["b"] * 2}))
    assert found["outcome"] == "different" and "b differs by 0.5 of its size" in found["reason"]
    for number, other in enumerate([{"n": torch.arange(1, 4)}, {"a": weights["a"].view(7, 5)}]):
        fresh = result(tmp_path / str(number), name, weights | other)
        assert "differs altogether" in compare({}, [old], fresh)["reason"]


def test_rounding_is_close_and_metrics_count_but_for_times(tmp_path):
    weights = {"a": torch.ones(4)}
    old = result(tmp_path / "old", "weights.pt", weights, loss=2.0, train_runtime=1)
    for number, (factor, loss, outcome) in enumerate(
        [
            (1, 2.0, "identical"),
            (1 + 1e-6, 2.0, "close"),
            (1, 2.0001, "close"),
            (1, "NaN", "different"),
        ]
    ):
        scaled = {"a": weights["a"] * factor}
        fresh = result(tmp_path / str(number), "weights.pt", scaled, loss=loss, train_runtime=9)
        assert compare({}, [old], fresh)["outcome"] == outcome


def test_a_whole_model_is_read_and_nothing_in_a_file_is_run(tmp_path):
    class Mkdir:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    def saved(name, seed):
        torch.manual_seed(seed)
        return result(tmp_path / name, "weights.pt", [torch.nn.Linear(2, 2), Mkdir()])

    old = saved("old", 0)
    assert compare({}, [old], saved("same", 0))["outcome"] == "identical"
    assert compare({}, [old], saved("other", 1))["outcome"] == "different"
    assert not (tmp_path / "made").exists()
