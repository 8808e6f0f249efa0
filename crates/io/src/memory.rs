//! Columns that another program holds, such as a data frame. They mean what they would mean in a file.

use std::collections::HashSet;

use geomatern_data::Result;
use netcdf_reader::{NcAttrValue, NcAttribute, NcType};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::dataset::{Column, Dimension, Kind, Labels, Loaded, Request, index_columns};
use crate::netcdf::{Packing, attribute};
use crate::table::{Spelling, name_and_units};
use crate::{Dataset, cf};

/// Hands over whole columns, in row-major order. Only those that are used are asked for.
pub trait Store: Sync {
    /// The cells of a column that is not of [`Kind::Text`]; NaN where missing.
    fn numbers(&self, column: usize) -> Result<Vec<f64>>;

    /// The cells of any column as text; empty where missing.
    fn labels(&self, column: usize) -> Result<Labels>;
}

/// What a [`Store`] holds.
#[derive(Clone, Debug, Deserialize)]
pub struct Outline {
    /// Whether it is a table, whose headings may state units, and not a set of CF variables.
    pub is_table: bool,
    /// The axes.
    pub dimensions: Vec<Dimension>,
    /// The columns.
    pub columns: Vec<Heading>,
}

/// One column of a [`Store`].
#[derive(Clone, Debug, Deserialize)]
pub struct Heading {
    /// Its name.
    pub name: String,
    /// How its cells are held.
    pub kind: Kind,
    /// Its axes, as indices into [`Outline::dimensions`].
    pub dimensions: Vec<usize>,
    /// Its CF attributes: texts, numbers and lists of numbers.
    pub attributes: Map<String, Value>,
    /// Whether it is held in less than double precision.
    pub rounded: bool,
    /// Its first cells as text, which tell whether text is dates or numbers, and whether numbers are whole.
    pub sample: Vec<String>,
    /// The type in which a file stored it, such as `int16`.
    pub stored_as: Option<String>,
    /// Whether the scale and offset among its attributes are applied already.
    pub is_unpacked: bool,
}

/// The columns of a [`Store`], as a [`Dataset`].
pub struct InMemory<S> {
    store: S,
    dimensions: Vec<Dimension>,
    columns: Vec<Column>,
    /// One for each column of the store. Those after them are positions along a dimension.
    readings: Vec<Reading>,
}

/// How a column becomes numbers.
enum Reading {
    Spelled(Spelling),
    Packed(Packing),
    Unpacked(Packing),
}

impl<S: Store> InMemory<S> {
    /// The dataset that an outline describes.
    pub fn new(outline: Outline, store: S) -> Self {
        let headings: Vec<_> = outline.columns.iter().map(|heading| heading.name.clone()).collect();
        let learn = |heading: &Heading| {
            let (column, reading) = heading.learn();
            if !outline.is_table {
                return (column, reading);
            }
            let (name, units) = name_and_units(&headings, &heading.name);
            let stated = cf::column(&name, &[], &[("units", units)]).attributes;
            (Column { name, attributes: [column.attributes, stated].concat(), ..column }, reading)
        };
        let (mut columns, readings): (Vec<_>, _) = outline.columns.iter().map(learn).unzip();
        if !outline.is_table {
            columns.extend(index_columns(&outline.dimensions, &columns));
        }
        Self { store, dimensions: outline.dimensions, columns, readings }
    }

    fn numbers(&self, index: usize) -> Result<Vec<f64>> {
        let column = &self.columns[index];
        let (packing, apply): (_, fn(&Packing, &mut [f64])) = match self.readings.get(index) {
            Some(Reading::Packed(packing)) => (packing, Packing::unpack),
            Some(Reading::Unpacked(packing)) => (packing, Packing::mask),
            Some(Reading::Spelled(spelling)) => {
                return spelling.read_all(&column.name, &self.store.labels(index)?);
            }
            None => {
                let size = self.dimensions[column.dimensions[0]].size.unwrap_or(0);
                return Ok((0..size).map(|position| position as f64).collect());
            }
        };
        let mut numbers = self.store.numbers(index)?;
        let given = if packing.has_range() { numbers.clone() } else { Vec::new() };
        apply(packing, &mut numbers);
        check_range(&column.name, &given, &numbers).map(|()| numbers)
    }

    fn labels(&self, index: usize) -> Result<Labels> {
        match self.readings.get(index) {
            Some(Reading::Spelled(spelling)) => {
                self.store.labels(index).map(|all| spelling.blank_missing(all))
            }
            // Identifiers can have more digits than a double holds.
            Some(Reading::Packed(packing)) if packing.is_plain() => self.store.labels(index),
            _ => Ok(Labels::of_numbers(&self.numbers(index)?)),
        }
    }
}

/// Arithmetic in place leaves a variable its old valid range. Fill values are a few numbers, and faults are rare,
/// so many different values outside it mean that it is stale.
fn check_range(name: &str, given: &[f64], masked: &[f64]) -> Result<()> {
    let lost = || given.iter().zip(masked).filter(|(given, masked)| given.is_finite() && masked.is_nan());
    let (count, all, mut distinct) =
        (lost().count(), given.iter().filter(|given| given.is_finite()).count(), HashSet::new());
    if count * 10 > all && lost().any(|(given, _)| distinct.insert(given.to_bits()) && distinct.len() > 16) {
        geomatern_data::refuse!(
            "{count} of the {all} values of {name} lie outside its valid range, which arithmetic may have left stale: \
             delete its valid_ attributes, or mask those values"
        );
    }
    Ok(())
}

impl<S: Store> Dataset for InMemory<S> {
    fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn load(&self, request: &Request) -> Result<Loaded> {
        Ok(Loaded {
            numbers: request.numbers.iter().map(|&index| self.numbers(index)).collect::<Result<_>>()?,
            labels: request.labels.iter().map(|&index| self.labels(index)).collect::<Result<_>>()?,
            lines: None,
        })
    }
}

impl Heading {
    fn learn(&self) -> (Column, Reading) {
        let sample: Vec<_> = self.sample.iter().map(|cell| cell.trim().as_bytes()).collect();
        let spelling = Spelling::learn_alone(&self.name, &sample);
        let (kind, is_spelled) = match (self.kind, spelling.kind) {
            (Kind::Text, kind) | (Kind::Integer, kind @ Kind::Date) => (kind, true),
            (Kind::Real, kind @ (Kind::Integer | Kind::Empty)) if !sample.is_empty() => (kind, false),
            (kind, _) => (kind, false),
        };
        let attributes: Vec<_> = self.attributes.iter().filter_map(stored_attribute).collect();
        let column = Column {
            name: self.name.clone(),
            kind,
            dimensions: self.dimensions.clone(),
            attributes: attributes.iter().filter_map(attribute).collect(),
            rounded: self.rounded,
        };
        let packing = Packing::of(&self.stored_type(), &attributes, &column);
        let reading = match (is_spelled, self.is_unpacked) {
            (true, _) => Reading::Spelled(spelling),
            (_, true) => Reading::Unpacked(packing),
            _ => Reading::Packed(packing),
        };
        (column, reading)
    }

    /// Cells that come from no file were all written, so their type is one without a default fill value.
    fn stored_type(&self) -> NcType {
        match self.stored_as.as_deref().unwrap_or_default() {
            "int8" => NcType::Byte,
            "int16" => NcType::Short,
            "uint16" => NcType::UShort,
            "int32" => NcType::Int,
            "uint32" => NcType::UInt,
            "float32" => NcType::Float,
            "float64" => NcType::Double,
            _ => NcType::UByte,
        }
    }
}

fn stored_attribute((name, value): (&String, &Value)) -> Option<NcAttribute> {
    let numbers = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let whole = || numbers.iter().map(Value::as_i64).collect::<Option<_>>().map(NcAttrValue::Int64s);
    let real = || numbers.iter().map(Value::as_f64).collect::<Option<_>>().map(NcAttrValue::Doubles);
    let text = value.as_str().map(|text| NcAttrValue::Chars(text.to_owned()));
    Some(NcAttribute { name: name.clone(), value: text.or_else(whole).or_else(real)? })
}
