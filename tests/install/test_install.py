"""Each way to install, from a folder outside the checkout. The builds share the checkout's target folder,
so that the dependencies are compiled once."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")}


def run(*command, cwd, env=None):
    return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    """The files as they are now, committed to a repository of their own."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in [["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]]:
        run("git", *words, cwd=copy)
    return copy


def assert_works(folder):
    """With the sources gone: the shaders draw null skies, and the font labels the picture."""
    shutil.rmtree(folder / "repository", ignore_errors=True)
    skymap, data = folder / "installed/bin/skymap", ROOT / "data"
    job = ["--on", data / "on.fits", "--off", data / "off.fits", "--alpha", "0.2", "--radius", "0.1"]
    options = ["--backend", "gpu", "--verify", "--trials", "64", "--plot", "map.png", "--json"]
    summary = json.loads(run(skymap, *job, *options, cwd=folder))
    assert (summary["backend"], summary["verify"]["mismatches"], summary["hot_spot_count"]) == ("gpu", 0, 3)
    assert (folder / "map.png").read_bytes().startswith(b"\x89PNG")
    assert subprocess.run([skymap, "--on"], capture_output=True, check=False).returncode == 2
    assert "--off-pixels" in run(skymap, "completions", "bash", cwd=folder)
    assert r"\-\-off\-pixels" in run(skymap, "man", cwd=folder)


def cargo_install(folder, *source):
    # A Python that fails shows that none is needed.
    env = BUILD | {"PYO3_PYTHON": "/bin/false"}
    run("cargo", "install", "--quiet", "--locked", "--root", "installed", *source, cwd=folder, env=env)


def pip_install(folder, source):
    run(sys.executable, "-m", "venv", "installed", cwd=folder)
    run("installed/bin/pip", "install", "--quiet", source, cwd=folder, env=BUILD)
    script = """
import importlib.util, pathlib, numpy, skymap
assert not any(map(importlib.util.find_spec, ["astropy", "gammapy", "dask", "scipy"]))
assert {"py.typed", "_native.pyi"} < {path.name for path in pathlib.Path(skymap.__file__).parent.iterdir()}
result = skymap.significance(numpy.full((9, 9), 5), numpy.full((9, 9), 25), 0.2, radius="2px")
result.write("maps.fits")
print(result.z_bi[4, 4] == skymap.z_bi(65, 325, 0.2))
"""
    assert run("installed/bin/python", "-c", script, cwd=folder) == "True\n"


def test_cargo_from_git(repository, tmp_path):
    cargo_install(tmp_path, "--git", repository.as_uri())
    assert_works(tmp_path)


def test_cargo_from_the_package(repository, tmp_path):
    run("cargo", "package", "--quiet", "--locked", "--no-verify", "--target-dir", "packed", cwd=repository)
    [crate] = repository.glob("packed/package/*.crate")
    with tarfile.open(crate) as archive:
        archive.extractall(repository / "unpacked", filter="data")
    cargo_install(tmp_path, "--path", repository / "unpacked" / crate.stem)
    assert_works(tmp_path)


def test_pip_from_the_wheel(tmp_path):
    [wheel] = ROOT.glob("target/wheels/skymap-*-abi3-*.whl")
    pip_install(tmp_path, wheel)
    assert_works(tmp_path)


def test_pip_from_git(repository, tmp_path):
    pip_install(tmp_path, f"git+{repository.as_uri()}")
    assert_works(tmp_path)
