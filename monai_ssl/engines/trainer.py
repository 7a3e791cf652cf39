"""The training loop of every method."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Literal, Protocol, TypedDict, runtime_checkable

import numpy as np
import torch
from ignite.engine import Events
from monai.engines import SupervisedTrainer
from monai.engines.utils import IterationEvents
from torch import Tensor

from data_prep.errors import InputError, raise_if_errors
from monai_ssl import distributed
from monai_ssl.allocator import configure_malloc
from monai_ssl.config.options import TrainOptions
from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.engines.interface import MethodInterface
from monai_ssl.engines.progress import ProgressTracker
from monai_ssl.engines.validator import Validator
from monai_ssl.errors import is_disk_full
from monai_ssl.hardware import create_autocast, move_to_device
from monai_ssl.optim.optimizers import create_optimizers
from monai_ssl.optim.schedules import set_learning_rates
from monai_ssl.run_directory import RunFolder


@runtime_checkable
class Stateful(Protocol):
    """A component that a checkpoint saves."""

    def state_dict(self) -> Any:
        """Return the state."""

    def load_state_dict(self, state: Any, /) -> object:
        """Restore `state`."""


class StepOutput(TypedDict):
    """The trainer's `state.output`.

    Attributes:
        loss: The total loss.
        losses: Each term before weighting, by name.
        unlabeled_weight: The weight of the unsupervised terms, or 0 if there were none.
    """

    loss: Tensor
    losses: dict[str, Tensor]
    unlabeled_weight: float


def seed_torch(*entropy: int) -> None:
    """Seed torch's global generators from the numbers in `entropy`."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    # `torch.manual_seed` would spend a millisecond on queuing the call for each unused device type.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    if torch.backends.mps.is_available():
        torch.mps.manual_seed(seed)


class SemiSupervisedTrainer(SupervisedTrainer):
    """Trains a method until the budget is spent. `state.metrics` holds what the handlers measured after a step.

    Args:
        method: The networks and their losses.
        sampler: The batches.
        tracker: The budget.
        validator: Scores the method's inference network.
        run_directory: Where handlers write.
        options: The seed, the precision, and whether to compile and to resume.
        handlers: Objects with an `attach` method.
        max_epochs: With `epoch_length`, lets a caller such as MONAI FL train some steps at a time.
        epoch_length: The steps of an epoch. Epochs mean nothing to the methods.

    Attributes:
        exit_stack: Callbacks that run when training stops, whatever the cause.
    """

    def __init__(
        self,
        method: MethodInterface,
        sampler: PatchBatchSampler,
        tracker: ProgressTracker,
        validator: Validator,
        run_directory: RunFolder,
        options: TrainOptions,
        handlers: Sequence[object] = (),
        max_epochs: int = 10**9,
        epoch_length: int = 50,
    ) -> None:
        self.method = move_to_device(method, sampler.device)
        self.sampler = sampler
        self.tracker = tracker
        self.validator = validator
        self.run_directory = run_directory
        self.options = options
        self.handlers = [handler for handler in handlers if handler is not None]
        self.optimizers = create_optimizers(method.students, method.plan.optimizer, method.discriminator)
        self.exit_stack = ExitStack()
        if options.compile:
            for network in dict.fromkeys([*method.students, method.labeling_network]):
                network.compile(dynamic=False)
        super().__init__(
            device=sampler.device,
            max_epochs=max_epochs,
            train_data_loader=sampler,  # type: ignore[arg-type]
            network=method.network,
            optimizer=self.optimizers[0],
            loss_function=method.loss,
            epoch_length=epoch_length,
            train_handlers=self.handlers,
            decollate=False,
        )
        self.logger.setLevel(logging.CRITICAL)  # Ignite would print each error a second time.
        self.add_event_handler(Events.STARTED, lambda: tracker.start())
        self.add_event_handler(Events.ITERATION_COMPLETED, lambda: self.terminate() if tracker.is_done else None)

    def get_handler[T](self, cls: type[T]) -> T | None:
        """Return the first handler that is an instance of `cls`, if there is one."""
        return next((handler for handler in self.handlers if isinstance(handler, cls)), None)

    def get_stateful_components(self) -> dict[str, Stateful]:
        """Return everything that a checkpoint saves, by name."""
        components = [*self.optimizers, *(handler for handler in self.handlers if isinstance(handler, Stateful))]
        numbered = {f"{type(component).__name__}-{index}": component for index, component in enumerate(components)}
        return {"method": self.method, "progress": self.tracker, **numbered}

    def run(self) -> None:  # type: ignore[override]
        """Lock the run directory, build the cache and train."""
        if self.options.dataset_dir is None:
            raise InputError("There is no dataset. Give the output of `monai-ssl prepare` with --dataset_dir.")
        if self.options.output_dir is None:
            raise InputError("There is no directory for the run. Give one with --output_dir RUN.")
        if not self.sampler.cache.labeled:
            raise InputError("The dataset has no labeled training case. `monai-ssl suggest` picks the first to label.")
        configure_malloc(keep_large_blocks=True)
        torch.set_flush_denormal(True)  # Gradients of confident pixels are often denormal, which is slow on a CPU.
        try:
            with self.exit_stack:
                self.exit_stack.callback(torch.set_flush_denormal, False)
                self.exit_stack.enter_context(self._set_compiler_stance("force_eager"))  # Scans vary in size.
                self._lock_run_directory()
                self.sampler.cache.build()
                self.method.train()
                super().run()
        except OSError as error:
            if not is_disk_full(error):
                raise
            path = self.run_directory.path
            raise InputError(f"The disk of {path} is full. Free some space and use --resume.") from error

    def _set_compiler_stance(self, stance: Literal["default", "force_eager"]) -> AbstractContextManager:
        return torch.compiler.set_stance(stance) if self.options.compile else nullcontext()

    def _lock_run_directory(self) -> None:
        errors = []
        if distributed.get_rank() == 0:
            try:
                self.run_directory.check_writable(self.options.resume or self.tracker.step > 0)
                self.exit_stack.enter_context(self.run_directory.acquire_lock())
            except InputError as error:
                errors.append(str(error))
        raise_if_errors(distributed.all_gather(errors))

    def _compute_loss(self, batch: Batch, progress: float) -> tuple[Tensor, StepOutput]:
        try:
            with create_autocast(self.state.device, self.options.precision), self._set_compiler_stance("default"):
                terms = self.method(batch, progress)
        except RuntimeError as error:
            if not self.options.compile:
                raise
            raise InputError(f"The compiled step failed: {str(error)[:120]!r}. Train without --compile.") from error
        weight = self.method.get_unlabeled_weight(progress)
        total = terms.compute_total(weight)
        losses = {name: term.detach() for name, term in (terms.supervised | terms.unsupervised).items()}
        return total, StepOutput(
            loss=total.detach(), losses=losses, unlabeled_weight=weight if terms.unsupervised else 0
        )

    def _iteration(self, engine: SupervisedTrainer, batch: Batch) -> StepOutput:  # type: ignore[override]
        # Every draw is a function of these three numbers, so a checkpoint needs no random or sampler state.
        seed_torch(self.options.seed, self.tracker.step + 1, distributed.get_rank())
        progress = self.tracker.progress
        self.state.metrics = {}
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        loss, output = self._compute_loss(batch, progress)
        self.state.output = output
        self.fire_event(IterationEvents.LOSS_COMPLETED)
        loss.backward()
        self._synchronize_ranks()
        self.fire_event(IterationEvents.BACKWARD_COMPLETED)
        for optimizer in self.optimizers:
            set_learning_rates(optimizer, self.method.plan.schedule, progress)
            optimizer.step()
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        self.tracker.advance_step()
        return output

    def _synchronize_ranks(self) -> None:
        """Average gradients and BatchNorm statistics. Unlike DDP, this allows any number of passes and networks."""
        if distributed.get_world_size() > 1:
            gradients = [parameter.grad for parameter in self.method.parameters() if parameter.grad is not None]
            statistics = [buffer for name, buffer in self.method.named_buffers() if "running_" in name]
            distributed.all_reduce_mean_(gradients + statistics)
