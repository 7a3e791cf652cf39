"""The standard mean-teacher step (U-Net, 12 + 12 images of 256x256) beside the same step in plain fp32 PyTorch.

    python benchmarks/training_step.py DATA [--peers PYTHON]

DATA is a prepared ACDC dataset. Each loop runs in a process of its own. Ours includes cropping and augmenting the
batch; the others get theirs for free. PYTHON is the interpreter of an environment with PyMIC.
"""

import argparse
import copy
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from ignite.engine import Events
from monai.bundle import ConfigWorkflow

from monai_ssl.allocator import configure_malloc
from monai_ssl.bundle.rendering import render_bundle
from monai_ssl.hardware import has_native_bf16, pick_device
from monai_ssl.networks import UNet

DEVICE = pick_device()
GPU = DEVICE.type == "cuda"
WARM_UP_BLOCKS = 4 if GPU else 1
BLOCK_STEPS = 25 if GPU else 1  # Synchronizing a GPU at every step would serialize it with the host.


def get_time() -> float:
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


class PlainUNet(UNet):
    """The same layers as they are usually written: torch's dropout, and skips joined by `cat`."""

    def __init__(self) -> None:
        super().__init__(1, 4)
        for block in [*self.down, *self.up]:
            block[3] = torch.nn.Dropout(block[3].threshold / 256)

    def decode(self, features: list[torch.Tensor]) -> torch.Tensor:
        x = features[-1]
        for reduce, block, skip in zip(self.reduce, self.up, features[-2::-1], strict=True):
            x = block(torch.cat([skip, F.interpolate(reduce(x), scale_factor=2, mode="bilinear")], 1))
        return self.head(x)


def time_plain_loop(data: str, block_count: int) -> list[float]:
    student = PlainUNet().to(DEVICE)
    teacher = copy.deepcopy(student).requires_grad_(False)
    optimizer = torch.optim.SGD(student.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    images, labels = torch.rand(24, 1, 256, 256, device=DEVICE), torch.randint(4, (12, 256, 256), device=DEVICE)
    times = [get_time()]
    for _ in range(block_count * BLOCK_STEPS):
        logits = student(images)
        probabilities = logits.softmax(1)
        with torch.no_grad():
            target = teacher(images[12:] + (0.1 * torch.randn_like(images[12:])).clamp(-0.2, 0.2)).softmax(1)
        value, ground_truth, axes = probabilities[:12], F.one_hot(labels, 4).permute(0, 3, 1, 2), (0, 2, 3)
        dice = 1 - (2 * (value * ground_truth).sum(axes) / (value.square().sum(axes) + ground_truth.sum(axes))).mean()
        loss = (F.cross_entropy(logits[:12], labels) + dice) / 2 + 0.1 * F.mse_loss(probabilities[12:], target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for mean, value in zip(teacher.parameters(), student.parameters(), strict=True):
            mean.data.mul_(0.99).add_(value.data, alpha=0.01)
        loss.item()
        times.append(get_time())
    return times[::BLOCK_STEPS]


def time_tuned_loop(data: str, block_count: int) -> list[float]:
    configure_malloc(keep_large_blocks=True)
    torch.backends.cudnn.benchmark = True
    return time_plain_loop(data, block_count)


def time_trainer(data: str, block_count: int, compile: bool = False) -> list[float]:
    with tempfile.TemporaryDirectory() as directory:
        config = render_bundle("mean_teacher", Path(directory) / "bundle")
        options = {"dataset_dir": Path(data), "output_dir": Path(directory) / "run", "recipe": "cardiac_paper"}
        workflow = ConfigWorkflow(str(config), logging_file=False, network="unet", compile=compile, **options)
        workflow.initialize()
        trainer, times = workflow.trainer, []
        trainer.method.start = 0  # The recipe's first 1,000 steps have no unlabeled term, and would be faster.
        trainer.add_event_handler(Events.ITERATION_COMPLETED(every=BLOCK_STEPS), lambda: times.append(get_time()))
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=(block_count + 1) * BLOCK_STEPS), trainer.terminate)
        workflow.run()
    return times


def time_compiled_trainer(data: str, block_count: int) -> list[float]:
    return time_trainer(data, block_count, compile=True)


LOOPS = {"plain": time_plain_loop, "tuned": time_tuned_loop, "ours": time_trainer}
if GPU:
    LOOPS["compiled"] = time_compiled_trainer

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument(
        "--blocks",
        dest="block_count",
        type=int,
        default=7 if GPU else 3,
        help=f"timed blocks of {BLOCK_STEPS} steps, after {WARM_UP_BLOCKS} to warm up",
    )
    parser.add_argument("--peers")
    parser.add_argument("--loop", choices=LOOPS)
    args = parser.parse_args()
    if args.loop:
        times = LOOPS[args.loop](args.data, WARM_UP_BLOCKS + args.block_count)[WARM_UP_BLOCKS:]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        peak = torch.cuda.max_memory_reserved() / 2**30 if GPU else peak
        print(statistics.median(after - before for before, after in pairwise(times)) / BLOCK_STEPS, peak)
    else:
        results = {}
        for name in LOOPS:
            output = subprocess.check_output([sys.executable, *sys.argv, "--loop", name], text=True)
            results[name] = [float(value) for value in output.split()[-2:]]
        if args.peers:
            output = subprocess.check_output([args.peers, Path(__file__).parent / "peers" / "pymic_step.py"], text=True)
            results["PyMIC"] = [float(value) for value in output.split()[-2:]]
        print(f"{DEVICE}, {torch.get_num_threads()} threads, {'bf16' if has_native_bf16(DEVICE) else 'no bf16'}")
        for name, (seconds, peak) in results.items():
            print(f"{name:8}{1000 * seconds:8.1f} ms a step{seconds / results['ours'][0]:7.2f}x ours{peak:6.1f} GB")
