"""Run skymap beside its peers and print the tables of docs/performance.md.

The files, up to 20 GB (35 for `limits`), go in a temporary folder under TMPDIR.
"""

import argparse
import contextlib
import importlib
import tempfile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "benchmarks",
        nargs="+",
        choices=[
            "cpu",
            "command",
            "forms",
            "corners",
            "discs",
            "trials",
            "models",
            "fits",
            "events",
            "answers",
            "calculator",
            "package",
            "limits",
            "gpu",
        ],
    )
    for name in parser.parse_args().benchmarks:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            # Each needs its own peers, and only those.
            importlib.import_module(name).run()


if __name__ == "__main__":
    main()
