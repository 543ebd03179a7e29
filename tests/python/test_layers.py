"""The modules of src depend one way, in the order that src/lib.rs lists them."""

import re
from pathlib import Path

SRC = Path(__file__).parents[2] / "src"


def test_a_module_uses_only_those_below_it():
    groups = [re.findall(r"mod (\w+);", group) for group in (SRC / "lib.rs").read_text().split("\n\n")]
    depth = {module: place for place, group in enumerate(groups) for module in group}
    uses = set()
    for path in SRC.rglob("*.rs"):
        module, code = Path(path.relative_to(SRC).parts[0]).stem, re.sub("//.*", "", path.read_text())
        names = re.findall(r"\w+", " ".join(re.findall(r"crate::(\w+|\{[^}]*)", code)))
        uses |= {(module, name) for name in names if {module, name} <= depth.keys() and name != module}
    assert ("estimator", "dataset") in uses
    assert [(module, used) for module, used in uses if depth[used] <= depth[module]] == []
