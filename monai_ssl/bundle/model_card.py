"""A trained run's model card."""

import sys
from itertools import batched

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from data_prep.io.orientation import PLANES
from data_prep.labels.label_map import format_label_value
from monai_ssl.bundle.methods_paragraph import format_methods_paragraph
from monai_ssl.config.record import RunRecord
from monai_ssl.config.sections import GridConfig, ScalingConfig
from monai_ssl.config.template import TEMPLATE_DIRECTORY
from monai_ssl.reports.table import format_markdown_table
from monai_ssl.run_directory import RunFolder


def _format_validation_dice(record: RunRecord) -> str:
    if record.validation_dice is None:
        return "It was not validated."
    subject = (
        "Its members' cross-validated mean Dice" if record.members > 1 else "Its mean Dice on the validation cases"
    )
    text = f"{subject} is {record.validation_dice:.3f}"
    if record.validation_dice_on_positives is not None:
        text += f", and {record.validation_dice_on_positives:.3f} on those whose ground truth has the structure"
    return f"{text}." + (
        " The ground truth was partial: only annotated voxels count." if record.validation_is_partial else ""
    )


def _get_plane_axis(grid: GridConfig) -> int | None:
    """Return the axis of a (C, superior, anterior, right) volume that comes first, or None for the coarsest."""
    plane = grid.plane if grid.spatial_dims == 2 else "axial"
    return PLANES.index(plane) + 1 if plane else None


def _list_windows(scaling: ScalingConfig) -> list[list[tuple[float, ...]] | None]:
    """Return the (low, high) ranges, or None for percentiles, of each part that is normalized on its own."""
    windows = scaling.windows or (None,) * scaling.channels
    return [list(batched(window, 2)) if window else None for window in (windows if scaling.volumes else windows[:1])]


def format_model_card(run: RunFolder, is_standalone: bool = False) -> str:
    """Return the Markdown of a docs/README.md.

    Args:
        run: The run that it describes.
        is_standalone: Whether it is for an exported bundle, which runs without this package.
    """
    record = run.read_record()
    labels = run.read_labels()
    plan = record.plan.apply_prediction_zoom()
    rows = [
        {"Class": index, "Name": name, "Value in masks": format_label_value(value)}
        for index, (name, value) in enumerate(zip(labels.names, labels.values, strict=True))
    ]
    channel_rows = [{"Channel": index, "Name": name} for index, name in enumerate(run.read_channel_names())]
    class_values = labels.get_numeric_values()
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # The script receives only numbers, and no text of the user's.
    return environment.get_template("model_card.md.jinja").render(
        validation=_format_validation_dice(record),
        channel_table=format_markdown_table(channel_rows) if channel_rows else "",
        class_table=format_markdown_table(rows),
        methods_paragraph=format_methods_paragraph(run),
        is_standalone=is_standalone,
        python_version=f"{sys.version_info.major}.{sys.version_info.minor}",
        is_built_in=plan.network.target.startswith("monai_ssl."),
        grid=plan.grid,
        scaling=plan.scaling,
        inferer=plan.inferer,
        patch=plan.patch,
        plane_axis=_get_plane_axis(plan.grid),
        windows=_list_windows(plan.scaling),
        class_values=class_values.tolist(),
        class_dtype=class_values.dtype.name,
        has_color_values=any(isinstance(value, tuple) for value in labels.values),
    )
