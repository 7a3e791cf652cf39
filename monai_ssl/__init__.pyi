from .bundle.rendering import write_bundles as write_bundles
from .data.loading import load_dataset as load_dataset
from .errors import InputError as InputError
from .run_directory import RunFolder as RunFolder
from .workflows.compare import compare as compare
from .workflows.cross_validate import cross_validate as cross_validate
from .workflows.demo import demo as demo
from .workflows.evaluate import evaluate as evaluate
from .workflows.export import export as export
from .workflows.model import Model as Model
from .workflows.predict import predict as predict
from .workflows.prepare import prepare as prepare
from .workflows.score import score as score
from .workflows.serve import serve as serve
from .workflows.suggest import suggest as suggest
from .workflows.train import train as train
from .workflows.weights import download_weights as download_weights

__version__: str
