"""The binding itself: whatever it is handed, it refuses it or stays within its arrays."""

import math

import numpy as np
import pytest

import relusieve as rs
from relusieve import _kernels
from relusieve.training.request import training_job
from tests.support import cases

X, Y = cases.sample(12, 3)
GUARD = 7.0


def loss(f, y, columns, beta):
    return np.sum((f + beta * columns - y) ** 2)


SMALL_CARD = _kernels.CudaLimits(2**16, tensor_cores=False)


def job_for(bound=None):
    return training_job(
        rs.Sieve((5, 17), bound=bound, outputs=3), X, Y,
        rs.Nadam(batch_size=5, epochs=2, patience=1), loss, "he", [0, 1], workers=1,
        rows=[0, 5, 3], validation_rows=[[1], [2, 4]], sample_weight=Y + 9,
        data={"columns": X}, coefficients={"beta": [0, 1, 2]},
    )  # fmt: skip


def state_for(plan):
    return np.empty(plan.floats + _kernels.ALIGNMENT, np.float32)


def test_arrays_that_do_not_fit_the_job_are_refused():
    job = job_for()
    plan = _kernels.plan_cpu(job.shape)
    spoilt = [
        ("training_rows", np.int32([[0, 12, 3]])),
        ("training_count", np.int32([0])),
        ("batch_size", 6),
        ("parameters", np.broadcast_to(job.writes["parameters"], job.writes["parameters"].shape)),
    ]
    for name, array in (job.reads | job.writes).items():
        spoilt += [(name, array[..., :0]), (name, np.zeros(array.shape, np.int8))]
    for name, value in spoilt:
        with pytest.raises(ValueError, match=name):
            _kernels.Training(plan, 2, job.fields | {name: value})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"networks": 0}, "number of networks"),
        ({"first": -1}, "range of networks"),
        ({"last": 3}, "range of networks"),
        ({"state": np.empty(9, np.float32)}, "state"),
        (
            {
                "plan": _kernels.plan_cuda(
                    job_for().shape, _kernels.CudaLimits(2**16, False)
                ).blueprint
            },
            "plan",
        ),
    ],
)
def test_a_call_that_does_not_fit_the_job_is_refused(change, message):
    def call(plan, state, networks=2, first=0, last=2):
        bound = _kernels.Training(plan, networks, job_for().fields)
        _kernels.instruction_sets()[0].train(bound, first, last, state, 99)

    plan = _kernels.plan_cpu(job_for().shape)
    with pytest.raises(ValueError, match=message):
        call(**{"plan": plan, "state": state_for(plan)} | change)


@pytest.mark.parametrize("kernels", _kernels.instruction_sets(), ids=lambda each: each.name)
def test_wild_values_are_refused_or_end_within_the_arrays(kernels):
    rng, ran = np.random.default_rng(0), 0
    wild = [0, 1, -1, 2, 11, 13, 2**31 - 1, -(2**31), 0.5, 1e-40, 1e38, math.inf, math.nan]
    for case in range(600):
        job = job_for([None, rs.UnitL1(0.5), rs.Box(0.1), rs.OutputLp(3, 0.1)][case % 4])
        fields, guards = job.fields, []
        for name, array in job.writes.items():
            guards.append(np.full((4, *array.shape[1:]), GUARD, array.dtype))
            fields[name] = guards[-1][1:3]
            fields[name][:] = array
        for name in rng.choice(sorted(fields.keys() - {"progress", "activation"}), 2):
            value = wild[rng.integers(len(wild))]
            if isinstance(fields[name], np.ndarray):
                with np.errstate(all="ignore"):
                    array = fields[name] = (
                        fields[name] if name in job.writes else fields[name].copy()
                    )
                    array.flat[rng.integers(array.size)] = np.array(value).astype(array.dtype)
            elif type(fields[name]) is not int or type(value) is int:
                fields[name] = value
        plan = _kernels.plan_cpu(job.shape)
        try:
            bound = _kernels.Training(plan, 2, fields)
        except ValueError:
            continue
        kernels.train(bound, 0, 2, state_for(plan), 1000)
        ran += 1
        assert (fields["progress"] == 1).all()
        assert all((each[[0, 3]] == GUARD).all() for each in guards)
    assert 200 < ran < 600


@pytest.mark.parametrize(
    "plan", [_kernels.plan_cpu, lambda s: _kernels.plan_cuda(s, SMALL_CARD).blueprint]
)
def test_a_plan_holds_every_parameter_or_is_refused(plan):
    rng, planned = np.random.default_rng(0), 0
    for _ in range(2000):
        d, batch, *widths = (2.0 ** rng.uniform(0, 31, rng.integers(3, 6)) - 1).astype(int).tolist()
        try:
            floats = plan(_kernels.Shape(d, tuple(widths), batch)).floats
        except ValueError:
            continue
        planned += 1
        assert rs.Sieve(widths).n_parameters(d) * (3 if batch else 1) <= floats < 2**31
    assert planned > 100
