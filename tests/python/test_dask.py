"""A cluster of two processes gives what one process gives."""

from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from astropy.io import fits
from distributed import Client, LocalCluster, get_task_stream
from skymap import significance, z_bi, z_pl

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("function", [z_pl, z_bi])
def test_the_pixel_functions_stay_lazy(client, function):
    on, off = np.random.default_rng(1).poisson([[[3]], [[10]]], (2, 90, 70))
    alpha = np.ma.array(np.linspace(0.1, 1, 70), mask=np.arange(70) == 5)
    lazy = function(da.from_array(on, chunks=(40, 25)), da.from_array(off, chunks=33), 0.2)
    assert (type(lazy), lazy.dtype, lazy.npartitions > 6) == (da.Array, np.float32, True)
    assert np.array_equal(lazy.compute(), function(on, off, 0.2))
    masked = function(on, da.from_array(off, chunks=33), alpha).compute()
    assert masked.tolist() == function(on, off, alpha).tolist()

    faulty = function(da.from_array(-on), off, 0.2)
    with pytest.raises(ValueError, match="negative"):
        faulty.compute()


def test_trials_are_shared(client, tmp_path, monkeypatch):
    # The workers' folder is another, so they cannot open this name themselves.
    monkeypatch.chdir(tmp_path)
    Path("on.fits").write_bytes((DATA / "on.fits").read_bytes())
    job = ("on.fits[0]", fits.getdata(DATA / "off.fits"), 0.2)
    options = {"radius": 0.1, "threshold": 3, "trials": 3001, "seed": 9, "first_sky": 5}
    alone = significance(*job, **options, save_maxima="alone.fits")
    shares = []
    shared = significance(*job, **options, save_maxima="shared.fits", client=client, progress=shares.append)
    assert Path("shared.fits").read_bytes() == Path("alone.fits").read_bytes()
    assert shared._file("maps") == alone._file("maps")
    assert shared.hot_spots["p_post"].tolist() == alone.hot_spots["p_post"].tolist()
    assert len(set(shared.hot_spots["p_post"])) > 3
    assert shares[:8] == [task / 8 for task in range(1, 9)]

    with pytest.raises(FileExistsError):
        significance(*job, trials=1e9, save_maxima="shared.fits", client=client)
    with pytest.raises(ValueError, match=r"<off>.*whole events"):
        significance(job[0], job[1] + 0.5, 0.2, trials=1e9, client=client)


@pytest.mark.parametrize(
    "background",
    [
        {"model": np.full((400, 500), 0.3)},
        {"acceptance_on": 1, "ring": "8px,12px"},
        {"off": np.random.default_rng(2).poisson(3, (400, 500)), "alpha": 0.1},
    ],
)
def test_the_tiles_of_a_fit_are_shared(client, background, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fits.writeto("kernel.fits", np.outer(*[np.hanning(9)] * 2))
    on = np.random.default_rng(1).poisson(0.3, (400, 500))
    on[100:103, 70:73] += 4
    options = background | {"psf": "kernel.fits", "extension": "0px,1px", "maps": "all", "trials": 3}
    alone = significance(on, **options)
    with get_task_stream(client) as tasks:
        shared = significance(on, **options, client=client)
    for name, values in alone.maps.items():
        np.testing.assert_array_equal(shared.maps[name], values)
    np.testing.assert_equal(shared.summary["peak"], alone.summary["peak"])
    assert len({task["worker"] for task in tasks.data if task["key"].startswith("fit_tile")}) == 2


def test_a_workers_failure_is_raised(client, monkeypatch):
    monkeypatch.setattr("skymap._native.VERSION", "0.0.0")
    with pytest.raises(RuntimeError, match=r"the client has 0\.0\.0"):
        significance(np.ones((9, 9)), model=np.ones((9, 9)), psf="1px", client=client)
