//! Errors, arrays, keywords and pickles, to and from Python.

use geomatern::{Error, ErrorKind, Matrix, Result, Sites};
use numpy::ndarray::Dimension;
use numpy::{
    Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyArithmeticError, PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Turns the library's error into the exception that Python has for its kind.
pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| match error.kind() {
            ErrorKind::Io(kind) => std::io::Error::new(kind, error.to_string()).into(),
            ErrorKind::Numerical => PyArithmeticError::new_err(error.to_string()),
            ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

/// The numbers of an array with any strides, in row-major order.
pub fn numbers<T: Element, D: Dimension>(array: &PyReadonlyArray<'_, T, D>) -> PyResult<Vec<T>> {
    // A view would misread the fields of packed records, whose strides are no multiple of their size.
    if array.is_c_contiguous() && array.is_aligned() {
        return Ok(array.to_vec()?);
    }
    Ok(array.call_method0("copy")?.extract::<PyReadonlyArray<'_, T, D>>()?.to_vec()?)
}

/// The rows of an array.
pub fn sites(array: &PyReadonlyArray2<'_, f64>) -> PyResult<Sites> {
    Sites::new(array.shape()[1], numbers(array)?).raise()
}

/// A matrix, row by row, in memory that NumPy can take over.
pub struct Array {
    pub shape: [usize; 2],
    pub numbers: Vec<f64>,
}

impl Array {
    /// A request that is too large is an error here, where a failed allocation would end the process.
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let numbers =
            rows.checked_mul(columns).and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok());
        let message = || {
            let gigabytes = rows as f64 * columns as f64 * 8e-9;
            format!("a matrix of {rows} by {columns} would need {gigabytes:.0} GB of memory")
        };
        let numbers =
            numbers.ok_or_else(|| Error::new(ErrorKind::Io(std::io::ErrorKind::OutOfMemory), message()))?;
        Ok(Self { shape: [rows, columns], numbers })
    }

    pub fn of(matrix: &Matrix) -> Self {
        let numbers = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Self { shape: [matrix.nrows(), matrix.ncols()], numbers }
    }
}

impl<'py> IntoPyObject<'py> for Array {
    type Target = PyArray2<f64>;
    type Output = Bound<'py, Self::Target>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.numbers.into_pyarray(py).reshape(self.shape)
    }
}

/// Reads keywords, given as a JSON object, into a value whose fields all have defaults.
pub fn keywords<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let all: Map<String, Value> = from_json(json)?;
    // One by one first, because serde does not say which field was wrong.
    for (name, value) in &all {
        T::deserialize(Map::from_iter([(name.clone(), value.clone())])).map_err(|error| {
            match error.to_string() {
                cause if cause.starts_with("unknown field") => {
                    PyTypeError::new_err(format!("there is no keyword '{name}'"))
                }
                cause => PyValueError::new_err(format!("{name}: {cause}")),
            }
        })?;
    }
    from_json(json)
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

/// The state of an object that travels between processes.
pub fn pickled(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("the library's values can be serialised")
}

pub fn unpickled<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        PyValueError::new_err(format!("the pickle is damaged, or from another version: {error}"))
    })
}
