from data_prep.labels.class_spec import parse_classes
from data_prep.labels.options import ReadOptions
from data_prep.labels.reader import infer_labels, read_mask


def decode_masks(*paths, classes=None, **options):
    """Return the label map of mask files, and the class indices of each."""
    read_options = ReadOptions(**options)
    labels = infer_labels(paths, parse_classes(classes), read_options)
    return labels, [read_mask(path, labels, options=read_options).array[0] for path in paths]
