//! NetCDF-3 and NetCDF-4 files. Only this module knows the library that parses them.

mod packing;
mod schema;
pub(crate) mod write;

use std::fs::File;
use std::io::Read;
use std::iter::repeat;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use geomatern_data::{Attributes, Error, Result, refuse};
use hdf5_reader::{FileStorage, Hdf5File};
use netcdf_reader::{
    NcFile, NcFormat, NcMetadataMode, NcOpenOptions, NcSliceInfo, NcSliceInfoElem, NcType, NcVariable,
};
use rayon::prelude::*;

pub(crate) use self::packing::Packing;
use self::schema::Schema;
pub(crate) use self::schema::attribute;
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
        "this NetCDF file cannot be read ({cause}); it may be truncated or damaged, so copy or download it \
         again"
    )))
}

impl NetCdf {
    /// Opens `source` through its `path`; without one, takes it into memory. (The library's reader for an
    /// open file fails on long classic headers.)
    pub fn open(mut source: File, path: Option<&Path>) -> Result<Self> {
        // Lossy, because real files have Latin-1 in their attributes.
        let metadata_mode = NcMetadataMode::Lossy;
        let options = NcOpenOptions { metadata_mode, max_read_bytes: 8 * MOST_ROWS, ..Default::default() };
        guarded(|| {
            let file = match path {
                Some(path) => NcFile::open_with_options(path, options)?,
                None => {
                    let mut bytes = Vec::new();
                    source.read_to_end(&mut bytes)?;
                    NcFile::from_bytes_with_options(&bytes, options)?
                }
            };
            check_length(&file, source)?;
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
        Packing::of(&variable.dtype, &variable.attributes, column).unpack(&mut numbers);
        Ok(numbers)
    }

    fn labels(&self, index: usize) -> Result<Labels> {
        let column = &self.columns()[index];
        let cells = Shape::new(self, &column.dimensions)?.rows();
        let is_text = |variable: &&NcVariable| matches!(variable.dtype, NcType::Char | NcType::String);
        let Some(variable) = self.schema.variables.get(index).filter(is_text).filter(|_| cells > 0) else {
            return Ok(Labels::of_numbers(&self.numbers(index, None)?));
        };
        let texts = guarded(|| self.file.read_variable_as_strings(&column.name))?;
        if variable.dtype == NcType::String || variable.dimensions.len() > column.dimensions.len() {
            return Ok(texts.iter().map(|text| text.trim_end()).collect());
        }
        // The library joins a row of flags into one string, without the blank ones at its end.
        let width = cells / texts.len().max(1);
        let flags = texts.iter().flat_map(|row| row.split_inclusive(|_| true).chain(repeat("")).take(width));
        Ok(flags.map(|flag| flag.trim_matches([' ', '\0'])).collect())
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

/// Fails if a file is shorter than its header says, even if the columns in use are whole.
fn check_length(file: &NcFile, source: File) -> netcdf_reader::Result<()> {
    if file.as_classic().is_none() {
        let available = source.metadata()?.len();
        let needed =
            Hdf5File::from_storage(Arc::new(FileStorage::from_file(source)?))?.superblock().eof_address;
        let short = netcdf_reader::Error::UnexpectedEof { offset: 0, needed, available };
        return if available < needed { Err(short) } else { Ok(()) };
    }
    for variable in file.variables()?.iter().filter(|variable| variable.dtype != NcType::Char) {
        let last = variable.dimensions.iter().map(|d| d.size.checked_sub(1).map(NcSliceInfoElem::Index));
        if let Some(selections) = last.collect() {
            file.read_variable_slice_as_f64(&variable.name, &NcSliceInfo { selections })?;
        }
    }
    Ok(())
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
