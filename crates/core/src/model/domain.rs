//! Where and when a model's data lie, and how points there become sites.

use geomatern_data::units::plain;
use geomatern_data::{
    Clock, EARTH_RADIUS_KM, Frame, Observations, Points, Region, Result, land, range, refuse, wrap_longitude,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::description::{Description, Geometry};
use super::quantity::{DEGREE_KM, Quantity, kilometres_in};
use crate::process::Measurements;
use crate::space::Sphere;

/// The times of a model's data.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Period {
    pub clock: Clock,
    pub start: f64,
    pub end: f64,
}

/// A site is a unit vector or (x, y), then the time if the field depends on it. x, y and time count from
/// the data's own corner, so that a distant origin costs no digits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    /// What the data's coordinates mean.
    pub frame: Frame,
    pub is_sphere: bool,
    pub extent: Region,
    pub period: Option<Period>,
    /// False if the data have no times, or all the same one.
    pub has_time: bool,
    pub is_at_sea: bool,
}

impl Domain {
    pub fn new(points: &Points, description: &Description) -> Result<Self> {
        let is_sphere = match description.space {
            Geometry::Auto => points.frame == Frame::Geographic,
            space => space == Geometry::Sphere,
        };
        let period = points.time.as_ref().map(|(clock, times)| {
            let (start, end) = if times.is_empty() { (0.0, 0.0) } else { range(times.iter().copied()) };
            Period { clock: *clock, start, end }
        });
        if description.time_scale.is_some() && period.is_none() {
            refuse!("--time-scale is given, but the data have no time: name the column with --time");
        }
        let frame = if is_sphere { Frame::Geographic } else { points.frame.clone() };
        let extent = Region::around(&frame, &points.x, &points.y);
        let has_time =
            period.is_some_and(|period| period.end > period.start || description.time_scale.is_some());
        let is_at_sea = frame == Frame::Geographic && is_at_sea(points);
        let domain = Self { frame, is_sphere, extent, period, has_time, is_at_sea };
        domain.check(points).map(|()| domain)
    }

    /// How many columns of a site are coordinates in space.
    pub fn coordinates(&self) -> usize {
        if self.is_sphere { 3 } else { 2 }
    }

    /// How many columns of a site locate it in space and time.
    pub fn columns(&self) -> usize {
        self.coordinates() + usize::from(self.has_time)
    }

    /// The kilometres in a unit of the data's coordinates, if that is known. A degree is one of latitude.
    pub fn coordinate_km(&self) -> Option<f64> {
        match &self.frame {
            Frame::Geographic => Some(DEGREE_KM),
            Frame::Planar { units } => units.as_deref().and_then(kilometres_in),
        }
    }

    /// The kilometres in a unit of distance between sites, if that is known.
    pub fn site_km(&self) -> Option<f64> {
        if self.is_sphere { Some(EARTH_RADIUS_KM) } else { self.coordinate_km() }
    }

    /// A length as a distance between sites.
    pub fn length(&self, length: &Quantity) -> Result<f64> {
        if self.is_sphere && length.bare().is_some() {
            refuse!("on the globe a length needs its unit: write {length}km or {length}deg");
        }
        length.length(self.site_km())
    }

    /// A duration on the data's clock.
    pub fn duration(&self, duration: &Quantity) -> Result<f64> {
        self.period.map_or_else(|| refuse!("the data have no time"), |period| duration.duration(period.clock))
    }

    /// Refuses points that are in other terms than the model's. Those with missing coordinates pass.
    pub fn check(&self, points: &Points) -> Result<()> {
        let lengths = [Some(&points.y), points.time.as_ref().map(|time| &time.1), points.error.as_ref()];
        if lengths.into_iter().flatten().any(|column| column.len() != points.len()) {
            refuse!("the points' columns differ in length");
        }
        if self.frame != Frame::Geographic && points.frame == Frame::Geographic {
            refuse!("the model was fitted on x and y, but the points have longitudes and latitudes");
        }
        if let (Frame::Geographic, Frame::Planar { units: Some(units) }) = (&self.frame, &points.frame)
            && kilometres_in(units).is_some_and(|km| km != DEGREE_KM)
        {
            refuse!("the model needs longitudes and latitudes, but x and y are in {units}");
        }
        if let (Frame::Planar { units: Some(model) }, Frame::Planar { units: Some(own) }) =
            (&self.frame, &points.frame)
            && plain(model) != plain(own)
            && kilometres_in(model).and(kilometres_in(own)).is_none()
        {
            refuse!("the model's x and y are in {model}, and cannot be converted from the points' {own}");
        }
        if let Some(lat) =
            points.y.iter().find(|lat| self.frame == Frame::Geographic && lat.is_finite() && lat.abs() > 90.0)
        {
            refuse!("the latitude {lat} is beyond ±90: are longitude and latitude swapped?");
        }
        let kind = |clock| match clock {
            Clock::Calendar => "dates",
            Clock::Elapsed => "durations",
            Clock::Number => "plain numbers",
        };
        match (self.period.filter(|_| self.has_time), &points.time) {
            (Some(_), None) => refuse!("the model varies in time, but the points have no time column"),
            (Some(period), Some((clock, times)))
                if period.clock != *clock && times.iter().any(|time| time.is_finite()) =>
            {
                refuse!(
                    "the model's times are {}, but those of the points are {}",
                    kind(period.clock),
                    kind(*clock)
                )
            }
            _ => Ok(()),
        }
    }

    /// The observations as an engine takes them, given their [sites](Self::sites_with_groups) and their names.
    pub fn measurements<'a>(
        &self,
        Observations { points, values, groups, .. }: &'a Observations,
        site: &'a (dyn Fn(usize, &mut [f64]) + Sync),
        describe: &'a (dyn Fn(usize) -> String + Sync),
    ) -> Measurements<'a> {
        let (columns, coordinates) = (self.columns() + groups.len(), self.coordinates());
        Measurements {
            columns,
            coordinates,
            has_time: self.has_time,
            site,
            values,
            errors: points.error.as_deref(),
            describe,
        }
    }

    /// A function that writes the site of an observation, and then the numbers of its groups.
    pub fn sites_with_groups<'a>(
        &'a self,
        observations: &'a Observations,
    ) -> impl Fn(usize, &mut [f64]) + Sync + 'a {
        let place = self.sites(&observations.points);
        move |row, site| {
            place(row, site);
            let ids = site[self.columns()..].iter_mut().zip(&observations.groups);
            ids.for_each(|(id, group)| *id = f64::from(group.ids[row]));
        }
    }

    /// A function that writes the site of one of some [checked](Self::check) points.
    pub fn sites<'a>(&'a self, points: &'a Points) -> impl Fn(usize, &mut [f64]) + Sync + 'a {
        let own_km = if let Frame::Planar { units: Some(units) } = &points.frame {
            kilometres_in(units)
        } else {
            None
        };
        let scale = own_km.zip(self.coordinate_km()).map_or(1.0, |(own, model)| own / model);
        let middle = (self.extent.west + self.extent.east) / 2.0;
        let corner =
            [self.extent.west, self.extent.south].map(|least| if least.is_finite() { least } else { 0.0 });
        let start = self.period.map_or(0.0, |period| period.start);
        move |row, site| {
            let (x, y) = (points.x[row], points.y[row]);
            match self.frame {
                _ if self.is_sphere => site[..3].copy_from_slice(&Sphere::site(x, y)),
                Frame::Geographic => site[..2].copy_from_slice(&[wrap_longitude(x - middle), y]),
                Frame::Planar { .. } => {
                    site[..2].copy_from_slice(&[x * scale - corner[0], y * scale - corner[1]])
                }
            }
            if let Some((_, times)) = points.time.as_ref().filter(|_| self.has_time) {
                site[self.coordinates()] = times[row] - start;
            }
        }
    }
}

/// Whether the points lie only at sea. The coastline is coarse and altimeters see lakes, so a few may not;
/// but there must be enough of them to tell.
fn is_at_sea(points: &Points) -> bool {
    const LEAST_POINTS: usize = 10;
    let on_land = points
        .x
        .par_iter()
        .zip(&points.y)
        .with_min_len(4096)
        .filter(|&(&lon, &lat)| land::contains(lon, lat))
        .count();
    points.len() >= LEAST_POINTS && on_land * 50 <= points.len()
}
