//! Textbook formulae and dense solves that share no code with the product.

/// The Matérn correlation at `r` lengthscales, for the ν that have a closed form.
pub fn matern(nu: f64, r: f64) -> f64 {
    let s = (2.0 * nu).sqrt() * r;
    match nu {
        0.5 => (-s).exp(),
        1.5 => (1.0 + s) * (-s).exp(),
        2.5 => (1.0 + s + s * s / 3.0) * (-s).exp(),
        f64::INFINITY => (-0.5 * r * r).exp(),
        _ => unreachable!("nu = {nu} has no closed form"),
    }
}

/// The lengthscales in a step, if the `major` one lies at `degrees` from the x axis.
pub fn stretched([dx, dy]: [f64; 2], major: f64, minor: f64, degrees: f64) -> f64 {
    let (sin, cos) = degrees.to_radians().sin_cos();
    ((cos * dx + sin * dy) / major).hypot((cos * dy - sin * dx) / minor)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A Gaussian vector of mean zero, as the rows of its covariance's Cholesky factor.
pub struct Gaussian(Vec<Vec<f64>>);

impl Gaussian {
    /// Panics unless the covariance is positive definite.
    pub fn new(len: usize, covariance: impl Fn(usize, usize) -> f64) -> Self {
        let mut gaussian = Self(Vec::new());
        for i in 0..len {
            let mut row = gaussian.whiten(|j| covariance(i, j));
            let pivot = covariance(i, i) - dot(&row, &row);
            assert!(pivot > 0.0, "pivot {i} is {pivot}");
            row.push(pivot.sqrt());
            gaussian.0.push(row);
        }
        gaussian
    }

    fn whiten(&self, entry: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut solved = Vec::new();
        for (i, row) in self.0.iter().enumerate() {
            solved.push((entry(i) - dot(row, &solved)) / row[i]);
        }
        solved
    }

    pub fn draw(&self, normals: &[f64]) -> Vec<f64> {
        self.0.iter().map(|row| dot(row, normals)).collect()
    }

    pub fn log_density(&self, values: &[f64]) -> f64 {
        let white = self.whiten(|i| values[i]);
        let log_scale: f64 = self.0.iter().enumerate().map(|(i, row)| row[i].ln()).sum();
        -0.5 * (dot(&white, &white) + values.len() as f64 * std::f64::consts::TAU.ln()) - log_scale
    }

    /// The mean and variance, given `values`, of a number with this prior variance and these covariances.
    pub fn condition(&self, values: &[f64], prior: f64, covariance: impl Fn(usize) -> f64) -> [f64; 2] {
        let weights = self.whiten(covariance);
        [dot(&weights, &self.whiten(|i| values[i])), prior - dot(&weights, &weights)]
    }
}
