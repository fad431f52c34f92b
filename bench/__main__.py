"""poolkit's benchmarks. bench/README.md describes the method."""

import argparse
import importlib
import sys

#: Each is a module of this package, with `add_arguments(parser)` and `run(arguments)`.
COMMANDS = {
    "operators": "each operator on the CPU, alone or beside other libraries",
    "sweep": "each size and attribute over its range, to find jumps in cost",
    "models": "poolkit.torch: whole models, the pyramid module, and the fixed cost of a call",
    "onnx": "ONNX Runtime with and without the plug-in",
    "cuda": "each operator on a GPU, beside PyTorch and torchvision",
}


def main() -> None:
    """Import only the chosen command, since the others' libraries take seconds to load."""
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"Times {purpose}.")
        if sys.argv[1:2] == [name]:
            module = importlib.import_module(f"bench.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
