//! NetCDF-3 and NetCDF-4 files. Only this module knows the library that parses them.

mod packing;
mod schema;
pub(crate) mod write;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use geomatern_data::{Attributes, Error, Result, refuse};
use netcdf_reader::{
    FileStorage, NcFile, NcFormat, NcMetadataMode, NcOpenOptions, NcSliceInfo, NcSliceInfoElem, NcType,
    NcVariable,
};
use rayon::prelude::*;

use self::packing::Packing;
use self::schema::Schema;
use crate::Dataset;
use crate::dataset::{Column, Dimension, Kind, Labels, Loaded, MOST_ROWS, Request, Shape};
use crate::dates::{self, Order};

/// An open NetCDF file.
pub(crate) struct NetCdf {
    file: NcFile,
    schema: Schema,
}

/// Calls the library, whose errors and panics alike mean that the file cannot be read.
fn guarded<T>(call: impl FnOnce() -> netcdf_reader::Result<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its structure makes no sense".to_owned(),
    };
    Err(Error::invalid(format!(
        "this NetCDF file cannot be read ({cause}); it may be truncated or damaged, so copy or download it again"
    )))
}

impl NetCdf {
    pub fn open(file: File) -> Result<Self> {
        // Lossy, because real files have Latin-1 in their attributes.
        let options = NcOpenOptions {
            metadata_mode: NcMetadataMode::Lossy,
            max_read_bytes: 8 * MOST_ROWS,
            ..Default::default()
        };
        guarded(|| {
            let file = NcFile::from_storage_with_options(Arc::new(FileStorage::from_file(file)?), options)?;
            if file.as_classic().is_some() {
                file.variables()?.iter().try_for_each(|variable| read_last_cell(&file, variable))?;
            }
            Ok(Self { schema: Schema::new(file.root_group()?), file })
        })
    }

    /// The format, in words.
    pub fn format(&self) -> &'static str {
        match self.file.format() {
            NcFormat::Classic => "NetCDF-3",
            NcFormat::Offset64 => "NetCDF-3 with 64-bit offsets",
            NcFormat::Cdf5 => "NetCDF-3 with 64-bit data",
            NcFormat::Nc4 | NcFormat::Nc4Classic => "NetCDF-4",
        }
    }

    /// The global attributes that are text.
    pub fn attributes(&self) -> &Attributes {
        &self.schema.attributes
    }

    /// The unpacked cells of a column, perhaps only those at one index of one of its dimensions.
    pub fn numbers(&self, index: usize, only: Option<(usize, usize)>) -> Result<Vec<f64>> {
        let column = &self.columns()[index];
        let free: Vec<_> =
            column.dimensions.iter().copied().filter(|&d| only.is_none_or(|only| only.0 != d)).collect();
        let cells = Shape::new(self, &free)?.rows();
        let Some(variable) = self.schema.variables.get(index).filter(|_| cells > 0) else {
            return Ok((0..cells).map(|position| position as f64).collect());
        };
        if matches!(variable.dtype, NcType::Char | NcType::String) {
            return text_as_numbers(column, &self.labels(index)?);
        }
        let mut slice = NcSliceInfo::all(column.dimensions.len());
        if let Some((dimension, step)) = only {
            let axes = slice.selections.iter_mut().zip(&column.dimensions).filter(|(_, d)| **d == dimension);
            axes.for_each(|(axis, _)| *axis = NcSliceInfoElem::Index(step as u64));
        }
        let (file, name) = (&self.file, column.name.as_str());
        let stored = guarded(|| match variable.dtype {
            NcType::Enum { .. } => file.read_variable_user_defined_with(name, |cell| {
                Ok(cell.integer()?.as_i128().map_or(f64::NAN, |number| number as f64))
            }),
            _ if only.is_some() => file.read_variable_slice_as_f64(name, &slice),
            NcType::Double => file.read_variable(name),
            _ => file.read_variable_as_f64(name),
        })?;
        let (mut numbers, _) = stored.into_raw_vec_and_offset();
        Packing::of(variable, column).unpack(&mut numbers);
        Ok(numbers)
    }

    fn labels(&self, index: usize) -> Result<Labels> {
        let column = &self.columns()[index];
        let cells = Shape::new(self, &column.dimensions)?.rows();
        match self.schema.variables.get(index).map(|variable| &variable.dtype) {
            _ if cells == 0 => Ok(Labels::default()),
            Some(NcType::String) => {
                Ok(guarded(|| self.file.read_variable_as_strings(&column.name))?.iter().collect())
            }
            Some(NcType::Char) => {
                let bytes = guarded(|| self.file.read_variable_raw_bytes(&column.name))?;
                let texts = bytes.chunks((bytes.len() / cells).max(1)).map(String::from_utf8_lossy);
                Ok(texts.map(|text| text.trim_end_matches(['\0', ' ']).to_owned()).collect())
            }
            _ => Ok(Labels::of_numbers(&self.numbers(index, None)?)),
        }
    }
}

impl Dataset for NetCdf {
    fn dimensions(&self) -> &[Dimension] {
        &self.schema.dimensions
    }

    fn columns(&self) -> &[Column] {
        &self.schema.columns
    }

    fn load(&self, request: &Request) -> Result<Loaded> {
        // Labels first: they pass through numbers, which are freed before the others are read.
        let labels: Vec<_> = request.labels.par_iter().map(|&column| self.labels(column)).collect();
        let numbers: Vec<_> = request.numbers.par_iter().map(|&column| self.numbers(column, None)).collect();
        let (numbers, labels) =
            (numbers.into_iter().collect::<Result<_>>()?, labels.into_iter().collect::<Result<_>>()?);
        Ok(Loaded { numbers, labels, lines: None })
    }
}

/// Fails if a classic file ends before this variable does, which its header alone would not show.
fn read_last_cell(file: &NcFile, variable: &NcVariable) -> netcdf_reader::Result<()> {
    let last =
        variable.dimensions.iter().map(|dimension| dimension.size.checked_sub(1).map(NcSliceInfoElem::Index));
    match last.collect::<Option<_>>() {
        Some(selections) if variable.dtype != NcType::Char => {
            file.read_variable_slice_as_f64(&variable.name, &NcSliceInfo { selections }).map(drop)
        }
        _ => Ok(()),
    }
}

/// Numbers, or dates, that were stored as text.
fn text_as_numbers(column: &Column, labels: &Labels) -> Result<Vec<f64>> {
    let read = |text: &String| match column.kind {
        _ if text.is_empty() => Some(f64::NAN),
        Kind::Date => dates::instant(text.as_bytes(), Order::Unknown),
        _ => text.trim().parse().ok(),
    };
    let numbers = labels.texts.iter().map(|text| match read(text) {
        Some(number) => Ok(number),
        None => {
            refuse!("'{}' holds text such as '{text}', where numbers or ISO dates are needed", column.name)
        }
    });
    let numbers = numbers.collect::<Result<Vec<_>>>()?;
    Ok(labels.ids.iter().map(|&id| numbers[id as usize]).collect())
}
