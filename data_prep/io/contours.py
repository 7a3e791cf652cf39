"""Convert between a binary 2D mask and polygons. A vertex is (row, column), with pixel centers at integers."""

import numpy as np
from scipy import ndimage
from skimage import measure

# In pixels. It keeps a center that lies on an edge inside, however the coordinates were rounded.
_TOLERANCE = 0.002

type _Vertex = tuple[float, ...]


def fill_polygon(vertices: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column indices of the pixels whose centers lie in a polygon or on its edge.

    This scanline fill replaces `skimage.draw.polygon`, which tests every pixel against every edge and so takes minutes
    for the body contours of one CT.

    Args:
        vertices: Shape (N, 2).
        shape: The image size.
    """
    starts = vertices
    ends = np.roll(vertices, -1, axis=0)
    low = np.ceil(vertices.min(axis=0) - _TOLERANCE).clip(0, shape).astype(int)
    high = np.floor(vertices.max(axis=0) + 1 + _TOLERANCE).clip(0, shape).astype(int)
    rows = np.arange(low[0], high[0])
    changes = np.zeros((len(rows), high[1] - low[1] + 1), np.int32)
    for offset in (-_TOLERANCE, _TOLERANCE):
        scanlines = rows[:, None] + offset
        row_indices, edges = np.nonzero((starts[:, 0] <= scanlines) != (ends[:, 0] <= scanlines))
        steps = ends[edges] - starts[edges]
        columns = starts[edges, 1] + steps[:, 1] * ((rows[row_indices] - starts[edges, 0]) / steps[:, 0]).clip(0, 1)
        # Each row has an even number of crossings, which alternately enter and leave the polygon.
        crossings = columns[np.lexsort((columns, row_indices))].reshape(-1, 2)
        spans = (
            np.floor(crossings + np.array([1 - _TOLERANCE, 1 + _TOLERANCE])).clip(low[1], high[1]).astype(int) - low[1]
        )
        np.add.at(changes, (row_indices.reshape(-1, 2), spans), [1, -1])
    row_indices, column_indices = np.nonzero(changes.cumsum(axis=1))
    return row_indices + low[0], column_indices + low[1]


def trace_polygons(mask: np.ndarray) -> list[np.ndarray]:
    """Return one polygon per connected component. Each hole is joined to it by a channel of zero width.

    This is DICOM's keyhole technique, which keeps the holes also in readers that add nested contours.

    Args:
        mask: A boolean image.
    """
    components, _ = ndimage.label(mask)
    polygons = []
    for number, box in enumerate(ndimage.find_objects(components), 1):
        vertices = np.array(_trace_component(np.pad(components[box] == number, 1)))
        steps = np.diff(vertices, axis=0, prepend=vertices[-1:], append=vertices[:1])
        is_corner = (np.sign(steps[1:]) != np.sign(steps[:-1])).any(axis=1)
        polygons.append(vertices[is_corner] + [box[0].start - 1, box[1].start - 1])
    return polygons


def _trace_component(component: np.ndarray) -> list[_Vertex]:
    rings = [list(map(tuple, ring[:-1].tolist())) for ring in measure.find_contours(component, 0.5)]
    outline, *holes = sorted(rings, key=min)
    for hole in holes:
        # The channel leads up from the hole's top, to the outline or to a hole that is already part of it.
        top = hole.index(min(hole))
        row, column = hole[top]
        background_row = np.flatnonzero(~component[: int(row + 0.5), int(column)])[-1]
        junction = outline.index((background_row + 0.5, column))
        outline[junction:junction] = [outline[junction], *hole[top:], *hole[: top + 1]]
    return outline
