//! The spaces that kernels live on.

use serde::{Deserialize, Serialize};

/// Flat space ℝᵈ. A site is its `dim` coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Euclidean {
    /// The number of dimensions.
    pub dim: usize,
}

impl Euclidean {
    /// ℝ^`dim`.
    pub fn new(dim: usize) -> Self {
        Self { dim }
    }
}

/// The sphere Sᵈ. A site is a unit vector of `dim + 1` coordinates, whatever the radius.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sphere {
    /// The dimension of the surface: 2 for a globe.
    pub dim: usize,
    /// The radius, in the unit of the lengthscales.
    pub radius: f64,
}

impl Sphere {
    /// The unit sphere S^`dim`.
    pub fn new(dim: usize) -> Self {
        Self { dim, radius: 1.0 }
    }

    /// The same sphere with another radius.
    #[must_use]
    pub fn radius(self, radius: f64) -> Self {
        Self { radius, ..self }
    }

    /// The site on S² at a longitude and latitude in degrees. All names for one place give the same bits.
    pub fn site(lon: f64, lat: f64) -> [f64; 3] {
        if lat.abs() == 90.0 {
            return [0.0, 0.0, lat.signum()];
        }
        let (sin_lon, cos_lon) = geomatern_data::wrap_longitude(lon).to_radians().sin_cos();
        let (sin_lat, cos_lat) = lat.to_radians().sin_cos();
        [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat]
    }

    /// The longitude and latitude, in degrees, of a direction.
    pub fn lon_lat([x, y, z]: [f64; 3]) -> (f64, f64) {
        (y.atan2(x).to_degrees(), z.atan2(x.hypot(y)).to_degrees())
    }
}

/// Any of the spaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Space {
    /// Flat space.
    Euclidean(Euclidean),
    /// A sphere.
    Sphere(Sphere),
}

impl Space {
    /// How many numbers make a site.
    pub fn coordinates(&self) -> usize {
        match self {
            Self::Euclidean(space) => space.dim,
            Self::Sphere(space) => space.dim + 1,
        }
    }
}

impl From<Euclidean> for Space {
    fn from(space: Euclidean) -> Self {
        Self::Euclidean(space)
    }
}

impl From<Sphere> for Space {
    fn from(space: Sphere) -> Self {
        Self::Sphere(space)
    }
}
