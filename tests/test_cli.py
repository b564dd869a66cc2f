import subprocess
import sys

import pytest

import relusieve as rs
from relusieve.cli import main
from relusieve.paper import table1


def test_info_names_the_kernels_and_why_there_is_no_gpu(install_cupy, capsys):
    install_cupy(None)
    main(["info"])
    lines = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines()[1:])
    assert f"cpu:{lines['instruction set']}" == rs.train(rs.Sieve((1,)), [0], [0]).device
    assert int(lines["threads"]) >= 1
    assert "CuPy is not installed" in lines["GPU"]


@pytest.mark.parametrize("full", [False, True])
def test_replicate_prints_each_cell_beside_the_published_figure(full, monkeypatch, capsys):
    monkeypatch.setattr(table1, "SIZES", (2000,))
    monkeypatch.setattr(table1, "FULL_SIZES", (5000,))
    main(
        ["replicate", "table1", "--replications", "3", "--seed", "4", "--device", "cpu"]
        + ["--full"] * full
    )
    printed = capsys.readouterr().out
    results = table1.replicate(3, 4, "cpu", [2000]).query("target == 'kink' and method == 'relu'")
    kink = next(line for line in printed.splitlines() if line.startswith("kink")).split()
    assert (kink[2], kink[6], kink[11]) == (f"{results['rho2'].median():.4f}", "0.8408", "3.6109")
    assert printed.count("5,000") == 2 * full
    assert ("Left out" in printed) != full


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
