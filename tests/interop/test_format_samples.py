"""Public samples of the format: each gives what astropy reads from it, or a refusal by name."""

import numpy as np
import pytest
from astropy.io import fits
from gammapy.maps import Map

REFUSED = {
    "astropy/1904-66_AZP.fits": "is negative",
    "astropy/o4sp040b0_raw.fits": "several maps",
    "gadf/hpx_ccube_sparse1.fits": "different grid for each band",
    "gadf/wcs_ccube_irregular.fits": "different grid for each band",
    "gadf/wcs_ccube_sparse.fits": "sparse table",
}


def run(skymap, name, **options):
    return skymap("--on", name, "--off", name, "--alpha", 1, "--maps", "n_on", **options)


@pytest.mark.filterwarnings("ignore")
def test_every_sample(skymap, maps):
    paths = sorted((maps / "formats").glob("*/*.fits*"))
    assert len(paths) == 21
    for path in paths:
        if cause := REFUSED.get(f"{path.parent.name}/{path.name}"):
            result = skymap.run("--on", path, "--off", path, "--alpha", 1)
            assert result.returncode == 1
            assert cause in result.stderr
            assert path.name in result.stderr
        elif path.name.startswith("hpx"):
            # The sparse sample holds the same counts as the explicit one.
            table = fits.getdata(str(path).replace("sparse0", "explicit"), "SKYMAP")
            written = fits.getdata(run(skymap, path), "N_ON")
            assert np.array_equal(written.tolist(), table.tolist()), path
            assert Map.read(skymap.output, hdu="N_ON").data.sum() == sum(
                table[name].sum() for name in table.names if name != "PIX"
            )
        else:
            warning = {"checksum_false.fits": "DATASUM", "blank.fits": "no pixel"}.get(path.name, "")
            found = fits.getdata(run(skymap, path, warning=warning))
            expected = fits.getdata(path)
            # astropy scales 16-bit integers in float32.
            np.testing.assert_allclose(found, np.where(expected < 0.001, 0, expected), rtol=2e-7)


def test_ambiguous_sample_by_number(skymap, maps):
    path = maps / "formats/astropy/o4sp040b0_raw.fits"
    assert np.array_equal(fits.getdata(run(skymap, f"{path}[4]")), fits.getdata(path, 4))
