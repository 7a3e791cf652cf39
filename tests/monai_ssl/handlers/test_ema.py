import copy

import pytest
from ignite.engine import Engine
from torch import nn

from monai_ssl.handlers import EmaTeacher


def test_the_teacher_follows_the_expected_average():
    student = nn.BatchNorm1d(1)
    teacher = copy.deepcopy(student)

    def step(engine, value):
        student.weight.data.fill_(value)
        student.running_mean.fill_(value)

    engine = Engine(step)
    EmaTeacher(student, teacher, horizon=0.5).attach(engine)
    engine.run([2.0] * 20 + [4.0] * 20)  # A plain mean for 20 steps, then a decay of 1 - 1/20.
    assert teacher.weight.item() == teacher.running_mean.item() == pytest.approx(4 - 2 * 0.95**20)
