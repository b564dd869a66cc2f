"""The `relusieve` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence

import relusieve as rs


def info(options: argparse.Namespace) -> None:
    from relusieve.training import describe_devices

    print(f"relusieve {rs.__version__}")
    for name, value in describe_devices().items():
        print(f"{name}: {value}")


def replicate(options: argparse.Namespace) -> None:
    from relusieve.paper import table1
    from relusieve.progress import progress_bar

    sizes = table1.SIZES + table1.FULL_SIZES * options.full
    with progress_bar("Table 1") as show:
        results = table1.replicate(options.replications, options.seed, options.device, sizes, show)
    print(table1.render(results))
    if not options.full:
        print("\nLeft out: the superposition at n = 200,000 and 500,000. Add --full for them.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="relusieve", description=rs.__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")
    command = commands.add_parser("info", help="show the instruction set, threads and GPU in use")
    command.set_defaults(run=info)
    command = commands.add_parser("replicate", help="rerun a table of Fabozzi et al. (2024)")
    command.set_defaults(run=replicate)
    command.add_argument("table", choices=["table1"])
    command.add_argument("--full", action="store_true", help="add the two largest sample sizes")
    command.add_argument("--replications", type=int, default=10, help="for each cell (default: 10)")
    command.add_argument(
        "--seed", type=int, default=0, help="for the data and the networks (default: 0)"
    )
    command.add_argument("--device", default="auto", help="auto (the default), cpu or cuda")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (ValueError, RuntimeError) as error:
        sys.exit(f"relusieve: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
