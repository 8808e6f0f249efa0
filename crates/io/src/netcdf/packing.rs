//! Turns stored numbers into values: signs, fill values, valid ranges, scale and offset.

use netcdf_reader::{NcAttrValue, NcAttribute, NcType};

use crate::cf::is_dated;
use crate::cf::units::compass_point;
use crate::dataset::Column;
use crate::select::names;

/// Whether unpacking uses up an attribute, or it belongs to the storage.
pub(super) fn is_applied(attribute: &str) -> bool {
    attribute.starts_with('_')
        || matches!(
            attribute,
            "scale_factor" | "add_offset" | "missing_value" | "valid_range" | "valid_min" | "valid_max"
        )
}

pub(super) fn is_packed(attributes: &[NcAttribute]) -> bool {
    factor(attributes, "scale_factor").is_some_and(|scale| scale != 1.0)
        || factor(attributes, "add_offset").is_some_and(|offset| offset != 0.0)
}

fn attribute<'a>(attributes: &'a [NcAttribute], name: &str) -> Option<&'a NcAttrValue> {
    attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.value)
}

/// The numbers in an attribute, which some producers write as text.
fn numbers(attributes: &[NcAttribute], name: &str) -> Vec<f64> {
    let parsed = |value: &NcAttrValue| Some(vec![value.as_string()?.trim().parse().ok()?]);
    attribute(attributes, name)
        .and_then(|value| value.as_f64_vec().or_else(|| parsed(value)))
        .unwrap_or_default()
}

/// A scale or an offset. A single is taken as the decimal that was meant: 0.01, not 0.0099999998.
fn factor(attributes: &[NcAttribute], name: &str) -> Option<f64> {
    match attribute(attributes, name)? {
        NcAttrValue::Floats(singles) => singles.first()?.to_string().parse().ok(),
        _ => numbers(attributes, name).first().copied(),
    }
}

/// What the NetCDF library leaves in cells that were never written. Bytes have no such value.
fn default_fill(dtype: &NcType) -> Option<f64> {
    Some(match dtype {
        NcType::Short => -32_767.0,
        NcType::UShort => 65_535.0,
        NcType::Int => -2_147_483_647.0,
        NcType::UInt => 4_294_967_295.0,
        // These round to the ends of the range, and so also match NumPy's NaT.
        NcType::Int64 => i64::MIN as f64,
        NcType::UInt64 => u64::MAX as f64,
        NcType::Float | NcType::Double => 9.969_209_968_386_869e36,
        _ => return None,
    })
}

pub(crate) struct Packing {
    /// What is added to a negative integer that was meant to be unsigned.
    wrap: f64,
    /// Whether the stored numbers are integers.
    is_whole: bool,
    fills: Vec<f64>,
    valid: (f64, f64),
    /// Whether the valid range may be in the units of the unpacked values.
    valid_unpacked: bool,
    scale: f64,
    offset: f64,
}

impl Packing {
    pub fn has_range(&self) -> bool {
        self.valid != (f64::MIN, f64::MAX)
    }

    pub fn of(dtype: &NcType, attributes: &[NcAttribute], column: &Column) -> Self {
        let unsigned = attribute(attributes, "_Unsigned").and_then(NcAttrValue::as_string);
        let wrap = match dtype {
            _ if !unsigned.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) => 0.0,
            NcType::Byte => 256.0,
            NcType::Short => 65_536.0,
            NcType::Int => 4_294_967_296.0,
            _ => 0.0,
        };
        // An attribute of another type than the data must round and wrap as they did.
        let as_stored = |number: f64| match dtype {
            NcType::Float => f64::from(number as f32),
            _ => {
                if number < 0.0 {
                    number + wrap
                } else {
                    number
                }
            }
        };
        let declared = numbers(attributes, "_FillValue");
        let is_float = matches!(dtype, NcType::Float | NcType::Double);
        let default = default_fill(dtype).filter(|_| is_float || declared.is_empty() && wrap == 0.0);
        let fills = declared.into_iter().chain(default).chain(numbers(attributes, "missing_value"));

        let range = numbers(attributes, "valid_range");
        let limit =
            |name, end: usize| range.get(end).or(numbers(attributes, name).first()).copied().map(as_stored);
        let (low, high) =
            (limit("valid_min", 0).unwrap_or(f64::MIN), limit("valid_max", 1).unwrap_or(f64::MAX));
        let is_real = |name| {
            matches!(attribute(attributes, name), Some(NcAttrValue::Floats(_) | NcAttrValue::Doubles(_)))
        };
        let is_flag = names::is_flag(column.short_name()) || column.text("flag_meanings").is_some();
        // The limits of coordinates and times often go stale when a file is cut or shifted.
        let units = column.text("units").unwrap_or_default();
        let valid = match compass_point(units) {
            Some('n' | 's') => (low.min(-90.0), high.max(90.0)),
            Some(_) => (low.min(-360.0), high.max(720.0)),
            None if low < high && !is_flag && !is_dated(column) => (low, high),
            None => (f64::MIN, f64::MAX),
        };
        Self {
            wrap,
            is_whole: !is_float,
            fills: fills.map(as_stored).collect(),
            valid,
            valid_unpacked: compass_point(units).is_some()
                || ["valid_range", "valid_min", "valid_max"].into_iter().any(is_real),
            scale: factor(attributes, "scale_factor").unwrap_or(1.0),
            offset: factor(attributes, "add_offset").unwrap_or(0.0),
        }
    }

    /// Whether every stored number is its own value.
    pub fn is_plain(&self) -> bool {
        (self.wrap, self.scale, self.offset, self.valid) == (0.0, 1.0, 0.0, (f64::MIN, f64::MAX))
            && self.fills.is_empty()
    }

    pub fn unpack(&self, cells: &mut [f64]) {
        for cell in cells {
            let stored = if *cell < 0.0 { *cell + self.wrap } else { *cell };
            let value = stored * self.scale + self.offset;
            *cell = if self.is_valid(stored, value) { value } else { f64::NAN };
        }
    }

    /// For values that were unpacked elsewhere: removes those that [`Self::unpack`] would have.
    pub fn mask(&self, cells: &mut [f64]) {
        for cell in cells {
            let stored = (*cell - self.offset) / self.scale;
            if !self.is_valid(if self.is_whole { stored.round() } else { stored }, *cell) {
                *cell = f64::NAN;
            }
        }
    }

    fn is_valid(&self, stored: f64, value: f64) -> bool {
        let valid = self.valid.0..=self.valid.1;
        (valid.contains(&stored) || self.valid_unpacked && valid.contains(&value))
            && !self.fills.contains(&stored)
    }
}
