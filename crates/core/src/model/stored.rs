//! A model taken apart for a file, and put together again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use geomatern_data::{Error, Result, refuse};
use serde::{Deserialize, Serialize};

use super::{About, Model};
use crate::engine::linear::{Basis, LinearPosterior};
use crate::engine::network::{Ensemble, Outline};
use crate::engine::{Conditioned, Engine};
use crate::features::Features;
use crate::gp::FittedProcess;
use crate::process::{Process, Rows};
use crate::sites::Sites;

const ROW_ARRAYS: [&str; 3] = ["values", "noise_shares", "error_variances"];
const WEIGHT_ARRAYS: [&str; 2] = ["weights", "precision_factor"];
const NETWORK_ARRAYS: [&str; 2] = ["frozen", "weights"];

/// All of a model but its arrays. Its serialised form is part of the model file's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    about: About,
    engine: Engine,
    process: Process,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    linear: Option<Linear>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ensemble: Option<Outline>,
}

/// A model that keeps weights in place of its rows. Without features, its sites are inducing points.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Linear {
    features: Option<Features>,
    unresolved: f64,
}

/// Named arrays of numbers.
pub type Arrays<'a> = Vec<(&'static str, Cow<'a, [f64]>)>;

impl Model {
    /// The header and the named arrays that hold the whole model.
    pub fn to_parts(&self) -> (Header, Arrays<'_>) {
        let FittedProcess { process, engine, conditioned, .. } = &self.fitted;
        let mut header = Header {
            about: self.about.clone(),
            engine: *engine,
            process: process.clone(),
            linear: None,
            ensemble: None,
        };
        let (sites, mut arrays): (&[f64], Vec<_>) = match conditioned {
            Conditioned::Rows { rows, .. } => {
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
                header.ensemble = Some(posterior.ensemble.outline.clone());
                (&[], NETWORK_ARRAYS.into_iter().zip(posterior.ensemble.to_parts().map(Cow::from)).collect())
            }
        };
        arrays.insert(0, ("sites", sites.into()));
        (header, arrays)
    }

    /// The inverse of [`to_parts`](Self::to_parts). Parts that do not fit together are refused.
    pub fn from_parts(
        Header { about, engine, process, linear, ensemble }: Header,
        mut arrays: BTreeMap<String, Vec<f64>>,
    ) -> Result<Self> {
        let mut take = |name: &str| {
            arrays.remove(name).ok_or_else(|| Error::invalid(format!("it lacks the array {name}")))
        };
        let sites = Sites::new(about.domain.columns() + about.groups.len(), take("sites")?)?;
        process.check(&sites).and(about.description.check())?;
        let columns = sites.columns();
        let conditioned = if let Some(outline) = ensemble {
            let [frozen, weights] = NETWORK_ARRAYS.map(take);
            Conditioned::on_ensemble(
                Ensemble::from_parts(outline, [frozen?, weights?], columns)?.into(),
                0,
                &process,
            )
        } else if let Some(Linear { features, unresolved }) = linear {
            let basis = match features {
                Some(features) => features.check(&sites).map(|()| Basis::Features(features))?,
                None => crate::engine::linear::check_size(Some(sites.len().max(4)))
                    .and_then(|()| Basis::inducing(&process, sites))?,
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
            Conditioned::on_rows(engine.resolve(rows.len())?, about.description.neighbours, rows)
        };
        Ok(Self { fitted: FittedProcess { process, engine, columns, conditioned }, about })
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
