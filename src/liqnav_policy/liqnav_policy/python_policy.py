"""Any Python object as a policy, and the choice between that and a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from liqnav_core.errors import InputError
from liqnav_core.observation import Observation
from liqnav_core.ros.graph import GOTO_POLICY
from liqnav_core.settings import validate
from liqnav_core.user_code import blamed, run_file
from liqnav_policy.interface import Action, BasePolicy, Declared
from liqnav_policy.policy_file import SHIPPED_POLICY, Policy
from liqnav_policy.settings import Provider


class PythonPolicy(BasePolicy):
    """The object names its `inputs`, and has `step(observation, state)` or can be called with the observation."""

    def __init__(self, own: Any, source: str = "") -> None:
        self._own, self.name = own, source or getattr(own, "__name__", type(own).__name__)
        inputs = getattr(own, "inputs", None)
        if isinstance(own, type):
            raise InputError(f"{self.name}: a policy is an object, and this is a class; call it to make one")
        if not (hasattr(own, "step") or callable(own)):
            raise InputError(f"{self.name}: a policy must have step(observation, state), or be callable")
        if not isinstance(inputs, list | tuple | set) or not all(isinstance(name, str) for name in inputs):
            raise InputError(f'{self.name}: inputs: a policy must list what it takes, as in inputs = ["depth", "goal"]')
        self.inputs = tuple(inputs)
        stated = {key: value for key in Declared.model_fields if (value := getattr(own, key, None)) is not None}
        self.declared = validate(Declared, stated, self.name)

    def initial_state(self) -> Any:
        """This is also when an object that keeps a memory of its own should clear it."""
        return self._ask("initial_state", self._own.initial_state) if hasattr(self._own, "initial_state") else None

    def step(self, observation: Observation, state: Any) -> Action:
        taken = {name: observation[name] for name in self.inputs}
        if not hasattr(self._own, "step"):
            answer = (self._ask("its call", self._own, taken), None)
        elif not (
            isinstance(answer := self._ask("step", self._own.step, taken, state), tuple) and 2 <= len(answer) <= 4
        ):
            raise InputError(f"{self.name}: step: must return (command, state), not {answer!r:.60}")
        action = Action(*answer)
        command = self._ask("its command", np.asarray, action.command, float)
        if command.shape not in ((4,), (1, 4)):
            raise InputError(f"{self.name}: its command must be four numbers, not {action.command!r:.60}")
        claims = [None if each is None else self._ask("its claims", np.asarray(each).item) for each in action[2:]]
        return Action(command.ravel(), action.state, *claims)

    def _ask(self, part: str, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:  # the user's code may raise anything
            raise blamed(error, self.name, part) from error


def load_policy(file: str | Path | None = None, threads: int = 1, provider: Provider = "cpu") -> BasePolicy:
    """An ONNX file, or a Python file that sets POLICY. With no file, the shipped one; `goto` and `paper` are others."""
    if file in (GOTO_POLICY, "paper"):
        file = SHIPPED_POLICY.with_stem(str(file))
    if not file or Path(file).suffix != ".py":
        return Policy(file, threads, provider)
    if (own := run_file(file, "policy").get("POLICY")) is None:
        raise InputError(f"{file}: a Python policy file must set POLICY")
    return own if isinstance(own, BasePolicy) else PythonPolicy(own, str(Path(file).expanduser()))


def as_policy(policy: Any) -> BasePolicy:
    if isinstance(policy, BasePolicy):
        return policy
    return load_policy(policy) if isinstance(policy, str | Path) else PythonPolicy(policy)
