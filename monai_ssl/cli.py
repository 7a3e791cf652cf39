"""The `monai-ssl` command: argument parsing and printing only."""

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import monai_ssl
from data_prep.cli import add_prepare_parser, add_score_arguments
from monai_ssl.allocator import configure_malloc
from monai_ssl.config.methods import DEFAULT_METHOD, METHODS
from monai_ssl.errors import find_input_error

if TYPE_CHECKING:
    from monai_ssl.metrics import ScoreSummary
    from monai_ssl.workflows.suggest import Suggestion

Subparsers = argparse._SubParsersAction


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


class _SettingAction(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        name, separator, text = values.partition("=")
        if not separator:
            parser.error(f"--set takes NAME=VALUE, not {values!r}")
        try:
            value = json.loads({"True": "true", "False": "false"}.get(text, text))
        except ValueError:
            value = text
        namespace.settings = (namespace.settings or {}) | {name: value}


def _parse_list[T](parse_item: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse(text: str) -> list[T]:
        return [parse_item(item) for item in text.split(",")]

    parse.__name__ = "comma-separated"  # argparse shows it in its error message.
    return parse


def _print_scores(scores: "ScoreSummary") -> None:
    from monai_ssl.metrics import format_scores

    print(format_scores(scores))


def _print_suggestions(suggestions: Sequence["Suggestion"]) -> None:
    for suggestion in suggestions:
        slices = ", ".join(str(index + 1) for index in suggestion["slices"])
        details = f", slice {slices}" if slices else ""
        if suggestion["uncertainty"] is not None:
            details += f" (uncertainty {suggestion['uncertainty']:.3f})"
        print(f"{suggestion['rank']}. {suggestion['case']}{details}")
        print(f"   {suggestion['image']}\n   {suggestion['draft']}")


def _print_paths(paths: Sequence[Path]) -> None:
    print(*paths, sep="\n")


def _add_command(
    commands: Subparsers, name: str, description: str, print_result: Callable = print, function_name: str | None = None
) -> argparse.ArgumentParser:
    """Return the parser of a command whose arguments are the keywords of a public function."""

    def handle_command(arguments: argparse.Namespace) -> None:
        options = {key: value for key, value in vars(arguments).items() if key != "handler" and value is not None}
        as_json = options.pop("json", False)
        configure_malloc(keep_large_blocks=False)
        result = getattr(monai_ssl, function_name or name)(**options)
        if as_json:
            print(json.dumps(result, indent=2))
        else:
            print_result(result)

    parser = commands.add_parser(name, help=description, description=description)
    parser.set_defaults(handler=handle_command)
    return parser


def _add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda:N or mps (default: CUDA if available)")


def _add_training_arguments(parser: argparse.ArgumentParser, output_name: str) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a dataset from `prepare`")
    add("--out", type=Path, required=True, metavar=output_name)
    add("--network", metavar="N", help="unet, light_unet[_3d], light_vit, efficient_unet, segmenter, or a dotted path")
    add("--encoder", metavar="NAME", help="a timm name, in place of the network's default encoder")
    add("--recipe", choices=("planned", "polyp_paper", "cardiac_paper"), help="default: planned, derived from the data")
    add_budget = parser.add_mutually_exclusive_group().add_argument
    add_budget("--steps", type=int, metavar="N", help="a reproducible budget (default: the recipe's)")
    add_budget("--minutes", type=float, metavar="M", help="a budget in wall-clock time")
    add_weights = parser.add_mutually_exclusive_group().add_argument
    add_weights("--weights", type=Path, metavar="DIR", help="take pretrained weights from the output of `weights`")
    add_weights("--no-pretrained", dest="weights", action="store_const", const=False, help="start from random weights")
    add("--init-from", type=Path, metavar="RUN", help="start from an earlier run's weights")
    add("--unlabeled", type=int, metavar="N", help="use at most N unlabeled cases")
    add("--precision", choices=("auto", "bf16", "fp32"), help="default: bf16 where the hardware has it")
    add("--compile", action="store_const", const=True, help="use torch.compile, for long runs on a GPU")
    add("--checkpoint-every", type=int, metavar="STEPS", help="default: every minute")
    add("--validations", type=int, metavar="N", help="the number of validations, including the last (default: 4)")
    add("--set", dest="settings", action=_SettingAction, metavar="NAME=VALUE", help="such as optimizer.lr=1e-3")
    _add_device_argument(parser)


def _add_training_commands(commands: Subparsers) -> None:
    train = _add_command(commands, "train", "train a model; the run is a MONAI bundle")
    description = "score each labeled case by a model that never saw its patient, and keep the ensemble"
    cross_validate = _add_command(commands, "cross-validate", description, _print_scores, "cross_validate")
    for parser, output_name in ((train, "RUN"), (cross_validate, "DIR")):
        _add_training_arguments(parser, output_name)
        add = parser.add_argument
        add("--method", choices=METHODS, metavar="M", help=f"{', '.join(METHODS)} (default: {DEFAULT_METHOD})")
        add("--seed", type=int, metavar="S", help="default: 0")
        add("--labeled", type=int, metavar="N", help="keep the masks of the first N patients or images only")
        add("--resume", action="store_true", help="continue the run in --out")
    cross_validate.add_argument("--folds", type=int, metavar="K", help="default: 5, or one per patient for up to 6")
    cross_validate.add_argument("--json", action="store_true", help="print every score as JSON")

    parser = _add_command(commands, "compare", "train and score several methods at an equal budget")
    _add_training_arguments(parser, "DIR")
    add = parser.add_argument
    add("--methods", type=_parse_list(str), required=True, metavar="M,...")
    add("--seeds", type=int, metavar="N", help="default: 1")
    add("--labeled", type=_parse_list(int), metavar="N,...", help="labeled patients or images (default: all)")
    add("--split", metavar="S", help="default: test, or validation if there is no test case")


def _add_inference_commands(commands: Subparsers) -> None:
    predict = _add_command(commands, "predict", "write masks for scans", _print_paths)
    add = predict.add_argument
    add("run", type=Path, metavar="RUN")
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="files or directories")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--probabilities", action="store_true", help="also write each class's probability")
    add("--overwrite", action="store_true", help="replace earlier masks in --out")
    add("--spacing", type=_parse_list(float), metavar="X,Y,Z", help="every volume's spacing in mm, in place of its own")
    add("--series", metavar="REGEX", help="use only the DICOM series whose description matches")
    add("--channels", metavar="NAMES", help="the names of the channels' files or series (default: as in training)")
    add("--rtstruct", action="store_true", help="also write an RT Structure Set for each DICOM volume")
    add("--seg-nrrd", action="store_true", help="also write a 3D Slicer segmentation, with names and colors")
    add("--no-review", dest="review", action="store_false", help="omit review.html, which shows patients")
    add("--terminology", type=Path, metavar="CSV", help="the colors and coded concepts of classes")

    evaluate = _add_command(commands, "evaluate", "score a run on labeled cases", _print_scores)
    add = evaluate.add_argument
    add("run", type=Path, metavar="RUN")
    add("--data", type=Path, metavar="DATA", help="default: the dataset that the run was trained on")
    add("--split", metavar="S", help="default: test, or validation if there is no test case")

    score = _add_command(commands, "score", "compare masks with their ground truth", _print_scores)
    add_score_arguments(score)

    for parser in (predict, evaluate):
        parser.add_argument("--plain", action="store_true", help="without test-time augmentation and post-processing")
        _add_device_argument(parser)
    for parser in (evaluate, score):
        parser.add_argument("--json", action="store_true", help="print every score as JSON")


def _add_pick_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="DATA_OR_RUN", help="a dataset, or a run that adds uncertainty and drafts")
    add("--data", type=Path, metavar="DATA", help="with a run (default: the dataset that it was trained on)")
    add_amount = parser.add_mutually_exclusive_group().add_argument
    add_amount("--count", type=int, metavar="N", help="pick N whole images or volumes (default: 5)")
    add_amount("--slices", type=int, metavar="N", help="pick N slices, spread over the volumes")
    _add_device_argument(parser)


def _add_suggest_command(commands: Subparsers) -> None:
    parser = _add_command(commands, "suggest", "pick the slices or cases to label next", _print_suggestions)
    _add_pick_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the drafts (default: in DATA or RUN/private)")


def _add_serve_command(commands: Subparsers) -> None:
    parser = _add_command(commands, "serve", "serve a labeling round to 3D Slicer through MONAI Label")
    _add_pick_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new directory, or an earlier one to continue")
    add("--host", metavar="IP", help="default: 127.0.0.1, which only this machine can reach")
    add("--port", type=int, metavar="N", help="default: 8000")


def _add_output_commands(commands: Subparsers) -> None:
    export = _add_command(commands, "export", "write the bundle to share, with ONNX and TorchScript")
    export.add_argument("run", type=Path, metavar="RUN")
    weights = _add_command(
        commands, "weights", "download pretrained weights for offline use", _print_paths, "download_weights"
    )
    weights.add_argument("--encoder", dest="encoders", action="append", metavar="NAME", help="default: all defaults")
    bundles = _add_command(commands, "bundles", "write each method's untrained bundle", function_name="write_bundles")
    for parser in (export, weights, bundles):
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")


def create_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog="monai-ssl", description="Semi-supervised medical image segmentation for MONAI.")
    parser.add_argument("--version", action="version", version=monai_ssl.__version__)
    commands = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")
    demo = _add_command(commands, "demo", "prepare, train, predict and score on a synthetic heart", _print_scores)
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: demo")
    add_prepare_parser(commands)
    _add_suggest_command(commands)
    _add_serve_command(commands)
    _add_training_commands(commands)
    _add_inference_commands(commands)
    _add_output_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status of the command in `argv`, which defaults to the process's arguments."""
    arguments = create_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Case names may not fit the terminal's encoding.
    try:
        arguments.handler(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
        sys.stdout = None
        return 141
    except (Exception, KeyboardInterrupt) as error:
        if (input_error := find_input_error(error)) is None:
            raise
        print(f"monai-ssl: {str(input_error) or 'Interrupted.'}", file=sys.stderr)
        return 130 if isinstance(input_error, KeyboardInterrupt) else 1
    return 0
