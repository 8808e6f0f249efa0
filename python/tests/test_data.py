"""Data as users hold them give the same model as the clean file."""

import json
import os
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geomatern as gm
from support import COLUMNS, FIXED, TRACKS

AT = pd.DataFrame({"lon": [-50.0, -41.3], "lat": [38.0, 30.2], "time": pd.Timestamp("2022-01-05T06:00")})


def predicted(data, **keywords):
    return gm.fit(data, group="pass", **FIXED, **keywords).predict(AT)[COLUMNS].to_numpy()


@pytest.fixture(scope="module")
def clean():
    return predicted(TRACKS)


def in_calendar(frame, calendar):
    return [cftime.datetime(*time.timetuple()[:6], calendar=calendar) for time in frame.time]


def strided(frame):
    block = np.repeat(frame[["lon", "lat", "ssh"]].to_numpy()[::-1], 2, axis=0)[::-2]
    return xr.Dataset(
        {name: ("obs", block[:, index]) for index, name in enumerate(["lon", "lat", "ssh"])}
        | {"time": ("obs", frame.time.to_numpy()), "pass": ("obs", frame["pass"].to_numpy().astype(">i4"))}
    )


def with_gaps(frame):
    gaps = frame.iloc[:5].astype({"pass": float})
    for row, name in enumerate(["lon", "lat", "time", "pass", "ssh"]):
        gaps.loc[row, name] = None
    return pd.concat([gaps, frame, frame.iloc[:1].assign(ssh=np.inf)])


FORMS = {
    "DataFrame": lambda frame: frame,
    "shuffled": lambda frame: frame.sample(frac=1, random_state=1),
    "dict": lambda frame: {name: cells.to_numpy() for name, cells in frame.items()},
    "several": lambda frame: [frame[:1700], frame[1700:].to_xarray()],
    "all text": lambda _: pd.read_csv(TRACKS, dtype=str),
    "all objects": lambda frame: frame.astype(object),
    "day first": lambda frame: frame.assign(time=frame.time.dt.strftime("%d.%m.%Y %H:%M:%S")),
    "nanoseconds": lambda frame: frame.astype({"time": "datetime64[ns]"}),
    "time zone": lambda frame: frame.assign(
        time=frame.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "date and time": lambda f: f.assign(date=f.time.dt.normalize(), time=f.time - f.time.dt.normalize()),
    "time as index": lambda frame: frame.set_index("time"),
    "unnamed time index": lambda frame: frame.set_index("time").rename_axis(None),
    "series": lambda frame: frame.set_index(["pass", "time", "lon", "lat"]).ssh,
    "nullable": lambda frame: with_gaps(frame).convert_dtypes(),
    "arrow": lambda frame: with_gaps(frame).convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype({"pass": "category", "time": "category"}),
    "long identifiers": lambda frame: frame.assign(**{"pass": frame["pass"] + 2**60}),
    "gaps": with_gaps,
    "fill value": lambda frame: pd.concat([frame, frame[:1].assign(ssh=-999.0)]),
    "units in names": lambda frame: frame.rename(columns={"ssh": "ssh (m)", "lon": " Longitude "}),
    "another turn": lambda frame: frame.assign(lon=frame.lon + 360),
    "other columns": lambda frame: frame.assign(good=True, notes=[["a"]] * len(frame), empty=np.nan),
    "cftime": lambda frame: frame.assign(time=in_calendar(frame, "noleap")),
    "Dataset": lambda frame: frame.to_xarray(),
    "Dataset with cftime": lambda frame: frame.to_xarray().assign(
        time=("index", in_calendar(frame, "360_day"))
    ),
    "Dataset in chunks": lambda frame: frame.to_xarray().chunk(1000),
    "DataArray": lambda frame: frame.to_xarray().set_coords(["lon", "lat", "time", "pass"]).ssh,
    "strided": strided,
    "packed records": lambda frame: xr.Dataset(
        {name: ("obs", frame.astype({"pass": "int16"}).to_records(index=False)[name]) for name in frame}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_model_of_the_file(form, tracks, clean):
    np.testing.assert_allclose(predicted(FORMS[form](tracks)), clean, atol=1e-9)


def test_single_precision_is_read_exactly(tracks):
    single = tracks.astype(dict.fromkeys(["lon", "lat", "ssh"], "float32"))
    assert (predicted(single) == predicted(single.astype(dict.fromkeys(["lon", "lat", "ssh"], float)))).all()
    assert (
        gm.fit(single.assign(depth=np.float32(0.1)), value="ssh", keep="depth==0.1", **FIXED).report["rows"]
        == 5000
    )


def test_dropped_rows_are_counted_by_reason(tracks):
    frame = with_gaps(tracks).assign(good=lambda frame: frame.lat.fillna(99) > 30)
    report = gm.fit(frame, group="pass", keep="good==True", **FIXED).report
    assert report["rows"] == (tracks.lat > 30).sum()
    assert report["dropped"] == {
        "keep good==True": (tracks.lat <= 30).sum(),
        "missing coordinate": 2,
        "missing group": 1,
        "missing time": 1,
        "missing value": 2,
    }


def test_a_pattern_finds_its_files(tracks, clean, tmp_path):
    for day, rows in tracks.groupby(tracks.time.dt.day):
        rows.to_csv(tmp_path / f"day{day}.csv", index=False)
    np.testing.assert_allclose(predicted(str(tmp_path / "day*.csv")), clean, atol=1e-9)
    np.testing.assert_allclose(predicted(tmp_path.glob("*.csv")), clean, atol=1e-9)


@pytest.mark.parametrize("decode_cf", [True, False])
def test_a_packed_grid_is_read_as_its_file_is(decode_cf, random, tmp_path):
    values = 290 + random.normal(size=(2, 2, 6, 8))
    values[:, :, 0, :3] = [np.nan, 330, 331]
    axes = {"time": pd.date_range("2022-01-01", periods=2), "level": [1, 2], "lat": range(6), "lon": range(8)}
    grid = xr.DataArray(values, axes, attrs={"units": "K", "valid_range": np.int16([-2000, 2000])})
    packing = {"dtype": "int16", "scale_factor": np.float32(0.01), "add_offset": 290.0, "_FillValue": -9999}
    grid.rename("sst").to_netcdf(tmp_path / "sst.nc", encoding={"sst": packing})
    with xr.open_dataset(tmp_path / "sst.nc", decode_cf=decode_cf) as opened:
        ours, of_file = (
            gm.fit(data, keep="level==2", **FIXED).report for data in (opened, tmp_path / "sst.nc")
        )
        with pytest.raises(ValueError, match="2 steps along 'level'"):
            gm.fit(opened)
    assert (ours["rows"], ours["dropped"], ours["units"]) == (90, of_file["dropped"], "K")
    assert ours["mean"] == pytest.approx(of_file["mean"], abs=1e-6)


def test_a_valid_range_does_not_outlive_arithmetic(tracks):
    dataset = tracks.to_xarray()
    dataset["ssh"] = (dataset.ssh + 100).assign_attrs(valid_range=[-2.0, 2.0])
    assert gm.fit(dataset, **FIXED).report["rows"] == 5000


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.assign(time="03/04/2020"), "index 0: '03/04/2020' .* day or the month first"),
        (
            lambda f: f.assign(ssh=f.ssh.astype(object).mask(f.index == 7, "high")),
            "index 7: 'high' .* not a number",
        ),
        (lambda f: f.assign(lat=f.lat + 60), "swapped"),
        (lambda f: f.assign(wind=f.ssh), "choose the variable to map"),
        (lambda f: f.drop(columns="lat"), "found no coordinates"),
        (lambda f: f.assign(ssh=np.nan), "no usable row .* missing value: 5000"),
        (lambda f: f[:0], "no rows of data"),
        (lambda f: pd.concat([f, f.lon], axis=1), "could be any of"),
        (lambda f: [f, f.drop(columns="time")], "part 0 has dates, but part 1 has no time"),
    ],
)
def test_bad_data_are_refused_by_cause(spoil, message, tracks):
    with pytest.raises(ValueError, match=message):
        gm.fit(spoil(tracks))


def test_a_column_that_cannot_be_loaded_raises_its_own_exception(tracks):
    def fail(_):
        raise ConnectionError("the store is away")

    dataset = tracks.to_xarray().chunk()
    broken = ("index", dataset.ssh.data.map_blocks(fail, meta=np.empty(0)))
    assert gm.fit(dataset.assign(unused=broken), value="ssh", **FIXED).report["rows"] == 5000
    with pytest.raises(ConnectionError, match="the store is away"):
        gm.fit(dataset.assign(ssh=broken))


def real_formats():
    folder = Path(os.environ.get("GEOMATERN_DATA", ""), "formats")
    files = json.loads((folder / "expected.json").read_text()) if "GEOMATERN_DATA" in os.environ else {}
    return [
        pytest.param(folder / name, files[name]["variable"], id=name)
        for name in files
        if name.endswith(".nc")
    ]


@pytest.mark.parametrize(("path", "variable"), real_formats())
def test_real_files_opened_by_xarray_have_the_same_rows(path, variable):
    if "/" in variable:
        pytest.skip("a Dataset is one group, and this variable's coordinates are in another")
    settings = {
        "value": variable,
        "lengthscale": "100km",
        "sd": 1,
        "noise_sd": 1,
        "time": "none",
        "quiet": True,
    }
    with xr.open_dataset(path, decode_times=False) as opened:
        ours, of_file = (gm.fit(data, **settings).report for data in (opened, path))
    assert (ours["rows"], ours["units"]) == (of_file["rows"], of_file["units"])
    assert ours["mean"] == pytest.approx(of_file["mean"], abs=1e-2)
