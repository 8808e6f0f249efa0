//! The container of a model file: a JSON header and named arrays of doubles.
//!
//! The layout is that of safetensors: the length of a JSON index as a little-endian `u64`, the index, and
//! the arrays end to end. The header is the text under `__metadata__.geomatern`, which opens the index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use geomatern_data::{Error, Result, refuse};
use serde::{Deserialize, Serialize};

use crate::{in_file, write_atomically};

const MARKER: &[u8] = br#"{"__metadata__":{"geomatern":"#;

/// What a model file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    /// The JSON header.
    pub header: String,
    /// The arrays, by name.
    pub arrays: BTreeMap<String, Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    #[serde(rename = "__metadata__")]
    metadata: Metadata,
    #[serde(flatten)]
    tensors: BTreeMap<String, Tensor>,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    geomatern: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Tensor {
    dtype: String,
    shape: [u64; 1],
    data_offsets: [u64; 2],
}

impl Tensor {
    /// An array of `length` doubles at `offset`, which moves to its end.
    fn next(offset: &mut u64, length: u64) -> Self {
        let start = *offset;
        *offset = start.saturating_add(length.saturating_mul(8));
        Self { dtype: "F64".into(), shape: [length], data_offsets: [start, *offset] }
    }
}

/// Writes a model file. The same content gives the same bytes, in whatever order the arrays come.
pub fn write(path: &Path, header: &str, arrays: &[(&str, &[f64])]) -> Result<()> {
    write_atomically(path, |out| encode(out, header, arrays))
}

/// Writes the bytes of a model file.
pub fn encode(out: &mut dyn Write, header: &str, arrays: &[(&str, &[f64])]) -> Result<()> {
    let sorted: BTreeMap<_, _> = arrays.iter().copied().collect();
    if sorted.len() < arrays.len() {
        refuse!("two arrays of the model have the same name");
    }
    let mut offset = 0;
    let tensors =
        sorted.iter().map(|(&name, a)| (name.to_owned(), Tensor::next(&mut offset, a.len() as u64)));
    let index = Index { metadata: Metadata { geomatern: header.to_owned() }, tensors: tensors.collect() };
    let mut index = serde_json::to_vec(&index).map_err(std::io::Error::from)?;
    index.resize(index.len().next_multiple_of(8), b' ');
    out.write_all(&(index.len() as u64).to_le_bytes())?;
    out.write_all(&index)?;
    for chunk in sorted.values().flat_map(|array| array.chunks(1 << 16)) {
        let bytes: Vec<_> = chunk.iter().map(|value| value.to_le_bytes()).collect();
        out.write_all(bytes.as_flattened())?;
    }
    Ok(())
}

/// Reads a model file.
pub fn read(path: &Path) -> Result<Archive> {
    in_file(path, || {
        let file = File::open(path)?;
        decode(&file, file.metadata()?.len())
    })
}

/// Reads the `length` bytes of a model file.
pub fn decode(mut file: impl Read, length: u64) -> Result<Archive> {
    let damaged = || Error::invalid("the model file is truncated or damaged; copy or fit it again");
    let Some(index_length) = read_start(&mut file) else {
        refuse!("this is not a geomatern model file, or only the start of one; `geomatern fit` makes one")
    };
    let data_length = (length.checked_sub(index_length.saturating_add(8)))
        .filter(|_| index_length >= MARKER.len() as u64)
        .ok_or_else(damaged)?;
    let mut index = MARKER.to_vec();
    (&mut file).take(index_length - MARKER.len() as u64).read_to_end(&mut index)?;
    let index: Index = serde_json::from_slice(&index).map_err(|_| damaged())?;
    let mut offset = 0;
    let packed = index.tensors.values().all(|tensor| *tensor == Tensor::next(&mut offset, tensor.shape[0]));
    if !packed || offset != data_length {
        return Err(damaged());
    }
    let mut arrays = BTreeMap::new();
    for (name, tensor) in index.tensors {
        let mut array = vec![0.0_f64; tensor.shape[0] as usize];
        file.read_exact(bytemuck::cast_slice_mut(&mut array))?;
        array.iter_mut().for_each(|value| *value = f64::from_le_bytes(value.to_ne_bytes()));
        arrays.insert(name, array);
    }
    Ok(Archive { header: index.metadata.geomatern, arrays })
}

/// Whether the file begins as a model file does. Nothing is taken from a pipe.
pub fn is_archive(path: &Path) -> bool {
    path.is_file() && File::open(path).ok().and_then(|mut file| read_start(&mut file)).is_some()
}

/// Reads past the marker, and gives the length of the index.
fn read_start(file: &mut impl Read) -> Option<u64> {
    let mut start = [0; 8 + MARKER.len()];
    file.read_exact(&mut start).ok()?;
    let (length, marker) = start.split_first_chunk()?;
    (marker == MARKER).then(|| u64::from_le_bytes(*length))
}
