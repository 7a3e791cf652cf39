"""The semi-supervised methods. Each maps a batch to loss terms, and creates the handlers that it needs."""

from monai_ssl.methods.advent import Advent
from monai_ssl.methods.adversarial import Adversarial
from monai_ssl.methods.auto import Auto
from monai_ssl.methods.base import Method, Supervised, TeacherMethod
from monai_ssl.methods.bcp import Bcp
from monai_ssl.methods.consistency import Consistency
from monai_ssl.methods.cross_pseudo import CrossPseudo, CrossTeaching
from monai_ssl.methods.cupl import Cupl
from monai_ssl.methods.dan import Dan
from monai_ssl.methods.dcn import Dcn
from monai_ssl.methods.ict import Ict
from monai_ssl.methods.mean_teacher import MeanTeacher
from monai_ssl.methods.self_training import SelfTraining
from monai_ssl.methods.tcsm import Tcsm
from monai_ssl.methods.uamt import Uamt
from monai_ssl.methods.unimatch import UniMatch

__all__ = [
    "Advent",
    "Adversarial",
    "Auto",
    "Bcp",
    "Consistency",
    "CrossPseudo",
    "CrossTeaching",
    "Cupl",
    "Dan",
    "Dcn",
    "Ict",
    "MeanTeacher",
    "Method",
    "SelfTraining",
    "Supervised",
    "Tcsm",
    "TeacherMethod",
    "Uamt",
    "UniMatch",
]
