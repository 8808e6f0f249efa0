//! Scoring models on data that they were not fitted to.

mod folds;
mod scores;

use std::fmt;
use std::time::Instant;

pub(crate) use folds::Folds;
use geomatern_data::{Dropped, Observations, Progress, Result, rounded};
pub use scores::Scores;
use serde::{Serialize, Serializer};

use crate::engine::Engine;
use crate::model::{Description, Domain, Model, Predictions, without_outliers};

/// More held-out rows than this in a fold would not change a score's leading digits.
const MOST_SCORED: usize = 50_000;

/// What to predict.
#[derive(Clone, Copy, Debug)]
pub enum Split<'a> {
    /// Each of this many folds, from the others. A fold is whole groups, else stretches of track, else blocks.
    Folds(usize),
    /// Other observations.
    Test(&'a Observations),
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
        observations.check()?;
        let observations = &*without_outliers(observations);
        let asked = if engines.is_empty() { &[description.engine] } else { engines };
        let (mut values, mut tallies) =
            (Vec::new(), vec![(Engine::Auto, Predictions::default(), 0.0); asked.len()]);
        let mut dropped = Dropped::new();
        let mut score = |train: &Observations, test: &Observations| {
            values.extend(&test.values);
            dropped.clone_from(&test.dropped);
            asked.iter().zip(&mut tallies).try_for_each(|(&engine, (used, all, seconds))| {
                let clock = Instant::now();
                let model = Model::fit(train, &Description { engine, ..description.clone() }, progress)?;
                let predictions = model.predict(&test.points, progress)?;
                all.mean.extend(predictions.mean);
                all.sd_obs.extend(predictions.sd_obs);
                (*used, *seconds) = (model.report().engine, *seconds + clock.elapsed().as_secs_f64());
                Result::<()>::Ok(())
            })
        };
        let (held_out, folds) = match split {
            Split::Test(test) => test
                .check()
                .and_then(|()| score(observations, &without_outliers(test)))
                .map(|()| ("the test rows".to_owned(), 1))?,
            Split::Folds(count) => {
                let folds = Folds::new(
                    observations,
                    &Domain::new(&observations.points, description)?,
                    count,
                    description.seed,
                )?;
                for fold in 0..folds.count {
                    let (train, test) = folds.split(fold);
                    let test: Vec<_> =
                        test.iter().copied().step_by(test.len().div_ceil(MOST_SCORED)).collect();
                    let within = |error: geomatern_data::Error| {
                        error.within(format_args!("fold {} of {}", fold + 1, folds.count))
                    };
                    score(&observations.select(&train), &observations.select(&test)).map_err(within)?;
                }
                (folds.unit, folds.count)
            }
        };
        let outcome = |(&asked, (engine, all, seconds)): (&Engine, (Engine, Predictions, f64))| {
            let scores = Scores::new(&values, &all.mean, &all.sd_obs);
            (if engines.is_empty() { engine } else { asked }, Outcome { engine, scores, seconds })
        };
        Ok(Self {
            held_out,
            folds,
            rows: values.len(),
            dropped,
            engines: asked.iter().zip(tallies).map(outcome).collect(),
        })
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
