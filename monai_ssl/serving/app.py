"""The MONAI Label app of a labeling round."""

import uuid
from pathlib import Path
from typing import Any, override

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy

from monai_ssl import __version__
from monai_ssl.serving.datastore import RoundDatastore


class SuggestStrategy(Strategy):
    """Hands out the picks that have no submitted mask, in turn, so that a user can skip one."""

    def __init__(self) -> None:
        super().__init__("The picks of monai-ssl suggest")
        self._previous_index = -1

    @override
    def __call__(self, request: dict[str, Any], datastore: RoundDatastore) -> dict[str, str]:
        names = list(datastore.picks)
        indices = [names.index(name) for name in datastore.get_unlabeled_images()]
        if not indices:
            return {}
        self._previous_index = next((index for index in indices if index > self._previous_index), indices[0])
        return {"id": names[self._previous_index]}


class DraftTask(InferTask):
    """Returns a pick's draft, which `suggest` has predicted.

    Args:
        datastore: The round.
        temporary_directory: Receives each result, which the server deletes after sending it.
    """

    def __init__(self, datastore: RoundDatastore, temporary_directory: Path) -> None:
        super().__init__(InferType.SEGMENTATION, datastore.class_names, 3, "The model's draft of the picked part")
        self.datastore = datastore
        self.temporary_directory = temporary_directory

    @override
    def is_valid(self) -> bool:
        return True

    @override
    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        path = self.datastore.write_draft(request["image"], self.temporary_directory / uuid.uuid4().hex)
        return str(path), {"label_names": {name: index for index, name in enumerate(self.labels, 1)}}


class RoundApp(MONAILabelApp):
    """The strategy `suggest` and the model `draft`, over one round.

    Args:
        datastore: The round.
        temporary_directory: For the files that are sent to the client.
    """

    def __init__(self, datastore: RoundDatastore, temporary_directory: Path) -> None:
        self._round_datastore = datastore
        self._draft_task = DraftTask(datastore, temporary_directory)
        super().__init__(
            app_dir=str(temporary_directory),
            studies=str(datastore.directory),
            conf={},
            name="monai-ssl",
            description="Correct the model's drafts of the suggested cases",
            version=__version__,
            labels=datastore.class_names,
        )

    @override
    def init_datastore(self) -> RoundDatastore:
        return self._round_datastore

    @override
    def init_infers(self) -> dict[str, InferTask]:
        return {"draft": self._draft_task}

    @override
    def init_strategies(self) -> dict[str, Strategy]:
        return {"suggest": SuggestStrategy()}

    @override
    def infer(self, request: dict[str, Any], datastore: object = None) -> dict[str, Any]:
        # The base class would read any existing path as an image, and store a prediction as a label on request.
        path, parameters = self._draft_task(request)
        return {"file": path, "params": parameters}

    @override
    def on_save_label(self, image_id: str, label_id: str) -> dict[str, str]:
        if not self._round_datastore.count_unchanged_parts(image_id):
            return {}
        return {"warning": "Some of this mask is still the model's draft. `prepare` will ask for --accept-drafts."}
