"""The `relusieve` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import relusieve as rs

_EXPERIMENTS = ["table1", "table2", "table3", "lugosi-zeger", "farrell-liang-misra"]


def info(options: argparse.Namespace) -> None:
    from relusieve.training import describe_devices

    print(f"relusieve {rs.__version__}")
    for name, value in describe_devices().items():
        print(f"{name}: {value}")


def replicate(options: argparse.Namespace) -> None:
    from relusieve.paper import experiment, report
    from relusieve.paper.replicate import estimate_seconds, run
    from relusieve.progress import progress_bar

    names = _EXPERIMENTS if options.experiment == "all" else [options.experiment]
    chosen = experiment.Options(
        options.full, options.replications, options.seed, options.device, options.activation
    )
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    if options.full:
        print("Timing a short pilot...", flush=True)
        minutes = sum(estimate_seconds(name, chosen) for name in names) / 60
        length = f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:.1f} hours"
        print(f"From the start, this should take about {length}.\n", flush=True)
    everything = {}
    for name in names:
        with progress_bar(name) as show:
            everything[name] = run(name, chosen, options.out, show)
        print(report.as_text(name, everything[name]), end="\n\n", flush=True)
    if options.out:
        print(f"Report: {report.write_page(everything, options.out)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="relusieve", description=rs.__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    command = commands.add_parser("info", help="show the instruction set, threads and GPU in use")
    command.set_defaults(run=info)
    command = commands.add_parser("replicate", help="rerun the papers' experiments")
    command.set_defaults(run=replicate)
    option = command.add_argument
    option("experiment", choices=[*_EXPERIMENTS, "all"])
    option("--full", action="store_true", help="run the published sizes, after a time estimate")
    option("--replications", type=int, help="for each cell (default: 10, 200, 1, 20 and 50)")
    option("--seed", type=int, default=0, help="for the data and the networks (default: 0)")
    option("--device", default="auto", help="auto (the default), cpu or cuda")
    option("--activation", choices=["relu", "elu"], default="relu", help="in the three tables")
    option("--out", type=Path, metavar="DIR", help="keep checkpoints, CSVs, figures and a report")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"relusieve: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
