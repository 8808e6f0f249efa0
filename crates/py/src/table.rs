//! Inputs: files, and the columns of data frames and datasets.

use std::path::PathBuf;
use std::sync::Arc;

use geomatern::{Result, time};
use geomatern_io::dataset::Labels;
use geomatern_io::{Dataset, InMemory, Outline, Store};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::{from_json, numbers};
use crate::watch::{Run, Watch};

/// Columns that Python holds.
#[pyclass(frozen, from_py_object, module = "geomatern._native")]
#[derive(Clone)]
pub struct Table {
    pub name: String,
    outline: Outline,
    /// Has the methods `numbers` and `labels`.
    store: Arc<Py<PyAny>>,
}

/// A file or a table.
#[derive(FromPyObject)]
pub enum Source {
    Table(Table),
    File(PathBuf),
}

#[pymethods]
impl Table {
    #[new]
    fn new(name: String, outline: &str, store: Py<PyAny>) -> PyResult<Self> {
        Ok(Self { name, outline: from_json(outline)?, store: Arc::new(store) })
    }

    /// The first column, as a list of times that a grid request takes.
    fn times(&self, run: Run<'_>) -> PyResult<String> {
        let table = self.clone();
        run.watch(move |watch| {
            let (clock, times) = table.read(watch, |dataset| geomatern_io::times_of(dataset, 0))?;
            let written = times.into_iter().map(|time| match clock {
                geomatern::Clock::Calendar => time::format_instant(time),
                geomatern::Clock::Elapsed if time != 0.0 => format!("{time}s"),
                _ => time.to_string(),
            });
            Ok(written.collect::<Vec<_>>().join(","))
        })
    }
}

impl Table {
    /// Lends the columns as a dataset, and names them in an error.
    pub fn read<T>(&self, watch: &Watch, read: impl FnOnce(&dyn Dataset) -> Result<T>) -> Result<T> {
        read(&self.dataset(watch)).map_err(|error| error.within(&self.name))
    }

    pub fn dataset<'a>(&'a self, watch: &'a Watch) -> impl Dataset + 'a {
        InMemory::new(self.outline.clone(), Fetcher { store: &self.store, watch })
    }
}

struct Fetcher<'a> {
    store: &'a Arc<Py<PyAny>>,
    watch: &'a Watch,
}

impl Store for Fetcher<'_> {
    fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let store = self.store.clone();
        self.watch.ask(move |py| {
            let cells: PyReadonlyArray1<'_, f64> =
                store.bind(py).call_method1("numbers", (column,))?.extract()?;
            numbers(&cells)
        })
    }

    fn labels(&self, column: usize) -> Result<Labels> {
        let store = self.store.clone();
        self.watch.ask(move |py| {
            let labels = store.bind(py).call_method1("labels", (column,))?;
            let (texts, ids): (_, PyReadonlyArray1<'_, u32>) = labels.extract()?;
            Ok(Labels { texts, ids: numbers(&ids)? })
        })
    }
}
