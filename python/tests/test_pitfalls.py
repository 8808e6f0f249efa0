"""Data and habits that could give a wrong map, or lose a file, without a word."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geomatern as gm

GIVEN = {"lengthscale": "300km", "time_scale": "2d", "sd": 1, "noise_sd": 0.1, "quiet": True}


@pytest.fixture
def month(random):
    days, lon, lat = np.linspace(0, 30, 450), random.uniform(-50, -40, 450), random.uniform(30, 40, 450)
    time = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D").round("s")
    return pd.DataFrame({"lon": lon, "lat": lat, "time": time, "ssh": np.sin(lon / 2 + days / 3)})


@pytest.mark.parametrize(("rows", "fault"), [(slice(90, 284), -999), (slice(30, 50), 300)])
def test_windows_drop_and_count_the_outliers_of_a_single_fit(month, rows, fault):
    month.loc[rows, "ssh"] = fault
    single, windowed = gm.fit(month, **GIVEN), gm.fit(month, window="5d", **GIVEN)
    assert windowed.report["dropped"] == single.report["dropped"] != {}
    assert windowed.report["rows"] == single.report["rows"]
    np.testing.assert_allclose(windowed.predict(month).ssh_mean, single.predict(month).ssh_mean, atol=0.3)


def test_windows_do_not_follow_data_that_change(month, tmp_path):
    month.to_csv(tmp_path / "month.csv")
    held, filed = (gm.fit(data, window="9d", **GIVEN) for data in (month, tmp_path / "month.csv"))
    before = held.predict(month).ssh_mean
    month["ssh"] *= 100
    month.to_csv(tmp_path / "month.csv")
    assert held.predict(month).ssh_mean.equals(before)
    with pytest.raises(ValueError, match="changed since the fit"):
        filed.predict(month)


def test_a_window_in_a_gap_gives_the_prior(month):
    model = gm.fit(month.drop(range(90, 340)), engine="svgp", features=32, window="5d", **GIVEN)
    assert 0.95 < model.predict({"lon": -45, "lat": 35, "time": "2022-01-14"}).ssh_sd[0] < 1.2


def test_saving_spares_other_files(month, tmp_path):
    month.to_csv(tmp_path / "month.csv")
    model = gm.fit(tmp_path / "month.csv", **GIVEN)
    with pytest.raises(ValueError, match="other than a model"):
        model.save(tmp_path / "month.csv")
    for _ in range(2):
        model.save(tmp_path / "month.gm")
    assert len(pd.read_csv(tmp_path / "month.csv")) == 450


def test_a_column_that_starts_with_gaps_is_still_a_candidate(month):
    with pytest.raises(ValueError, match="wind"):
        gm.fit(month.assign(wind=month.ssh, ssh=month.ssh.where(month.index > 300)), **GIVEN)


def test_a_range_left_stale_in_place_is_refused(month, tmp_path):
    dataset = month.to_xarray()
    dataset.ssh.attrs["valid_range"] = [-1.0, 1.0]
    dataset.to_netcdf(tmp_path / "month.nc")
    dataset = xr.load_dataset(tmp_path / "month.nc")
    dataset["ssh"] -= 1
    with pytest.raises(ValueError, match="valid range"):
        gm.fit(dataset, value="ssh", **GIVEN)


def test_times_are_found_in_date_objects_and_periods(month):
    expected = gm.fit(month, **GIVEN).predict(month).ssh_mean
    split = month.assign(date=month.time.dt.date, time=month.time - month.time.dt.normalize())
    periods = month.drop(columns="time").set_index(pd.PeriodIndex(month.time, freq="s").rename(None))
    for table in (split, periods):
        np.testing.assert_allclose(gm.fit(table, **GIVEN).predict(table).ssh_mean, expected, atol=1e-9)


def test_masked_places_and_reductions_of_arrays(month):
    with pytest.raises(ValueError, match="NaN"):
        gm.Sphere.points(np.ma.array([10, -999], mask=[0, 1]), [10, 20])
    model = gm.fit(month, **GIVEN | {"sd": xr.DataArray(2.0)})
    assert model.report["components"][0]["sd"] == 2
