"""The arguments of `prepare` and `score`. Heavy libraries are imported only when a command runs."""

import argparse
import signal
import sys
from functools import partial
from pathlib import Path

from data_prep.labels.options import add_read_arguments

# The description of each published dataset, and what --labeled counts in it.
_PUBLISHED_SOURCES = {
    "acdc": ("ACDC cardiac MR, in the standard split", "patients"),
    "kvasir": ("Kvasir-SEG polyps, split 80/10/10", "images"),
    "clinicdb": ("CVC-ClinicDB polyps, split 80/10/10", "images"),
}


def add_prepare_parser(subparsers: argparse._SubParsersAction) -> None:
    """Add the `prepare` command, whose `handler` default takes the parsed namespace.

    Args:
        subparsers: The commands of the main parser.
    """
    description = "convert image and mask files to a dataset"
    prepare_parser = subparsers.add_parser("prepare", help=description, description=description)
    sources = prepare_parser.add_subparsers(dest="kind", required=True, title="sources")
    for kind, (description, unit) in _PUBLISHED_SOURCES.items():
        parser = sources.add_parser(kind, help=description, description=description)
        parser.add_argument("source", type=Path, metavar="SOURCE", help="the unpacked download")
        _add_dataset_arguments(parser, unit)
        if kind == "clinicdb":
            parser.add_argument(
                "--split-by",
                choices=("sequence", "frame"),
                help="keep each video in one split (default), or split frames at random as most papers do",
            )
    description = "your own images and masks, or a Decathlon or nnU-Net dataset"
    epilog = "An existing dataset reuses its options and corrections. Repeat --masks and --skip-bad if they apply."
    _add_folder_arguments(sources.add_parser("folder", help=description, description=description, epilog=epilog))
    for parser in sources.choices.values():
        # The main parser adds its own keys to the namespace, so the handler needs the names of this parser's.
        option_names = list(vars(parser.parse_args(["SOURCE", "--out", "DATA"])))
        parser.set_defaults(handler=partial(_run_prepare, option_names))


def add_score_arguments(parser: argparse.ArgumentParser) -> None:
    """Add one argument per parameter of `monai_ssl.score`. Each option defaults to None.

    Args:
        parser: The parser of the `score` command.
    """
    add_argument = parser.add_argument
    add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a predicted mask, or a directory of them")
    add_argument("truths", type=Path, metavar="TRUTHS", help="a true mask, or a directory of them")
    add_argument(
        "--allow-missing",
        action="store_true",
        default=None,
        help="score only the cases that have both a prediction and a true mask",
    )
    _add_mask_arguments(parser)


def _add_dataset_arguments(parser: argparse.ArgumentParser, unit: str) -> None:
    add_argument = parser.add_argument
    add_argument("--out", type=Path, required=True, metavar="DATA", help="the dataset directory to write")
    add_argument("--labeled", type=int, metavar="N", help=f"keep the masks of only N training {unit} (default: all)")
    add_argument("--seed", type=int, metavar="S", help="the seed of the split and the labeled cases (default: 0)")


def _add_folder_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_flag = partial(add_argument, action=argparse.BooleanOptionalAction)
    add_argument("source", type=Path, metavar="IMAGES", help="the image directory; subdirectories are searched")
    add_argument("--masks", type=Path, metavar="MASKS", help="the mask directory (default: among the images)")
    _add_dataset_arguments(parser, "groups")
    add_argument("--validation", type=float, metavar="FRACTION", help="of the labeled groups (default: 0.2)")
    add_argument("--test", type=float, metavar="FRACTION", help="of the labeled groups (default: 0)")
    add_flag("--single-object", help="each class is one connected component in every image")
    add_argument("--table", type=Path, metavar="CSV", help="a table with the columns image, mask, group and split")
    add_flag("--fill-groups", help="an empty group cell of the table repeats the one above, as merged cells do")
    add_argument("--series", metavar="REGEX", help="use only the DICOM series whose description matches")
    add_argument("--channels", metavar="NAMES", help="one case from several files or series, such as flair,t1,t2")
    add_flag("--merge-masks", help="merge several masks of one image, such as x_mask and x_mask_1")
    _add_mask_arguments(parser)
    add_argument("--corrections", type=Path, metavar="DIR", help="add the drafts of `suggest` that you corrected")
    add_argument("--accept-drafts", action="store_true", help="accept drafts that you checked and did not change")
    add_argument("--resplit", action="store_true", help="draw a new split in an existing dataset")
    add_argument("--reset-options", action="store_true", help="discard the options that an existing dataset stores")


def _add_mask_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("--classes", metavar="NAMES", help="such as liver,tumor or 1=liver,255=ignore or #ff0000=artery")
    add_argument(
        "--group-pattern",
        metavar="REGEX",
        help="finds the patient or video in a case name: 'patient\\d+', '^[^/]+' for the top subdirectory, "
        "or '.+' for one patient per image (default: inferred from the names)",
    )
    add_argument("--mask-suffix", metavar="TEXT", help="the suffix of mask names, if not _mask, _gt, _seg or _label")
    add_read_arguments(parser)
    add_argument(
        "--sparse-slices", action=argparse.BooleanOptionalAction, help="empty slices are unlabeled, and not background"
    )
    add_argument("--skip-bad", action="store_true", default=None, help="exclude and list the cases that cannot be used")


def _run_prepare(option_names: list[str], args: argparse.Namespace) -> None:
    from data_prep.dataset.contact_sheet import CONTACT_SHEET
    from data_prep.dataset.summary import SUMMARY
    from data_prep.sources import prepare_source

    # By default, SIGTERM ends the process without removing the staged copies of the scans.
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        dataset = prepare_source(args.kind, **{name: getattr(args, name) for name in option_names})
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    print((dataset.directory / SUMMARY).read_text(encoding="utf-8"))
    print(f"Wrote {args.out}. Check the masks in {args.out / CONTACT_SHEET}")
