//! A fitted process taken apart into a header and arrays, and put together again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use geomatern_data::{Error, Result, refuse};
use serde::{Deserialize, Serialize};

use crate::engine::linear::{Basis, LinearPosterior, check_size};
use crate::engine::network::{Ensemble, Outline};
use crate::engine::{Conditioned, Engine};
use crate::features::Features;
use crate::gp::FittedProcess;
use crate::model::Arrays;
use crate::process::{Process, Rows};
use crate::sites::Sites;

const ROW_ARRAYS: [&str; 3] = ["values", "noise_shares", "error_variances"];
const WEIGHT_ARRAYS: [&str; 2] = ["weights", "precision_factor"];
const NETWORK_ARRAYS: [&str; 2] = ["frozen", "weights"];

/// All of a [`FittedProcess`] but its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessHeader {
    pub(crate) engine: Engine,
    pub(crate) process: Process,
    pub(crate) linear: Option<Linear>,
    /// With the output that is this process.
    pub(crate) ensemble: Option<(Outline, usize)>,
    pub(crate) columns: usize,
    pub(crate) neighbours: Option<usize>,
}

/// A process that keeps weights in place of its rows. Without features, its sites are inducing points.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    features: Option<Features>,
    unresolved: f64,
}

impl FittedProcess {
    /// The header and the named arrays that hold the whole process.
    pub fn to_parts(&self) -> (ProcessHeader, Arrays<'_>) {
        let (engine, process, columns) = (self.engine, self.process.clone(), self.columns);
        let mut header =
            ProcessHeader { engine, process, linear: None, ensemble: None, columns, neighbours: None };
        let (sites, mut arrays): (&[f64], Vec<_>) = match &self.conditioned {
            Conditioned::Rows { rows, neighbours, .. } => {
                header.neighbours = *neighbours;
                let arrays = [&rows.values, &rows.noise_shares, &rows.error_variances].map(Cow::from);
                (rows.sites.numbers(), ROW_ARRAYS.into_iter().zip(arrays).collect())
            }
            Conditioned::Weights(posterior) => {
                let (sites, features) = match &posterior.basis {
                    Basis::Features(features) => (&[][..], Some(features.clone())),
                    Basis::Inducing(sites, _) => (sites.numbers(), None),
                };
                header.linear = Some(Linear { features, unresolved: posterior.unresolved });
                (sites, WEIGHT_ARRAYS.into_iter().zip(posterior.to_parts().map(Cow::from)).collect())
            }
            Conditioned::Ensemble(posterior) => {
                header.ensemble = Some((posterior.ensemble.outline.clone(), posterior.output));
                (&[], NETWORK_ARRAYS.into_iter().zip(posterior.ensemble.to_parts().map(Cow::from)).collect())
            }
        };
        arrays.insert(0, ("sites", sites.into()));
        (header, arrays)
    }

    /// The inverse of [`to_parts`](Self::to_parts). Parts that do not fit together are refused.
    pub fn from_parts(
        ProcessHeader { engine, process, linear, ensemble, columns, neighbours }: ProcessHeader,
        mut arrays: BTreeMap<String, Vec<f64>>,
    ) -> Result<Self> {
        let mut take = |name: &str| {
            arrays.remove(name).ok_or_else(|| Error::invalid(format!("it lacks the array {name}")))
        };
        let sites = Sites::new(columns, take("sites")?)?;
        process.check(&sites)?;
        let conditioned = if let Some((outline, output)) = ensemble {
            let [frozen, weights] = NETWORK_ARRAYS.map(take);
            let ensemble = Ensemble::from_parts(outline, [frozen?, weights?], columns)?;
            Conditioned::on_ensemble(ensemble.into(), output, &process)
        } else if let Some(Linear { features, unresolved }) = linear {
            let basis = match features {
                Some(features) => features.check(&sites).map(|()| Basis::Features(features))?,
                None => {
                    check_size(Some(sites.len().max(4))).and_then(|()| Basis::inducing(&process, sites))?
                }
            };
            let [mean, factor] = WEIGHT_ARRAYS.map(take);
            Conditioned::Weights(
                LinearPosterior::from_parts(&process, basis, [mean?, factor?], unresolved)?.into(),
            )
        } else {
            let [values, noise_shares, error_variances] = ROW_ARRAYS.map(take);
            let rows = Rows {
                noise_shares: noise_shares?,
                error_variances: error_variances?,
                ..Rows::plain(sites, values?)
            };
            check(&rows)?;
            Conditioned::on_rows(engine.resolve(rows.len())?, neighbours, rows)
        };
        Ok(Self { process, engine, columns, conditioned })
    }
}

fn check(Rows { sites, values, noise_shares, error_variances, .. }: &Rows) -> Result<()> {
    let is_noise = |column: &Vec<f64>| {
        [0, values.len()].contains(&column.len()) && column.iter().all(|v| (0.0..f64::INFINITY).contains(v))
    };
    if sites.len() != values.len()
        || !values.iter().all(|value| value.is_finite())
        || !is_noise(noise_shares)
        || !is_noise(error_variances)
    {
        refuse!("its arrays do not fit together");
    }
    Ok(())
}
