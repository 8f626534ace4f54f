"""The states of random generators, as data that any checkpoint can hold.

PyTorch and NumPy are used only if the program has imported them.
"""

import importlib
import random
import sys
from typing import Any


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _as_lists(state: Any) -> Any:
    """NumPy's states hold arrays, which `torch.load` would refuse by default."""
    if isinstance(state, dict):
        return {key: _as_lists(value) for key, value in state.items()}
    return state.tolist() if hasattr(state, "tolist") else state


def _spawned_by(generator: Any) -> int:
    """A NumPy generator's next child depends on this number, which its state lacks."""
    return getattr(getattr(generator.bit_generator, "seed_seq", None), "n_children_spawned", 0)


def state_of(value: Any) -> Any:
    """The state of a generator, or None if `value` is not a generator that has one."""
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return value.getstate()
    if _is_a(value, "numpy.random", "RandomState"):
        return _as_lists(value.get_state(legacy=False))
    if _is_a(value, "numpy.random", "Generator"):
        spawned = {"spawned": count} if (count := _spawned_by(value)) else {}
        return _as_lists(value.bit_generator.state) | spawned
    if _is_a(value, "torch", "Generator"):
        return value.get_state().tolist()
    return None


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif _is_a(generator, "numpy.random", "RandomState"):
        generator.set_state(state)
    elif _is_a(generator, "numpy.random", "Generator"):
        generator.bit_generator.state = {key: state[key] for key in state if key != "spawned"}
        if (behind := state.get("spawned", 0) - _spawned_by(generator)) > 0:
            generator.spawn(behind)
    else:
        generator.set_state(_as_bytes(state))


def _as_bytes(state: list[int]) -> Any:
    torch = sys.modules["torch"]
    return torch.tensor(state, dtype=torch.uint8, device="cpu")


def _accelerator() -> Any:
    """PyTorch's module for the device in use, such as `torch.cuda`, or None."""
    torch = sys.modules.get("torch")
    device = torch and torch.accelerator.current_accelerator(check_available=True)
    return torch and device and torch.get_device_module(device)


def global_states() -> dict[str, Any]:
    """The states of the generators that a program uses without naming one."""
    states: dict[str, Any] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        states["numpy"] = _as_lists(numpy.get_state(legacy=False))
    if torch := sys.modules.get("torch"):
        states["torch"] = state_of(torch.default_generator)
    if accelerator := _accelerator():
        states["accelerator"] = accelerator.get_rng_state().tolist()
    return states


def set_global_states(states: dict[str, Any]) -> None:
    random.setstate(states["random"])
    # NumPy loads this module at its first use, which may have been inside the loop.
    if "numpy" in states:
        importlib.import_module("numpy.random").set_state(states["numpy"])
    if "torch" in states:
        set_state(importlib.import_module("torch").default_generator, states["torch"])
    if "accelerator" in states and (accelerator := _accelerator()):
        accelerator.set_rng_state(_as_bytes(states["accelerator"]))
