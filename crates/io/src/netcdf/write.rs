//! Writes classic NetCDF with 64-bit offsets.
//!
//! The format is a header followed by big-endian arrays at known offsets, so cells go straight to their place
//! in the file. The `netcdf-writer` crate would hold three copies of all of them in memory.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use geomatern_data::{Attributes, Result, refuse};
use unicode_normalization::UnicodeNormalization;

use crate::dataset::{Attribute, Column, Dimension, MOST_ROWS};
use crate::output::Output;

/// The attributes whose words are the names of variables.
const LINKS: [&str; 4] = ["coordinates", "ancillary_variables", "bounds", "grid_mapping"];

/// How a variable is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    /// With NaN for what is missing.
    Double,
    Int,
    /// Strings of up to this many bytes.
    Text(usize),
}

impl Storage {
    /// The storage for these strings.
    pub fn for_texts(texts: &[String]) -> Self {
        Self::Text(texts.iter().map(String::len).fold(1, usize::max))
    }

    fn bytes(self) -> usize {
        match self {
            Self::Double => 8,
            Self::Int => 4,
            Self::Text(width) => width,
        }
    }

    fn code(self) -> usize {
        match self {
            Self::Text(_) => 2,
            Self::Int => 4,
            Self::Double => 6,
        }
    }
}

/// A name that NetCDF and CF allow: `_` stands for all but letters and digits.
pub(crate) fn legal_name(name: &str) -> String {
    let name: String = name.nfc().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    let name = &name[..name.floor_char_boundary(240)];
    if name.starts_with(char::is_alphanumeric) { name.to_owned() } else { format!("v{name}") }
}

/// Legal names that all differ.
fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut taken: Vec<String> = Vec::new();
    for name in names.into_iter().map(legal_name) {
        let numbered = (2..).map(|count| format!("{name}_{count}"));
        let free = std::iter::once(name.clone()).chain(numbered).find(|name| !taken.contains(name));
        taken.extend(free);
    }
    taken
}

/// A file whose header is written, and whose cells may come in any order.
pub(crate) struct Writer {
    output: Output,
    /// For each variable, its storage and the offset of its first cell.
    places: Vec<(Storage, u64)>,
}

impl Writer {
    pub fn create(
        path: &Path,
        dimensions: &[Dimension],
        variables: &[(Column, Storage)],
        attributes: &Attributes,
    ) -> Result<Self> {
        let mut header = Header::new(dimensions, variables, attributes)?;
        // Offsets have a fixed width, so a first encoding gives the length of the second.
        let mut end = header.encode().len() as u64;
        for variable in &mut header.variables {
            variable.offset = end;
            end += variable.bytes as u64;
        }
        let mut output = Output::create(path)?;
        output.file().write_all(&header.encode())?;
        output.file().set_len(end)?;
        Ok(Self { output, places: header.variables.iter().map(|v| (v.storage, v.offset)).collect() })
    }

    /// Writes numbers to a variable, from its cell `first`.
    pub fn put(
        &mut self,
        variable: usize,
        first: usize,
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        let storage = self.places[variable].0;
        self.put_cells(variable, first, numbers, |bytes, number| match storage {
            Storage::Int => bytes.extend((number as i32).to_be_bytes()),
            _ => bytes.extend(number.to_be_bytes()),
        })
    }

    /// Writes all the strings of a variable: for each id, that one of `texts`.
    pub fn put_texts(&mut self, variable: usize, texts: &[String], ids: &[u32]) -> Result<()> {
        let width = self.places[variable].0.bytes();
        self.put_cells(variable, 0, ids, |bytes, &id| {
            bytes.extend(texts[id as usize].bytes().chain(std::iter::repeat(0)).take(width));
        })
    }

    fn put_cells<T>(
        &mut self,
        variable: usize,
        first: usize,
        cells: impl IntoIterator<Item = T>,
        encode: impl Fn(&mut Vec<u8>, T),
    ) -> Result<()> {
        let ((storage, offset), file) = (self.places[variable], self.output.file());
        file.seek(SeekFrom::Start(offset + first as u64 * storage.bytes() as u64))?;
        let mut bytes = Vec::new();
        for cell in cells {
            encode(&mut bytes, cell);
            if bytes.len() >= 1 << 18 {
                file.write_all(&bytes)?;
                bytes.clear();
            }
        }
        Ok(file.write_all(&bytes)?)
    }

    pub fn finish(self) -> Result<()> {
        self.output.commit()
    }
}

struct Header {
    dimensions: Vec<(String, usize)>,
    attributes: Vec<(String, Attribute)>,
    variables: Vec<Declaration>,
}

struct Declaration {
    name: String,
    dimensions: Vec<usize>,
    attributes: Vec<(String, Attribute)>,
    storage: Storage,
    bytes: usize,
    offset: u64,
}

impl Header {
    fn new(
        dimensions: &[Dimension],
        variables: &[(Column, Storage)],
        attributes: &Attributes,
    ) -> Result<Self> {
        let mut axes: Vec<(String, usize)> = Vec::new();
        let mut declarations = Vec::new();
        let names = distinct(variables.iter().map(|(column, _)| column.name.as_str()));
        for ((column, storage), name) in variables.iter().zip(names) {
            let own = column
                .dimensions
                .iter()
                .map(|&d| (legal_name(&dimensions[d].name), dimensions[d].size.unwrap_or(0)));
            let mut own: Vec<_> = own.collect();
            let cells = own.iter().fold(1_usize, |cells, (_, size)| cells.saturating_mul(*size));
            let bytes = cells.saturating_mul(storage.bytes());
            if cells == 0 {
                refuse!("'{name}' has no cells, and NetCDF needs at least one");
            } else if bytes > 8 * MOST_ROWS {
                refuse!(
                    "'{name}' would take {:.1} GB, and a NetCDF variable is limited to 4 GB; write a \
                     smaller region, a coarser grid or fewer times to each file",
                    bytes as f64 * 1e-9
                );
            }
            if let Storage::Text(width) = storage {
                own.push((format!("string{width}"), *width));
            }
            let index = |axis| {
                axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
                    axes.push(axis);
                    axes.len() - 1
                })
            };
            let is_axis = matches!(&own[..], [(axis, _)] if *axis == name);
            let attributes = variable_attributes(column, *storage, is_axis);
            let (dimensions, bytes) = (own.into_iter().map(index).collect(), bytes.next_multiple_of(4));
            declarations.push(Declaration {
                name,
                dimensions,
                attributes,
                storage: *storage,
                bytes,
                offset: 0,
            });
        }
        let names = distinct(axes.iter().map(|(name, _)| name.as_str()));
        let keys = distinct(attributes.iter().map(|(key, _)| key.as_str()));
        Ok(Self {
            dimensions: names.into_iter().zip(axes.iter().map(|(_, size)| *size)).collect(),
            attributes: keys
                .into_iter()
                .zip(attributes.iter().map(|(_, text)| Attribute::Text(text.clone())))
                .collect(),
            variables: declarations,
        })
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Encoder(b"CDF\x02\0\0\0\0".to_vec());
        out.list(Encoder::DIMENSIONS, &self.dimensions, |out, (name, size)| {
            out.text(name);
            out.count(*size);
        });
        out.attributes(&self.attributes);
        out.list(Encoder::VARIABLES, &self.variables, |out, variable| {
            out.text(&variable.name);
            out.count(variable.dimensions.len());
            variable.dimensions.iter().for_each(|&dimension| out.count(dimension));
            out.attributes(&variable.attributes);
            out.count(variable.storage.code());
            out.count(variable.bytes);
            out.0.extend(variable.offset.to_be_bytes());
        });
        out.0
    }
}

fn variable_attributes(column: &Column, storage: Storage, is_axis: bool) -> Vec<(String, Attribute)> {
    let mut attributes = column.attributes.clone();
    for (key, value) in &mut attributes {
        if let (true, Attribute::Text(names)) = (LINKS.contains(&key.as_str()), value) {
            let legal = names.split_whitespace().map(|name| legal_name(name.trim_start_matches('/')));
            *names = legal.collect::<Vec<_>>().join(" ");
        }
    }
    match storage {
        // CF forbids a fill value on an axis.
        Storage::Double if !is_axis => {
            attributes.push(("_FillValue".into(), Attribute::Numbers(vec![f64::NAN])))
        }
        Storage::Text(_) => attributes.push(("_Encoding".into(), Attribute::Text("utf-8".into()))),
        _ => {}
    }
    attributes
}

struct Encoder(Vec<u8>);

impl Encoder {
    const DIMENSIONS: usize = 10;
    const VARIABLES: usize = 11;
    const ATTRIBUTES: usize = 12;

    fn count(&mut self, count: usize) {
        self.0.extend((count as u32).to_be_bytes());
    }

    fn text(&mut self, text: &str) {
        self.count(text.len());
        self.0.extend(text.bytes());
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }

    fn list<T>(&mut self, tag: usize, items: &[T], encode: impl Fn(&mut Self, &T)) {
        self.count(if items.is_empty() { 0 } else { tag });
        self.count(items.len());
        items.iter().for_each(|item| encode(self, item));
    }

    fn attributes(&mut self, attributes: &[(String, Attribute)]) {
        self.list(Self::ATTRIBUTES, attributes, |out, (name, value)| {
            out.text(name);
            match value {
                Attribute::Text(text) => {
                    out.count(Storage::Text(1).code());
                    out.text(text);
                }
                Attribute::Numbers(numbers) => {
                    out.count(Storage::Double.code());
                    out.count(numbers.len());
                    out.0.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
                }
            }
        });
    }
}
