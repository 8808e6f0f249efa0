//! Scoring models on data that they were not fitted to.

mod folds;
mod scores;
mod trials;

use std::fmt;

pub(crate) use folds::Folds;
use geomatern_data::{Dropped, Observations, Progress, Result, rounded};
pub use scores::Scores;
use serde::{Serialize, Serializer};
pub use trials::{Trial, Trials};

use crate::engine::Engine;
use crate::model::Description;

/// What to predict.
#[derive(Clone, Copy, Debug)]
pub enum Split<'a> {
    /// Each of this many folds, from the others. A fold is whole groups, else stretches of track, else blocks.
    Folds(usize),
    /// Other observations.
    Test(&'a Observations),
}

impl Default for Split<'_> {
    fn default() -> Self {
        Self::Folds(5)
    }
}

/// The scores of some engines on the same held-out rows.
#[derive(Clone, Debug, Serialize)]
pub struct Validation {
    /// What was held out.
    pub held_out: String,
    /// The number of fits of each engine.
    pub folds: usize,
    /// The number of rows that were scored.
    pub rows: usize,
    /// The rows that were left out of the file that was scored, by reason.
    pub dropped: Dropped,
    /// Each engine's outcome, under the name that it was asked for by.
    #[serde(serialize_with = "as_map")]
    pub engines: Vec<(Engine, Outcome)>,
}

/// How one engine did.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outcome {
    /// The engine that ran.
    pub engine: Engine,
    /// The scores of its predictions of observations, noise included.
    #[serde(flatten)]
    pub scores: Scores,
    /// The time for all its fits and predictions.
    pub seconds: f64,
}

fn as_map<S: Serializer>(engines: &[(Engine, Outcome)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(engines.iter().copied())
}

impl Validation {
    /// Scores each of `engines`, or the description's own if there are none.
    pub fn new(
        observations: &Observations,
        description: &Description,
        engines: &[Engine],
        split: Split<'_>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        Trials::new(observations, description, engines, split)?.run_all(progress)
    }
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folds = if self.folds > 1 { format!(" in {} folds", self.folds) } else { String::new() };
        write!(f, "held out: {}{folds}, {} rows scored\n{:<9}", self.held_out, self.rows, "engine")?;
        ["rmse", "mae", "crps", "nlpd", "coverage95", "seconds"]
            .iter()
            .try_for_each(|name| write!(f, " {name:>11}"))?;
        for (_, Outcome { engine, scores, seconds }) in &self.engines {
            let [rmse, mae, crps] = [scores.rmse, scores.mae, scores.crps].map(|score| rounded(score, 4));
            let (nlpd, coverage) = (scores.nlpd, 100.0 * scores.coverage95);
            write!(
                f,
                "\n{engine:<9} {rmse:>11} {mae:>11} {crps:>11} {nlpd:>11.3} {coverage:>10.1}% {seconds:>11.2}"
            )?;
        }
        self.dropped.iter().try_for_each(|(reason, count)| write!(f, "\ndropped {count} rows: {reason}"))
    }
}
