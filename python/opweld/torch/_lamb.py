"""The LAMB optimizer: PyTorch's protocols around the kernel."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from opweld import _core
from opweld._errors import ArgumentError
from opweld.torch import _checkpoint, _settings, _sharding
from opweld.torch._phases import PhasedStep, is_capturing, refuse_if_capturing
from opweld.torch._results import COUNTS, Progress, Results
from opweld.torch._settings import Group, Job
from opweld.torch._state import fitted_state, refuse_flattened


class _Ranks(NamedTuple):
    """A process group, which copies of an optimizer share."""

    group: Any

    def __deepcopy__(self, memo: object) -> _Ranks:
        return self


class _LastStep(NamedTuple):
    job: Job
    results: Sequence[tuple[Sequence[Tensor | None], Results]]


class Lamb(Optimizer):
    """LAMB (You et al., 2019), with the arguments and the rule of timm's `Lamb`.

    16-bit parameters get float32 moments and master weights. Gradients are only read.

    Args:
        params: Parameters, or groups of them. They may be DTensors.
        lr: The learning rate: a number, or a tensor of one element.
        bias_correction: Correct the moments for having started at zero.
        betas: How much of each moment is kept at a step.
        eps: Added to the root of the second moment.
        weight_decay: This times the weight joins the update. With 0 the trust ratio is 1.
        grad_averaging: Weigh the gradient by 1 - betas[0] in the first moment, and not by 1.
        max_grad_norm: Clip the norm of all gradients to this, and skip a step where it is not
            finite. It is the same for all groups. None turns both off.
        trust_clip: Cap the trust ratio at 1.
        always_adapt: Use the trust ratio even with no weight decay.
        caution: Must be False.
        decoupled_decay: Shrink the weights by lr * weight_decay, and keep decay out of the update.
        corrected_weight_decay: Scale decoupled decay by lr over the constructor's lr.
        maximize: Go up the gradient.
        capturable: Allow a CUDA graph to capture the step. From the first step on, a group's lr is
            a tensor on the parameters' device, which replays read.
        clip_group: A process group whose ranks hold different parameters. The norm for clipping
            is taken over all of them.
    """

    # GradScaler then sets `grad_scale` and `found_inf`, and leaves the rest to the step.
    _step_supports_amp_scaling = True

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        bias_correction: bool = True,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.01,
        grad_averaging: bool = True,
        max_grad_norm: float | None = 1.0,
        trust_clip: bool = False,
        always_adapt: bool = False,
        caution: bool = False,
        decoupled_decay: bool = False,
        corrected_weight_decay: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
        clip_group: torch.distributed.ProcessGroup | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "bias_correction": bias_correction,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "grad_averaging": grad_averaging,
            "max_grad_norm": max_grad_norm,
            "trust_clip": trust_clip,
            "always_adapt": always_adapt,
            "caution": caution,
            "decoupled_decay": decoupled_decay,
            "corrected_weight_decay": corrected_weight_decay,
            "max_lr_snapshot": _settings.as_number("lr", lr),
            "maximize": maximize,
            "capturable": capturable,
        }
        _settings.check_group(defaults)
        if clip_group is not None and not isinstance(clip_group, torch.distributed.ProcessGroup):
            raise ArgumentError(f"clip_group is {clip_group!r}; it must be a ProcessGroup or None")
        self._set_up(clip_group)
        super().__init__(params, defaults)

    def _set_up(self, clip_group: Any) -> None:
        self._clip_group = clip_group
        self._scratch = _core.lamb_scratch()
        self._progress: Progress | None = None
        self._results: Results | None = None
        self._last: _LastStep | None = None

    def __getstate__(self) -> dict[str, Any]:
        ranks = {} if self._clip_group is None else {"clip_group": _Ranks(self._clip_group)}
        return super().__getstate__() | ranks

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({key: value for key, value in state.items() if key != "clip_group"})
        if not hasattr(self, "_scratch"):  # load_state_dict comes here too
            self._set_up(state.get("clip_group", _Ranks(None)).group)

    def add_param_group(self, param_group: Group) -> None:
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise ArgumentError("a parameter group must be a dict that has 'params'")
        given, count = set(param_group), len(self.param_groups)
        try:
            self._append_group(param_group)
        except Exception:
            del self.param_groups[count:]
            for key in param_group.keys() - given:
                del param_group[key]
            raise

    def _append_group(self, group: Group) -> None:
        first = self.param_groups[0] if self.param_groups else group
        group.setdefault(
            "max_grad_norm", first.get("max_grad_norm", self.defaults["max_grad_norm"])
        )
        try:
            super().add_param_group(group)
        except (TypeError, ValueError) as error:
            raise ArgumentError(str(error)) from None
        if len(set(map(id, group["params"]))) != len(group["params"]):
            raise ArgumentError("a parameter is given twice")
        for parameter in group["params"]:
            refuse_flattened(parameter)
        _settings.check_group(group)
        _settings.shared_max_grad_norm([first, group])
        for name in COUNTS:
            group.setdefault(name, 0)

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], float]) -> float: ...
    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Updates every parameter that has a gradient, and gives the closure's result."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._update()
        return loss

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _update(self) -> None:
        groups = self.param_groups
        max_grad_norm = _settings.shared_max_grad_norm(groups)
        progress = self._progress
        if progress is None or not progress.is_current(groups):
            progress = self._make_current()
        if is_capturing(progress.device) and not all(group["capturable"] for group in groups):
            raise ArgumentError("a CUDA graph can capture the step only with capturable=True")
        job = Job(
            tuple(map(_settings.for_kernel, groups)),
            max_grad_norm,
            getattr(self, "grad_scale", None),
            getattr(self, "found_inf", None),
        )
        watched = max_grad_norm and progress.device.type == "cpu"
        skipped = self.skipped_steps if watched else 0
        self._last = _LastStep(job, self._step_plainly(job, progress) or self._step_in_phases(job))
        if watched and self.skipped_steps > skipped:
            message = "Lamb skipped a step, because a gradient is NaN or infinite"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _step_plainly(self, job: Job, progress: Progress) -> list[Any] | None:
        if self._results is None or self._clip_group is not None:
            return None
        lists = [group["params"] for group in self.param_groups]
        stepped = _core.lamb_step(
            self._scratch, job, progress.values, self._results.values, lists, self.state
        )
        return None if stepped is None else [(stepped, self._results)]

    def _step_in_phases(self, job: Job) -> list[Any]:
        progress = self._make_current()
        with torch.inference_mode(False), torch.no_grad():
            step = PhasedStep(self._scratch, self.param_groups, self.state, job, progress.values)
            return step.take(self._clip_group)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _make_current(self) -> Progress:
        """Catches up with changes to the groups, and to the device that the parameters are on."""
        groups, parameters = self.param_groups, self._parameters()
        with torch.inference_mode(False), torch.no_grad():
            devices = (_sharding.local_part(parameter).device for parameter in parameters)
            device = next((each for each in devices if each.type == "cuda"), torch.device("cpu"))
            if self._progress is None or not self._progress.fits(groups, device):
                refuse_if_capturing(device)
                self._progress, self._results, self._last = Progress(groups, device), None, None
            if not self._progress.is_current(groups):
                refuse_if_capturing(device)
                self._progress.adopt(groups)
            if self._results is None or self._results.capacity < len(parameters):
                self._results = Results(len(parameters), device)
        return self._progress

    @property
    def skipped_steps(self) -> int:
        """How many steps were dropped for a NaN or infinite gradient. Overflows that a GradScaler
        found are not counted. Like the other readings, it waits for the device."""
        return int(self.param_groups[0].get("skipped_steps", 0))

    @property
    def gradient_norm(self) -> float | None:
        """The last step's norm of all gradients, unscaled and before clipping; or None if there
        was no step, or no clipping."""
        if self._last is None or self._progress is None or not self._last.job.max_grad_norm:
            return None
        return float(self._progress.gradient_norm)

    @property
    def trust_ratios(self) -> dict[Tensor, float]:
        """The trust ratio of each parameter that the last step updated."""
        if self._last is None or self._last.job.found_inf:
            return {}
        if not math.isfinite(self.gradient_norm or 0):
            return {}
        return {
            parameter: ratio
            for parameters, results in self._last.results
            for parameter, ratio in zip(parameters, results.trust_ratios.tolist(), strict=False)
            if parameter is not None
        }

    def state_dict(self) -> dict[str, Any]:
        """It holds every trainable parameter's state, stepped or not, because a distributed
        checkpoint loads only what the state dict already has a place for."""

        def complete(_: Optimizer) -> None:
            parameters = dict.fromkeys(self._parameters())
            for replaced in self.state.keys() - parameters.keys():
                del self.state[replaced]
            with torch.inference_mode(False), torch.no_grad():
                for parameter in parameters:
                    state = self.state.get(parameter, {})
                    if state or parameter.requires_grad:
                        self.state[parameter] = fitted_state(parameter, state, state)

        def export(_: Optimizer, state_dict: dict[str, Any]) -> None:
            _checkpoint.make_portable(state_dict)

        # As the innermost hooks, so that the user's see and make finished state dicts.
        with (
            self.register_state_dict_pre_hook(complete),
            self.register_state_dict_post_hook(export, prepend=True),
        ):
            return super().state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Also takes the state dicts of timm's, apex's and DeepSpeed's LAMB, and of Adam."""
        states: dict[Tensor, Any] = {}

        # PyTorch would cast the state to the parameters' dtypes, so it does not get to see it.
        def withhold(_: Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
            with torch.inference_mode(False), torch.no_grad():
                groups, loaded, notes = _checkpoint.read(saved, self.param_groups, self.state)
            for note in notes:
                warnings.warn(f"In the state dict that Lamb loads, {note}", stacklevel=1)
            states.update(loaded)
            return {"state": {}, "param_groups": groups}

        def install(_: Optimizer) -> None:
            self.state.update(states)
            for name in ("max_grad_norm", "max_lr_snapshot"):
                self.defaults[name] = self.param_groups[0][name]

        with (
            self.register_load_state_dict_pre_hook(withhold),
            self.register_load_state_dict_post_hook(install, prepend=True),
        ):
            super().load_state_dict(state_dict)
