//! The CF conventions: units, time, calendars, and the names and attributes of what we write.

mod calendar;
mod time;
pub(crate) mod units;

use geomatern_data::{Attributes, Clock, Frame, Variable};

pub(crate) use calendar::Calendar;
pub(crate) use time::{decode_time, is_dated};

use crate::dataset::{Attribute, Column, Kind};

/// The units of the instants that we write.
pub(crate) const EPOCH_UNITS: &str = "seconds since 1970-01-01 00:00:00";

/// A column of doubles with the attributes that have a value.
pub(crate) fn column(name: &str, dimensions: &[usize], attributes: &[(&str, Option<&str>)]) -> Column {
    let stated =
        attributes.iter().filter_map(|&(key, text)| Some((key.into(), Attribute::Text(text?.into()))));
    let dimensions = dimensions.to_vec();
    Column { name: name.into(), kind: Kind::Real, dimensions, attributes: stated.collect(), rounded: false }
}

/// The column for a quantity, with one attribute that links it to others.
pub(crate) fn quantity(variable: &Variable, dimensions: &[usize], link: (&str, &str)) -> Column {
    let long_name = variable.long_name.as_deref().unwrap_or(&variable.name);
    let link = (link.0, Some(link.1).filter(|names| !names.is_empty()));
    column(
        &variable.name,
        dimensions,
        &[("long_name", Some(long_name)), ("units", variable.units.as_deref()), link],
    )
}

/// The columns for x, y and perhaps time, each along the given dimension.
pub(crate) fn coordinates(frame: &Frame, clock: Option<Clock>, dimensions: [usize; 3]) -> Vec<Column> {
    let place = match frame {
        Frame::Geographic => [
            ("lon", "longitude", Some("longitude"), Some("degrees_east"), Some("X")),
            ("lat", "latitude", Some("latitude"), Some("degrees_north"), Some("Y")),
        ],
        Frame::Planar { units } => {
            let length = units.as_deref().and_then(units::metres);
            [
                (
                    "x",
                    "x",
                    length.and(Some("projection_x_coordinate")),
                    units.as_deref(),
                    length.and(Some("X")),
                ),
                (
                    "y",
                    "y",
                    length.and(Some("projection_y_coordinate")),
                    units.as_deref(),
                    length.and(Some("Y")),
                ),
            ]
        }
    };
    let time = clock.map(|clock| match clock {
        Clock::Calendar => ("time", "time", Some("time"), Some(EPOCH_UNITS), Some("T")),
        Clock::Elapsed => ("time", "elapsed time", None, Some("s"), None),
        Clock::Number => ("time", "time", None, None, None),
    });
    let build = |((name, long_name, standard_name, units, axis), dimension)| {
        let is_date = axis == Some("T");
        let attributes = [
            ("long_name", Some(long_name)),
            ("standard_name", standard_name),
            ("units", units),
            ("calendar", is_date.then_some("proleptic_gregorian")),
            ("axis", axis),
        ];
        Column {
            kind: if is_date { Kind::Date } else { Kind::Real },
            ..column(name, &[dimension], &attributes)
        }
    };
    place.into_iter().chain(time).zip(dimensions).map(build).collect()
}

/// The given global attributes, after those of CF and of `defaults` that they do not set themselves.
pub(crate) fn global_attributes(given: &Attributes, defaults: &[(&str, &str)]) -> Attributes {
    let required = [("Conventions", "CF-1.8"), ("history", "Written by geomatern")];
    let unset = required.iter().chain(defaults).filter(|(key, _)| given.iter().all(|(name, _)| name != key));
    unset.map(|&(key, text)| (key.into(), text.into())).chain(given.iter().cloned()).collect()
}
