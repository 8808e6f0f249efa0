//! Ways to compute the likelihood of a process, and its posterior.

pub(crate) mod exact;
pub(crate) mod vecchia;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use geomatern_data::{Error, Progress, Result, refuse};
use geomatern_num::optimise::Quadratic;
use serde::{Deserialize, Serialize};

use crate::process::{Process, Rows};
use crate::sites::Sites;

/// How a Gaussian process is solved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Engine {
    /// `exact` for up to 500 distinct sites, and `vecchia` for more.
    #[default]
    Auto,
    /// A Cholesky factorisation of the whole covariance matrix: n³ time and n² memory.
    Exact,
    /// Each point is conditioned on a few neighbours, taken from a ladder of scales.
    Vecchia,
}

impl Engine {
    const NAMES: [(&str, Self); 3] =
        [("auto", Self::Auto), ("exact", Self::Exact), ("vecchia", Self::Vecchia)];

    /// Where the two engines predict equally fast.
    const MOST_AUTO_EXACT: usize = 500;

    /// The engine for this many distinct sites, unless the job is past its limit.
    pub(crate) fn resolve(self, rows: usize) -> Result<Self> {
        Ok(match self {
            Self::Auto if rows <= Self::MOST_AUTO_EXACT => Self::Exact,
            Self::Auto => Self::Vecchia,
            Self::Exact if rows > exact::MOST_ROWS => refuse!(
                "the exact engine would need {:.0} GB of memory for {rows} rows, and takes at most {}: use the engine vecchia, or auto",
                16.0 * (rows as f64).powi(2) / 1e9,
                exact::MOST_ROWS
            ),
            chosen => chosen,
        })
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES.iter().find(|(_, engine)| engine == self).expect("every engine has a name").0)
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::NAMES.iter().find(|(name, _)| *name == text) {
            Some(&(_, engine)) => Ok(engine),
            None => refuse!(
                "there is no engine {text:?}: use one of {}",
                Self::NAMES.map(|(name, _)| name).join(", ")
            ),
        }
    }
}

/// A Gaussian belief about one number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// Its mean.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
}

/// An engine's view of how well a process explains the rows.
pub(crate) trait Likelihood {
    fn rows(&self) -> &Rows;

    /// How many of the rows it takes.
    fn len(&self) -> usize;

    /// The negative log likelihood in the process's [variables](Process::variables). It is not finite
    /// where the process cannot be solved.
    fn evaluate(&self, process: &Process, progress: &dyn Progress) -> Result<Quadratic>;
}

/// A process conditioned on rows.
pub(crate) trait Posterior: Send + Sync {
    /// The order in which the sites are fastest to predict.
    fn arrange(&self, sites: &Sites) -> Vec<u32> {
        (0..sites.len() as u32).collect()
    }

    /// The field, trend included, at the sites from `first` on. A site's result does not depend on the
    /// others, so callers may cut the work into any tiles.
    fn predict(&self, sites: &Sites, first: usize, out: &mut [Moments]);
}

pub(crate) fn posterior(
    engine: Engine,
    neighbours: Option<usize>,
    process: &Process,
    rows: &Arc<Rows>,
) -> Result<Box<dyn Posterior>> {
    Ok(match engine {
        Engine::Vecchia => {
            Box::new(vecchia::VecchiaPosterior::new(process.clone(), rows.clone(), neighbours))
        }
        _ => Box::new(exact::ExactPosterior::new(process.clone(), rows.clone())?),
    })
}

/// Adds the negative log density of a Gaussian prediction that missed by `error`, given the derivatives
/// of the prediction's variance and mean in each variable. The curvature is the Fisher information.
pub(crate) fn add_prediction(sum: &mut Quadratic, error: f64, variance: f64, derivatives: &[[f64; 2]]) {
    let (precision, surprise) = (variance.recip(), error * error / variance);
    sum.value += 0.5 * ((std::f64::consts::TAU * variance).ln() + surprise);
    for (i, &[of_variance, of_mean]) in derivatives.iter().enumerate() {
        sum.gradient[i] += (0.5 * of_variance * (1.0 - surprise) - error * of_mean) * precision;
        let weights = [0.5 * of_variance * precision * precision, of_mean * precision];
        for (entry, other) in sum.curvature.col_as_slice_mut(i).iter_mut().zip(derivatives) {
            *entry += weights[0] * other[0] + weights[1] * other[1];
        }
    }
}
