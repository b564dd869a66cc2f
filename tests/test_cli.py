import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import relusieve as rs
from relusieve.cli import main
from relusieve.paper import farrell_liang_misra, lugosi_zeger, replicate, table1, table2, table3
from relusieve.paper.experiment import Options


def test_info_names_the_kernels_and_why_there_is_no_gpu(install_cupy, capsys):
    install_cupy(None)
    main(["info"])
    lines = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines()[1:])
    assert f"cpu:{lines['instruction set']}" == rs.train(rs.Sieve((1,)), [0], [0]).device
    assert int(lines["threads"]) >= 1
    assert "CuPy is not installed" in lines["GPU"]


@pytest.fixture
def small(monkeypatch):
    """The smallest published sizes, or less."""
    monkeypatch.setattr(table1, "SIZES", (2000,))
    monkeypatch.setattr(table1, "FULL_SIZES", (5000,))
    monkeypatch.setattr(table2, "TARGETS", ("steep",))
    monkeypatch.setattr(table3, "SIZES", (20,))
    monkeypatch.setattr(lugosi_zeger, "SIZES", (50, 100))
    monkeypatch.setattr(farrell_liang_misra, "SIZE", 100)
    monkeypatch.setattr(farrell_liang_misra, "DIMENSIONS", (20,))


@pytest.mark.parametrize("full", [False, True])
def test_replicate_prints_each_cell_beside_the_published_figure(full, small, capsys):
    main(
        ["replicate", "table1", "--replications", "3", "--seed", "4", "--device", "cpu"]
        + ["--full"] * full
    )
    printed = capsys.readouterr()
    part = table1.parts(Options(device="cpu"))["kink"]
    median = rs.simulate(part.design, part.methods["relu"], 2000, 3, 4).results["rho2"].median()
    kink = next(line for line in printed.out.splitlines() if line.startswith("kink")).split()
    assert (kink[2], kink[5], kink[9]) == (f"{median:.4f}", "0.8408", "3.6109")
    assert printed.out.count(" 5000 ") == 2 * full
    assert ("should take about" in printed.out) == full != ("Left out" in printed.out)
    assert printed.err == ""  # no bar without a terminal


@pytest.mark.parametrize("replications", [1, 200, 100_000])
def test_the_estimate_counts_each_cell_at_its_own_cost(replications, monkeypatch):
    """On a made-up clock, by which targets differ and a fit costs more than its epochs."""
    clock, options = SimpleNamespace(now=0.0), Options(True, replications, device="cpu")

    def seconds(part):
        epochs = next(iter(part.methods.values())).optimizer.epochs
        per_row = (
            (epochs + 1) * 1e-6 * (1 + abs(part.design.target(np.full((1, 1), 0.7))[0]) ** 0.5)
        )
        return 0.02 * len(part.sizes) + part.replications * sum(part.sizes) * per_row

    def run(part, *_, **__):
        clock.now += seconds(part)

    monkeypatch.setattr(replicate, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(replicate, "count_workers", lambda n_jobs: 2)
    monkeypatch.setattr(replicate, "_simulate", run)
    whole = sum(map(seconds, table2.parts(options).values()))
    assert replicate.estimate_seconds("table2", options) == pytest.approx(
        whole, rel=0.3 if replications == 1 else 0.02
    )
    assert clock.now < whole / (5 if replications == 1 else 25)


def test_all_writes_one_page_and_resumes(small, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(table1, "TARGETS", ("periodic",))
    command = [
        "replicate",
        "all",
        "--replications",
        "2",
        "--activation",
        "elu",
        "--out",
        str(tmp_path / "new"),
    ]
    main(command)
    first, page = capsys.readouterr().out, (tmp_path / "new" / "report.html").read_text()
    for text in (
        "published ReLU",
        "0.1469",
        "41.3207",
        "default estimator",
        "reconstruction",
        "Bayes",
        "observational-nonlinear-20",
    ):
        assert text in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3
    assert {"figure2.png", "figure6.png", "table2-steep.csv"} <= {
        p.name for p in (tmp_path / "new").iterdir()
    }
    main(command)
    assert capsys.readouterr().out == first


@pytest.mark.parametrize(
    ("option", "value"),
    [("replications", "0"), ("seed", "-1"), ("device", "tpu"), ("device", "cuda")],
)
def test_a_bad_option_ends_in_one_line(option, value, install_cupy):
    install_cupy(None)
    with pytest.raises(SystemExit, match=f"^relusieve: {option}"):
        main(["replicate", "table1", f"--{option}", value])


def test_names_load_lazily():
    script = (
        "import sys, relusieve.cli, relusieve as rs; assert 'numpy' not in sys.modules;"
        "rs.train; assert not {'scipy', 'pandas', 'sklearn', 'cupy'} & set(sys.modules);"
        "assert all(getattr(rs, name).__doc__ for name in rs.__all__);"
        "assert not hasattr(rs, 'other')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
