//! PLY, as text or in either byte order. Its header lists elements, each a count of records of some properties.

use geomatern_data::{Error, Result, refuse};

use super::{Triangles, number};

struct Element<'a> {
    name: &'a str,
    count: u64,
    properties: Vec<Property<'a>>,
}

struct Property<'a> {
    name: &'a str,
    kind: &'a str,
    /// For a list, the type of its length.
    length: Option<&'a str>,
}

/// What is left of the records.
struct Body<'a> {
    format: &'a str,
    bytes: &'a [u8],
}

impl Body<'_> {
    fn next(&mut self, kind: &str) -> Result<f64> {
        if self.format == "ascii" {
            let rest = self.bytes.trim_ascii_start();
            let word;
            (word, self.bytes) =
                rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
            return if word.is_empty() { Err(truncated()) } else { number(&String::from_utf8_lossy(word)) };
        }
        Ok(match kind {
            "char" | "int8" => i8::from_le_bytes(self.take()?).into(),
            "uchar" | "uint8" => u8::from_le_bytes(self.take()?).into(),
            "short" | "int16" => i16::from_le_bytes(self.take()?).into(),
            "ushort" | "uint16" => u16::from_le_bytes(self.take()?).into(),
            "int" | "int32" => i32::from_le_bytes(self.take()?).into(),
            "uint" | "uint32" => u32::from_le_bytes(self.take()?).into(),
            "float" | "float32" => f32::from_le_bytes(self.take()?).into(),
            "double" | "float64" => f64::from_le_bytes(self.take()?),
            _ => refuse!("PLY has no type {kind:?}"),
        })
    }

    /// In little-endian order.
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (&(mut bytes), rest) = self.bytes.split_first_chunk::<N>().ok_or_else(truncated)?;
        self.bytes = rest;
        if self.format == "binary_big_endian" {
            bytes.reverse();
        }
        Ok(bytes)
    }
}

fn truncated() -> Error {
    Error::invalid("the file ends early")
}

pub(super) fn read(bytes: &[u8]) -> Result<Triangles> {
    let (mut body, mut elements) = (Body { format: "", bytes }, Vec::<Element<'_>>::new());
    loop {
        let line = body.bytes.split_inclusive(|&byte| byte == b'\n').next().ok_or_else(truncated)?;
        body.bytes = &body.bytes[line.len()..];
        // Only a comment can be other than ASCII.
        let words: Vec<_> = str::from_utf8(line).unwrap_or("").split_whitespace().collect();
        match (&words[..], elements.last_mut()) {
            (["end_header"], _) => break,
            (&["format", format @ ("ascii" | "binary_little_endian" | "binary_big_endian"), _], _) => {
                body.format = format
            }
            (&["element", name, count], _) => {
                elements.push(Element { name, count: number(count)? as u64, properties: Vec::new() })
            }
            (&["property", kind, name], Some(last)) => {
                last.properties.push(Property { name, kind, length: None })
            }
            (&["property", "list", length, kind, name], Some(last)) => {
                last.properties.push(Property { name, kind, length: Some(length) })
            }
            _ => {}
        }
    }
    if body.format.is_empty() {
        refuse!("the header states no format");
    }
    let mut mesh = Triangles::default();
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        for record in 0..element.count {
            read_record(element, &mut body, &mut mesh)
                .map_err(|error| error.within(format_args!("{} {record}", element.name)))?;
        }
    }
    Ok(mesh)
}

fn read_record(element: &Element<'_>, body: &mut Body<'_>, mesh: &mut Triangles) -> Result<()> {
    let mut place = [f64::NAN, f64::NAN, 0.0];
    for Property { name, kind, length } in &element.properties {
        let length = length.map_or(Ok(1.0), |length| body.next(length))? as u64;
        let numbers = (0..length).map(|_| body.next(kind)).collect::<Result<Vec<_>>>()?;
        match (element.name, *name, &numbers[..]) {
            ("vertex", axis @ ("x" | "y" | "z"), &[coordinate]) => {
                place[usize::from(axis.as_bytes()[0] - b'x')] = coordinate
            }
            ("face", "vertex_indices" | "vertex_index", corners) => mesh.add_polygon(corners)?,
            _ => {}
        }
    }
    mesh.vertices.extend((element.name == "vertex").then_some(place));
    Ok(())
}
