//! The steps of mapping an archive in windows, for Dask to spread.

use geomatern::{Share, WindowRequest};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::{Raise, from_json, keywords, numbers, pickled, to_json, unpickled};
use crate::model::{Model, Vector};
use crate::rows::{Description, Rows};
use crate::watch::Run;

/// Where the rows of an archive, or of a part, lie in time.
#[pyclass(frozen, module = "geomatern._native")]
pub struct Survey(pub geomatern::Survey);

#[pymethods]
impl Survey {
    #[new]
    fn new(state: &[u8]) -> PyResult<Self> {
        unpickled(state).map(Self)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (pickled(&self.0),)
    }

    #[staticmethod]
    fn of(py: Python<'_>, part: &Rows) -> Self {
        py.detach(|| Self(geomatern::Survey::of(part.observations())))
    }

    #[staticmethod]
    fn of_all(parts: Vec<Py<Self>>) -> Self {
        Self(geomatern::Survey::of_all(parts.iter().map(|part| &part.get().0)))
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    fn recount(&self, prior: &Model) -> PyResult<Model> {
        geomatern::Windows::recount(&prior.0, &self.0).map(Model).raise()
    }

    fn period(&self) -> Option<(f64, f64)> {
        self.0.period()
    }

    fn needs_windows(&self, request: &str, description: &Description) -> PyResult<bool> {
        keywords::<WindowRequest>(request)?.cuts(&self.0, &description.0).raise()
    }

    /// The rule that `Rows.sample` follows. It is small, where a survey grows with the archive.
    fn sampling(&self, description: &Description) -> Vec<u8> {
        pickled(&self.0.sampling(description.0.seed))
    }
}

type ShareArrays<'py> = (usize, Bound<'py, PyArray1<u32>>, Vector<'py>);

/// How an archive is cut and blended. Its state is JSON.
#[pyclass(frozen, module = "geomatern._native")]
pub struct Windows(pub geomatern::Windows);

#[pymethods]
impl Windows {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.json(),)
    }

    fn json(&self) -> String {
        to_json(&self.0)
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    #[staticmethod]
    fn fit(
        sample: Vec<Py<Rows>>,
        archive: Py<Survey>,
        request: &str,
        description: Description,
        run: Run<'_>,
    ) -> PyResult<(Self, Model)> {
        let request = keywords(request)?;
        run.watch(move |watch| {
            geomatern::Windows::fit(
                &Rows::together(&sample)?,
                &archive.get().0,
                &request,
                &description.0,
                watch,
            )
            .map(|(windows, prior)| (Self(windows), Model(prior)))
        })
    }

    fn has_outliers(&self) -> bool {
        self.0.has_outliers()
    }

    fn span(&self, window: usize) -> (f64, f64) {
        self.0.span(window)
    }

    fn condition(windows: Py<Self>, prior: Py<Model>, parts: Vec<Py<Rows>>, run: Run<'_>) -> PyResult<Model> {
        run.watch(move |watch| {
            let rows = match parts.first().map(|first| first.get().observations()) {
                // A window in a gap of the archive has the prior to go by.
                Some(none) if parts.iter().all(|part| part.get().observations().is_empty()) => none.clone(),
                _ => Rows::together(&parts)?,
            };
            windows.get().0.condition(&prior.get().0, rows, watch).map(Model)
        })
    }

    fn shares<'py>(
        &self,
        py: Python<'py>,
        times: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Vec<ShareArrays<'py>>> {
        let arrays =
            |Share { window, rows, weights }| (window, rows.into_pyarray(py), weights.into_pyarray(py));
        Ok(self.0.shares(&numbers(&times)?).into_iter().map(arrays).collect())
    }
}
