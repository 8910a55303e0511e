"""Run the benchmarks: python -m benchmarks [NAME ...] [--quick]"""

import argparse
import importlib
from pathlib import Path


def main() -> None:
    names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Ratios measured side by side.")
    parser.add_argument(
        "names",
        nargs="*",
        help=f"any of {', '.join(names)}; those that end in scale or quality run only if named",
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to which the targets do not apply")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")

    print("| benchmark | result | target | measured |\n|---|---|---|---|", flush=True)
    for name in arguments.names or [name for name in names if not name.endswith(("scale", "quality"))]:
        for result in importlib.import_module(f"benchmarks.bench_{name}").run(arguments.quick):
            value = f"{result.value:,.0f}" if abs(result.value) >= 100 else f"{result.value:.3g}"
            unit = result.unit if result.unit in ("x", "") else f" {result.unit}"
            target = "" if arguments.quick else result.target + ("" if result.met else ": **missed**")
            print(f"| {result.name} | {value}{unit} | {target} | {result.detail} |", flush=True)


if __name__ == "__main__":
    main()
