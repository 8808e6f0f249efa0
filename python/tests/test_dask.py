"""Lazy grids, folds and archives, on a cluster of two worker processes."""

import os
import pickle
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, get_task_stream

import geomatern as gm
from support import COLUMNS, FIXED, NETWORK, TRACKS, command, rms

MAP = {"resolution": 0.5, "region": (-70, -50, 30, 44), "times": "2022-01-03/2022-01-07/1d"}


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        yield client


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Ten months of tracks in a file for each month, the same as one table, and the true field."""
    folder = tmp_path_factory.mktemp("archive")
    flight = ["--rows", 60_000, "--days", 360, "--region", "-65/-45/25/40", "-o", folder / "all.csv"]
    command(
        "simulate",
        *flight,
        "--truth",
        folder / "truth.nc",
        "--resolution",
        1,
        "--times",
        "2022-01-03/2022-10-18/4d",
    )
    frame = pd.read_csv(folder / "all.csv", parse_dates=["time"])
    for month, rows in frame.groupby(frame.time.dt.month):
        rows.to_csv(folder / f"month{month:02}.csv", index=False)
    return sorted(folder.glob("month*.csv")), frame, xr.load_dataset(folder / "truth.nc")


@pytest.fixture(scope="module")
def windowed(archive, client):
    return gm.fit(archive[0], group="pass", window="45d", client=client)


@pytest.mark.parametrize("chunks", [{"time": 2, "lat": 10, "lon": 17}, {"time": 1}, 20, "auto", {}])
def test_a_lazy_grid_equals_the_local_one(chunks, model, client):
    lazy, local = model.grid(**MAP, chunks=chunks), model.grid(**MAP)
    assert lazy.chunks == local.chunk(chunks).chunks
    xr.testing.assert_identical(lazy.compute(scheduler=client), local)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_lazy_grid_is_written_by_the_workers(model, client, tmp_path):
    lazy, local = model.grid(**MAP, chunks={"time": 2, "lon": 20}), model.grid(**MAP)
    lazy.to_zarr(tmp_path / "map.zarr")
    lazy.to_netcdf(tmp_path / "map.nc")
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "map.zarr").load(), local)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "map.nc"), local)


def test_a_lazy_grid_may_be_larger_than_memory(model, client):
    lazy = model.grid(
        resolution=0.01, times="2022-01-01/2022-01-10/1h", chunks={"time": 31, "lat": 99, "lon": 99}
    )
    assert lazy.nbytes > 6e10
    cell = lazy.isel(time=40, lat=[1000], lon=[2000])
    small = model.grid(like=cell, chunks=1)
    xr.testing.assert_identical(small.compute(), model.grid(like=cell))


def test_folds_on_workers_score_as_they_do_here(tracks, client):
    settings = {"group": "pass", "engine": ["vecchia", "svgp"], "features": 64, "folds": 3}
    spread = gm.validate(dd.from_pandas(tracks, npartitions=3), client=client, **settings)
    pd.testing.assert_frame_equal(
        spread.drop(columns="seconds"), gm.validate(tracks, **settings).drop(columns="seconds")
    )


def test_members_and_trials_on_workers_give_the_local_model(tracks, client):
    settings = NETWORK | {"trials": 3}
    with get_task_stream(client) as stream:
        spread = gm.fit(tracks, client=client, **settings)
    assert pickle.dumps(spread) == pickle.dumps(gm.fit(tracks, **settings))
    assert len({task["worker"] for task in stream.data if "run_job" in str(task["key"])}) == 2


def test_a_small_archive_is_one_model(model, tracks, client):
    partitions = dd.from_pandas(tracks, npartitions=4)
    for data in (dd.concat([partitions[partitions.lat > 90], partitions]), [TRACKS]):
        assert gm.fit(data, group="pass", client=client).report == model.report


def test_windows_score_as_one_fit_does_and_have_no_seams(archive, windowed, client):
    _, frame, truth = archive
    single = gm.fit(frame, group="pass")
    ours, theirs = windowed.grid(like=truth), single.grid(like=truth)
    assert rms(ours.ssh_mean - truth.ssh) == pytest.approx(rms(theirs.ssh_mean - truth.ssh), rel=0.01)
    assert rms(ours.ssh_sd) == pytest.approx(rms(theirs.ssh_sd), rel=0.05)
    assert windowed.report["rows"] == len(frame)

    # The windows hand over on 15 February. A seam would be a step that stands out from its neighbours.
    movie = {"resolution": 1, "times": "2022-01-25/2022-03-10/6h"}
    for name in COLUMNS[:2]:
        steps = [
            np.sqrt((m.grid(**movie)[name].diff("time") ** 2).mean(["lat", "lon"]))
            for m in (windowed, single)
        ]
        assert (steps[0] < 1.2 * steps[1].rolling(time=9, center=True, min_periods=1).max()).all()


def test_windows_share_parameters_and_none_holds_much(archive, windowed, client):
    reports = client.gather(client.compute([window.report for window in windowed.windows]))
    assert len(reports) == 7
    assert all(report["components"] == windowed.report["components"] for report in reports)
    assert max(report["rows"] for report in reports) < 0.5 * len(archive[1])


def test_every_way_to_a_windowed_map_agrees(archive, windowed, client, tmp_path):
    request = {"resolution": 2, "times": "2022-02-01/2022-04-10/5d"}
    expected = windowed.grid(**request)
    lazy = windowed.grid(**request, chunks={"time": 4, "lon": 5})
    assert lazy.chunks == expected.chunk(time=4, lon=5).chunks
    xr.testing.assert_identical(lazy.compute(), expected)
    xr.testing.assert_identical(pickle.loads(pickle.dumps(windowed)).grid(**request), expected)
    windowed.save(tmp_path / "sea")
    xr.testing.assert_identical(gm.load(tmp_path / "sea").grid(**request), expected)
    with pytest.raises(FileExistsError):
        windowed.save(tmp_path / "sea")

    cells = expected.to_dataframe().dropna().reset_index().sample(300, random_state=1)
    cells.iloc[0, cells.columns.get_indexer(["time", *COLUMNS])] = None
    pd.testing.assert_frame_equal(windowed.predict(cells.drop(columns=COLUMNS)), cells, atol=1e-12)


def test_partitions_in_any_order_keep_the_offsets_of_missions(archive, client):
    _, frame, truth = archive
    mission = np.where(frame.time.dt.month > 6, "a", np.where(frame["pass"] % 2, "b", "c"))
    biased = frame.assign(
        mission=mission, ssh=frame.ssh + np.select([mission == "b", mission == "c"], [0.5, -0.5])
    )
    partitions = dd.from_pandas(biased.sample(frac=1, random_state=1).reset_index(drop=True), npartitions=5)
    model = gm.fit(partitions, group="mission", window="90d", overlap="30d", client=client)
    assert rms(model.grid(like=truth.isel(time=slice(0, None, 6))).ssh_mean - truth.ssh) < 0.03


def test_a_gap_in_an_archive_is_mapped_by_the_prior(archive, client):
    files = archive[0]
    model = gm.fit([files[0], files[-1]], window="30d", overlap="5d", mean=0, client=client, **FIXED)
    middle = model.grid(resolution=5, times="2022-06-15", mask="none")
    np.testing.assert_allclose([middle.ssh_mean, middle.ssh_sd - FIXED["sd"]], 0, atol=1e-12)


def test_a_worker_s_refusal_is_raised_here(tracks, client):
    with pytest.raises(ValueError, match=r"part 1: .*swapped"):
        gm.fit(dd.from_pandas(tracks.assign(lat=tracks.lat.mask(tracks.index > 4000, 99)), 2), client=client)
    with pytest.raises(ValueError, match="no times to cut"):
        gm.fit(TRACKS, time="none", window="1d", client=client)
    with pytest.raises(ValueError, match="window: 3km is not a duration"):
        gm.fit(TRACKS, window="3km", client=client)
    with pytest.raises(ValueError, match="drf has none"):
        gm.fit(TRACKS, window="3d", engine="drf", client=client)
    with pytest.raises(FileNotFoundError, match="absent"):
        gm.fit([TRACKS, "absent.nc"], client=client)


@pytest.mark.parametrize("killed_in", ["fit", "grid"])
def test_a_job_survives_a_killed_worker(killed_in, archive, client, tmp_path):
    def kill_once(data):
        if (tmp_path / "armed").exists():
            try:
                (tmp_path / "armed").rename(tmp_path / "fired")
            except FileNotFoundError:
                return data
            os.kill(os.getpid(), signal.SIGKILL)
        return data

    frame = archive[1][:20_000]
    partitions = dd.from_pandas(frame, npartitions=6).map_partitions(kill_once, meta=frame)
    request, settings = {"resolution": 2, "times": "2022-01-10/2022-04-10/10d"}, {"window": "30d", **FIXED}
    with dask.config.set(scheduler="synchronous"):
        expected = gm.fit(partitions, **settings).grid(**request)
    before = set(client.scheduler_info()["workers"])
    (tmp_path / ("armed" if killed_in == "fit" else "safe")).touch()
    lazy = gm.fit(partitions, client=client, **settings).grid(**request, chunks={"time": 1})
    if killed_in == "grid":
        # What the workers hold by now dies with them too.
        first = lazy.isel(time=[0, 1, 2]).persist()
        first.compute()
        (tmp_path / "armed").touch()
    xr.testing.assert_identical(lazy.compute(), expected)
    assert (tmp_path / "fired").exists()
    assert before - set(client.scheduler_info()["workers"])
    client.wait_for_workers(2)
