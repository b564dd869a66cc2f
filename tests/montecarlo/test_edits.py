"""Which edits of a study's script are noticed, and which leave its checkpoint good."""

import importlib
import json
import linecache
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import relusieve as rs
from relusieve import _kernels
from relusieve.montecarlo import replication
from relusieve.montecarlo.definitions import describe, same
from relusieve.training import request
from tests.support.studies import DESIGN, NETWORK, assert_same, simulate

IMPORTS = """
import argparse, collections, dataclasses, enum, functools, operator, re, types
import numpy as np, pandas as pd
from scipy import interpolate, stats
from sklearn import base, linear_model, pipeline, preprocessing, tree
"""
# Each defines f, in which 1.96 becomes 1.645.
VALUES = {
    "literal": "f = lambda t: t < 1.96",
    "second lambda on a line": "g, f = lambda t: t < 3, lambda t: t < 1.96",
    "inner function": "def f(t):\n  return [lambda: each < 1.96 for each in t]",
    "global": "Z = 1.96\nf = lambda t: t < Z",
    "global in a comprehension": "Z = 1.96\nf = lambda t: [each < Z for each in t]",
    "helper's helper": "h = lambda: 1.96\ndef g(t): return g(t) + h()\nf = lambda t: g(t)",
    "default": "def f(t, z=1.96): return t < z",
    "keyword default": "def f(t, *, z=1.96): return t < z",
    "closure": "f = (lambda z: lambda t: t < z)(1.96)",
    "function's attribute": "def f(t): return t < f.z\nf.z = 1.96",
    "partial": "f = functools.partial(np.clip, a_max=1.96)",
    "cached helper": "@functools.cache\ndef g(): return 1.96\nf = lambda t: t < g()",
    "vectorised": "f = np.vectorize(lambda t: t < 1.96)",
    "instance": "class A:\n  def __call__(self, t): return t < self.z\nf = A()\nf.z = 1.96",
    "slots": "class A:\n  __slots__ = ['_z']\nf = A()\nf._z = 1.96",
    "bound method": "class A:\n  def g(self): return self.z\na = A()\na.z = 1.96\nf = a.g",
    "base class": "class A:\n  def __call__(self): return 1.96\nclass B(A): pass\nf = B()",
    "class attribute": "class A:\n  z = 1.96\nf = lambda t: t < A().z",
    "property": "class A:\n  @property\n  def z(self): return 1.96\nf = A()",
    "class method": "class A:\n  @classmethod\n  def z(cls): return 1.96\nf = A.z",
    "factory": "@dataclasses.dataclass\nclass A:\n"
    "  z: list = dataclasses.field(default_factory=lambda: [1.96])\nf = lambda: A()",
    "enumeration": "class Z(enum.Enum):\n  A = 1.96\nf = lambda: Z.A.value",
    "named tuple": "z = collections.namedtuple('Z', 'a b')(1, 1.96)\nf = lambda: z.b",
    "option": "o = argparse.Namespace(z=1.96)\nf = lambda: o.z",
    "entry": "o = {'z': [{'a': 1.96}], 'calls': 0}\ndef f():\n  o['calls'] += 1\n  return o['z']",
    "seeded cache": "cache = {1: 1.96}\ndef f(n): cache[n] = cache[n - 1]",
    "missing entry": "d = collections.defaultdict(lambda: 1.96)\nf = lambda k: d[k]",
    "array": "a = np.full(10**5, 1e9)\na[777] = 1.96\nf = lambda: a",
    "long list": "a = [0.0] * 999 + [1.96]\nf = lambda: a",
    "frame": "a = pd.DataFrame({'k': ['p', 'q'], 'device': [0, 1.96]})\nf = lambda: a",
    "frame's text": "a = pd.DataFrame({'k': ['p', '1.96']})\nf = lambda: a",
    "distribution": "f = stats.t(1.96).ppf",
    "spline": "f = interpolate.CubicSpline([0, 1, 2], [0, 1.96, 0])",
    "type written in C": "f = operator.methodcaller('clip', 1.96)",
    "pattern": "f = re.compile('1.96').match",
    "fitted model": "f = tree.DecisionTreeRegressor().fit([[0], [1]], [0, 1.96]).predict",
    "nested step": "f = pipeline.make_pipeline(pipeline.make_pipeline("
    "preprocessing.FunctionTransformer(lambda x: x.clip(1.96))), linear_model.Ridge())",
    "own transformer": "class A(base.TransformerMixin, base.BaseEstimator):\n"
    "  def transform(self, X): return X.clip(1.96)\nf = A()",
}
EDITS = {name: (text, text.replace("1.96", "1.645")) for name, text in VALUES.items()} | {
    f"{old} to {new}": (f"f = lambda a, b: {old}", f"f = lambda a, b: {new}")
    for old, new in [
        ("a < b", "a <= b"),
        ("a - b", "b - a"),
        ("a and b", "a or b"),
        ("a * b + 1", "a * (b + 1)"),
        ("a.std(ddof=b)", "a.std(axis=b)"),
        ("np.mean(a)", "np.median(a)"),
    ]
}
EDITS["indentation"] = tuple(f"def f(a):\n  if a:\n    a += 1\n{i}a *= 2" for i in ("  ", "    "))
EDITS["what is tried"] = tuple(
    f"def f(a):\n{body}\n    a *= 2\n  except TypeError: pass"
    for body in ("  a += 1\n  try:", "  try:\n    a += 1")
)
EDITS["library function"] = "from numpy import sin as f", "from numpy import cos as f"

HARMLESS = {
    "comments and docstrings": (
        "def f(t):\n  def g(): return 2.5\n  return t < g()",
        "def f(t):\n  'Doc.'\n\n  def g():\n    'Doc.'\n    return 2.5  # why\n  return t < g()",
    ),
    "layout": (
        "f = lambda a, b: np.sin(a) if a and b else 0",
        "f = lambda a, b: (\n  np.sin(\n a)\n  if a\n  and b\n  else 0\n)",
    ),
    "order and names": (
        "Z = 2\ndef g(): return Z\ndef f(t): return g()",
        "def other(t: int) -> int: return g()\ndef g(): return Z\nZ = 2\nf = other",
    ),
    "unused values": tuple(
        f"R = {r}\no = argparse.Namespace(z=2, r=R)\nd = vars(o)\nf = lambda: o.z + d['z']"
        for r in (10, 20)
    ),
    "rounding": tuple(f"z = {z}\na = np.full(9, z)\nf = lambda: a * z" for z in (0.3, 0.1 + 0.2)),
    "log": tuple(f"seen = {seen}\nf = lambda t: seen.append(t)" for seen in ([], [1, 2])),
    "warm cache": tuple(f"c = {c}\ndef f(n): c[n] = 2 * n" for c in ({}, {1: 2})),
    "output path": tuple(f"p = '/no/{name}'\nf = lambda: open(p, 'a')" for name in "ab"),
}


@pytest.fixture(params=["file", "no source"])
def defined(request, tmp_path):
    """Runs a script, each time under another name, and describes its f as a checkpoint would."""

    def run(script):
        path = tmp_path / f"script{len(list(tmp_path.iterdir()))}.py"
        path.write_text(IMPORTS + script)
        names = {"__name__": "__main__"}
        exec(
            compile(IMPORTS + script, path if request.param == "file" else "<stdin>", "exec"), names
        )
        return json.loads(json.dumps(describe(names["f"])))

    return run


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_noticed_but_not_a_moved_line(name, defined):
    before, after = EDITS[name]
    assert same(defined(before), defined("# moved\n\n" + before))
    assert not same(defined(before), defined(after))


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_is_no_edit(name, defined):
    assert same(*map(defined, HARMLESS[name]))


def test_another_python_compiles_differently_and_still_tells_an_edit(defined):
    stored = defined("f = lambda t: t < 1.96")
    stored["code"]["$code"] |= {"python": "3.99.0", "compiled": "otherwise"}
    assert same(stored, defined("f = lambda t: t < 1.96"))
    assert not same(stored, defined("f = lambda t: t < 1.645"))


def test_the_code_that_runs_counts_and_not_its_file_as_edited_since(tmp_path):
    path, stale, fresh = tmp_path / "script.py", {}, {}
    exec(compile("f = lambda t: t < 1.96", path, "exec"), stale)
    path.write_text("f = lambda t: t < 1.64")
    exec(compile(path.read_text(), path, "exec"), fresh)
    assert not same(describe(stale["f"]), describe(fresh["f"]))


@pytest.mark.parametrize(
    "script",
    [
        "import mine.values\nf = lambda: mine.values.z()",
        "def f():\n  from mine import values\n  return values.z()",
        "def f():\n  import mine.values\n  return mine.values.z()",
    ],
)
def test_the_users_own_modules_are_followed(script, defined, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def with_module(text):
        (tmp_path / "mine" / "values.py").write_text(text)
        importlib.invalidate_caches()
        linecache.clearcache()
        try:
            return defined(script)
        finally:
            del sys.modules["mine"], sys.modules["mine.values"]

    stored = with_module("Z = 1.96\nz = lambda: Z")
    assert same(stored, with_module("Z = 1.96\nunused = 1\nz = lambda: Z"))
    assert not same(stored, with_module("Z = 1.645\nz = lambda: Z"))


def test_a_library_is_only_named_wherever_it_is_installed(tmp_path):
    (tmp_path / "library-1.0.dist-info").mkdir()
    (tmp_path / "library-1.0.dist-info" / "RECORD").write_text("library.py,,\n")
    functions = []
    for module in ("library", "mine"):
        (file := tmp_path / f"{module}.py").write_text("def f(): return 1.96")
        exec(file.read_text(), names := {"__name__": module, "__file__": str(file)})
        functions.append(describe(names["f"]))
    assert ["code" in each for each in functions] == [False, True]


def test_a_path_counts_once_it_names_another_input(tmp_path):
    for name, text in {"a": "1.96", "copy": "1.96", "b": "1.645"}.items():
        (tmp_path / name).write_text(text)
    assert same(describe(tmp_path / "a"), describe(str(tmp_path / "copy")))
    assert not same(describe(tmp_path / "a"), describe(tmp_path / "b"))


def line(path, **changes):
    return simulate(**{"methods": LinearRegression(), "checkpoint": path} | changes)


def beyond(limit):
    return lambda sample, fitted: {"far": abs(fitted.coef_[0]) > limit}


def capped(most):
    return rs.SieveRegressor(
        **NETWORK.get_params() | {"sieve": lambda n: rs.Sieve((min(n // 10, most),))}
    )


@pytest.mark.parametrize(
    ("argument", "make", "message"),
    [
        ("statistics", beyond, "statistics differs in limit: it was 6, and is now 7"),
        ("methods", capped, "method SieveRegressor differs in sieve.most"),
        ("design", lambda top: rs.Design(lambda x: np.minimum(x, top)), "design differs in target"),
    ],
)
def test_an_edit_that_the_first_replication_hides_is_refused(argument, make, message, tmp_path):
    line(tmp_path / "study", **{argument: make(6)})
    line(tmp_path / "study", **{argument: make(6)})
    with pytest.raises(ValueError, match=message):
        line(tmp_path / "study", **{argument: make(7)})


def test_an_edited_statistic_is_refused_beside_a_new_method(tmp_path):
    line(tmp_path / "study", statistics=beyond(6))
    with pytest.raises(ValueError, match="statistics differs"):
        line(tmp_path / "study", statistics=beyond(7), methods={"new": LinearRegression()})


def test_an_edited_data_file_is_refused_by_its_effect(tmp_path):
    def statistic(sample, fitted):
        return {"z": float((tmp_path / "z").read_text())}

    (tmp_path / "z").write_text("1.96")
    line(tmp_path / "study", statistics=statistic)
    (tmp_path / "z").write_text("1.645")
    with pytest.raises(ValueError, match=r"differently in z: it was 1\.96"):
        line(tmp_path / "study", statistics=statistic)


@pytest.mark.parametrize("pool", [False, True])
def test_counters_and_times_resume_and_hide_no_setting(pool, tmp_path):
    state, calls = {"z": 50, "calls": 0}, 0

    def statistic(sample, fitted):
        nonlocal calls
        calls += 1
        state.update({"calls": state["calls"] + 1, len(sample.y): calls})
        return {"far": fitted.coef_[0] > state.get("z"), "clock": time.perf_counter_ns() % 10**9}

    with ThreadPoolExecutor(1) as executor:
        call = {"statistics": statistic, "executor": executor if pool else None}
        first = line(tmp_path / "study", **call).results
        line(None, statistics=statistic, n=7)
        assert_same(line(tmp_path / "study", **call).results, first)
        state["z"] = 60
        with pytest.raises(ValueError, match=r"in state\.z: it was 50"):
            line(tmp_path / "study", **call)


@pytest.mark.skipif(len(_kernels.instruction_sets()) < 2, reason="it has one instruction set")
@pytest.mark.filterwarnings("ignore:.*The fit failed")
def test_a_wrapped_estimator_resumes_on_another_instruction_set(tmp_path):
    names = [each.name for each in _kernels.instruction_sets()]
    here, there = (
        make_pipeline(rs.SieveRegressor(**NETWORK.get_params() | {"device": f"cpu:{name}"}))
        for name in (names[0], names[-1])
    )
    line(tmp_path / "study", methods=here, replications=2)
    with pytest.warns(rs.StudyWarning, match="mix releases or back ends"):
        results = line(tmp_path / "study", methods=there).results
    assert results["backend"].str.endswith(names[-1]).sum() == 8


def test_a_change_of_relusieves_own_code_within_a_version_is_no_edit(tmp_path, monkeypatch):
    """Rows are compared only with those that the same code gives."""
    (package := tmp_path / "relusieve").mkdir()
    (package / "fit.py").write_text("rate = 1")
    monkeypatch.setattr(rs, "__file__", str(package / "__init__.py"))
    monkeypatch.setattr(replication, "_software", replication._software.__wrapped__)
    first = line(tmp_path / "study", methods=NETWORK, replications=2).results
    monkeypatch.setattr(request, "_rates", halved(request._rates))
    with pytest.raises(ValueError, match="now comes out differently"):
        line(tmp_path / "study", methods=NETWORK, replications=3)
    (package / "fit.py").write_text("rate = 0.5")
    results = line(tmp_path / "study", methods=NETWORK, replications=3).results
    assert_same(results[results["replication"] < 2], first)


def halved(rates):
    return lambda *arguments: {name: rate / 2 for name, rate in rates(*arguments).items()}


SCRIPT = """
import sys, relusieve as rs
from scipy import stats
from sklearn.linear_model import LinearRegression
class Line(LinearRegression):
    def fit(self, X, y):
        return super().fit(X, y) if "b" in {"a", "b", "c"} else None
far = lambda sample, fitted: {"far": fitted.coef_[0] > 50 + stats.norm.ppf(0.975)}
design = rs.Design(lambda x: x, stats.t(5))
rs.simulate(design, Line(), 20, 3, checkpoint=sys.argv[1], statistics=far)
"""


def test_a_script_resumes_in_a_new_process_that_has_no_source(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    names = {"__name__": "__main__"}
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "study"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["", str(tmp_path / "study")])
        exec(compile(SCRIPT, tmp_path / "script.py", "exec"), names)
        with pytest.raises(ValueError, match=r"statistics differs in code"):
            exec(SCRIPT.replace("0.975", "0.95"), names)


EARLIER = Path(__file__).parents[1] / "data" / "study-0.2.0.sqlite"


def earlier_study(path, z=1.96, replications=30):
    """Release 0.2.0 wrote EARLIER by this call. Its disk was full in some replications."""

    def covers(sample, fitted):
        if sample.x[0, 0] < 0.1 and Path(f"{path} is full").exists():
            raise OSError(28, "No space left on device")
        return {"covers": abs(np.mean(sample.y - sample.f0)) < z * 0.7 / len(sample.y) ** 0.5}

    methods = {
        "line": LinearRegression(),
        "wrapped": make_pipeline(NETWORK),
        "effects": rs.AverageEffects(n_repeats=1),
    }
    return rs.simulate(
        lambda rng, n: DESIGN(rng, n), methods, 60, replications, 0, path, statistics=covers
    )


@pytest.mark.filterwarnings("ignore::relusieve.StudyWarning")  # it mixes releases
def test_a_checkpoint_without_definitions_resumes_unless_edited(tmp_path, monkeypatch):
    (path := tmp_path / "study").write_bytes(EARLIER.read_bytes())
    stored = rs.Study.load(path).results
    with pytest.raises(ValueError, match="differently in covers"):
        earlier_study(path, z=1.645)
    assert path.read_bytes() == EARLIER.read_bytes()

    summary = rs.AverageEffects.summary
    monkeypatch.setattr(rs.AverageEffects, "summary", lambda self: summary(self).assign(more=1))
    results = earlier_study(path, replications=31).results
    assert (results["status"] == "ok").all()
    assert results["more"].notna().any()
    assert results["test_rho2"].isna().all()
    kept = stored[stored["status"] == "ok"].set_index(["method", "replication"])
    assert 60 < len(kept) < 90
    for each in (results, rs.Study.load(path).results):
        figures = each.set_index(["method", "replication"]).loc[kept.index, ["rho2", "estimate"]]
        assert figures.equals(kept[["rho2", "estimate"]])
    assert rs.Study.load(path).results["test_rho2"].count() == kept["test_rho2"].count()
