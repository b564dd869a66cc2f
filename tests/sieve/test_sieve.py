import math
import pickle

import numpy as np
import pytest

import relusieve as rs
from relusieve import schedules


def test_complexity_by_hand():
    found = rs.Sieve((4, 3), bound=rs.UnitL1(layers=(2, 5, 3))).complexity(1000, 2)
    w, m = 3 * 4 + 5 * 3 + 4, 30
    c = w * math.log(2 * m * w * 5**2)
    logs = [
        found.log_m_star,
        found.log_c_star,
        found.log_consistency,
        found.log_rate,
        found.log_normality,
    ]
    assert w == found.W
    np.testing.assert_allclose(
        np.exp(logs), [m, c, m * m * c / 1000, (c / 1000) ** (1 / 3), m * c / 1000**0.25]
    )


def test_a_box_implies_a_per_unit_bound():
    boxed = rs.Sieve((4, 3), bound=rs.Box(2)).complexity(100, 2)
    assert vars(boxed) == pytest.approx(
        vars(rs.Sieve((4, 3), bound=rs.UnitL1(layers=(6, 10, 8))).complexity(100, 2))
    )


def test_wider_inputs_raise_m_star():
    sieve = rs.Sieve((4,), bound=rs.UnitL1(3))
    assert math.exp(sieve.complexity(9, 2, input_bound=5).log_m_star) == pytest.approx(45)


def test_a_radius_below_one_counts_as_one():
    assert rs.Sieve((4,), bound=rs.UnitL1(layers=(0.1, 3))).complexity(9).log_m_star == math.log(3)


def test_complexity_does_not_overflow():
    found = rs.Sieve([150] * 7, bound=rs.Box(1e307)).complexity(10**400, 1)
    assert found.log_m_star == pytest.approx(8 * 307 * math.log(10) + math.log(2 * 151**7))
    assert math.isfinite(found.log_consistency)


@pytest.mark.parametrize("bound", [None, rs.OutputLp(2, 3), rs.UnitL1(layers=(None, 2))], ids=str)
def test_without_a_bound_on_every_layer_it_is_infinite(bound):
    found = rs.Sieve((21,), bound=bound).complexity(2000)
    assert found.W == 64
    assert (
        found.log_m_star == found.log_c_star == found.log_consistency == found.log_rate == math.inf
    )


def test_lugosi_and_zegers_ratios():
    found = rs.Sieve((10,), "sigmoid", rs.OutputLp(1.5, 4)).complexity(500, 3)
    assert math.exp(found.log_lugosi_zeger) == pytest.approx(10**2 * 4**3 * math.log(40) / 500)
    assert math.exp(found.log_lugosi_zeger_strong) == pytest.approx(10 * 4**3 / 500)


def test_the_papers_schedules():
    sizes = (2000, 5000, 20_000, 50_000, 500_000)
    assert [schedules.fixed_depth()(n) for n in sizes] == [
        rs.Sieve((h, h)) for h in (21, 30, 53, 76, 190)
    ]
    assert schedules.sigmoid_layer()(5000) == rs.Sieve((30,), "sigmoid")
    grown = [schedules.growing_depth()(n).widths for n in (2000, 50_000, 200_000)]
    assert grown == [(60,) * 5, (115,) * 6, (150,) * 7]


def test_a_schedules_bound_may_grow():
    schedule = schedules.fixed_depth(3, 0.5, 2, "elu", bound=lambda n: rs.Box(n))
    assert schedule(100) == rs.Sieve((20, 20, 20), "elu", rs.Box(100))


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
def test_the_lugosi_zeger_schedule_meets_their_conditions(p):
    small, large = (schedules.lugosi_zeger(p)(n) for n in (10**6, 10**300))
    assert large.widths[0] > 1000 * small.widths[0]
    assert large.bound.beta > 1000 * small.bound.beta
    found = large.complexity(10**300)
    assert max(found.log_lugosi_zeger, found.log_lugosi_zeger_strong) < -0.05 * math.log(10**300)


def test_settings_are_values():
    a = rs.Sieve(np.array([3, 4]), bound=rs.UnitL1(np.array([1, 2])), clip=[0, 1])
    assert {a} == {rs.Sieve([3, 4], bound=rs.UnitL1((1.0, 2.0)), clip=(0.0, 1.0))}
    assert rs.Box(1) != rs.UnitL1(1)
    for value in (a, schedules.growing_depth(scale=3), rs.Nadam([0.1, 0.2])):
        assert pickle.loads(pickle.dumps(value)) == value


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rs.Sieve(()), "widths"),
        (lambda: rs.Sieve(21), "widths"),
        (lambda: rs.Sieve((3, 0)), "widths"),
        (lambda: rs.Sieve((2.5,)), "widths"),
        (lambda: rs.Sieve((3,), "gelu"), "activation"),
        (lambda: rs.Sieve((3,), bound=5.0), "bound"),
        (lambda: rs.Sieve((3,), cap=0), "cap"),
        (lambda: rs.Sieve((3,), "tanh", cap=1), "cap"),
        (lambda: rs.Sieve((3,), clip=(1, 0)), "clip"),
        (lambda: rs.Sieve((3,), clip=(0, np.nan)), "clip"),
        (lambda: rs.Sieve((3,), clip=1), "clip"),
        (lambda: rs.Sieve((3, 3), bound=rs.Box(layers=(1, 2))), "2 radii, but there are 3 layers"),
        (lambda: rs.Sieve((3,)).complexity(0), "n must"),
        (lambda: rs.UnitL1(), "either"),
        (lambda: rs.UnitL1(1, layers=(1, 1)), "either"),
        (lambda: rs.UnitL1(0), "radius m must be positive"),
        (lambda: rs.UnitL1(np.inf), "radius m"),
        (lambda: rs.Box([1, np.nan]), "radius m"),
        (lambda: rs.Box(layers=3), "layers"),
        (lambda: rs.Box(layers=([1, 2], [1, 2, 3])), "different numbers of networks"),
        (lambda: rs.OutputLp(0.5, 1), "p must"),
        (lambda: rs.OutputLp(2, -1), "beta"),
        (lambda: schedules.fixed_depth(depth=0), "depth"),
        (lambda: schedules.growing_depth(scale=-1), "scale"),
        (lambda: schedules.lugosi_zeger(exponent=np.nan), "exponent"),
        (lambda: schedules.fixed_depth()(0), "n must"),
    ],
)
def test_senseless_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
