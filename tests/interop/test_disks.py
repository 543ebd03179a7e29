"""Real full and read-only disks, on a small file system mounted for the command alone."""

import subprocess

import numpy as np
import pytest
from astropy.io import fits
from conftest import BINARY


@pytest.mark.parametrize(
    ("options", "job", "cause"),
    [
        ("size=64k", "--on map.fits -o disk/z.fits", "no space left"),
        ("size=64k", "--on map.fits.gz", "No space left"),
        ("ro", "--on map.fits -o disk/z.fits", "read-only"),
    ],
)
def test_disk(tmp_path, options, job, cause):
    (tmp_path / "disk").mkdir()
    for name in ["map.fits", "map.fits.gz"]:
        fits.writeto(tmp_path / name, np.ones((300, 300), "f4"))
    script = f"""
        mount -t tmpfs -o {options} tmpfs disk
        TMPDIR=disk "$0" {job} --off map.fits --alpha 1
        echo $? $(ls -A disk) $(ls -A)
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, BINARY.resolve()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == "1 disk map.fits map.fits.gz\n"
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
