//! A model taken apart for a file, and put together again.

use std::collections::BTreeMap;

use geomatern_data::{Result, refuse};
use serde::{Deserialize, Serialize};

use super::{About, Model};
use crate::engine::Engine;
use crate::gp::FittedProcess;
use crate::process::{Process, Rows};
use crate::sites::Sites;

const ARRAYS: [&str; 4] = ["sites", "values", "noise_shares", "error_variances"];

/// All of a model but its arrays. Its serialised form is part of the model file's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    about: About,
    engine: Engine,
    process: Process,
}

impl Model {
    /// The header and the named arrays that hold the whole model.
    pub fn to_parts(&self) -> (Header, Vec<(&'static str, &[f64])>) {
        let FittedProcess { process, rows, engine, .. } = &self.fitted;
        let arrays = [rows.sites.numbers(), &rows.values, &rows.noise_shares, &rows.error_variances];
        (
            Header { about: self.about.clone(), engine: *engine, process: process.clone() },
            ARRAYS.into_iter().zip(arrays).collect(),
        )
    }

    /// The inverse of [`to_parts`](Self::to_parts). Parts that do not fit together are refused.
    pub fn from_parts(
        Header { about, engine, process }: Header,
        mut arrays: BTreeMap<String, Vec<f64>>,
    ) -> Result<Self> {
        let [Some(sites), Some(values), Some(noise_shares), Some(error_variances)] =
            ARRAYS.map(|name| arrays.remove(name))
        else {
            refuse!("it lacks one of its arrays")
        };
        let sites = Sites::new(about.domain.columns() + about.groups.len(), sites)?;
        let is_noise = |column: &Vec<f64>| {
            [0, values.len()].contains(&column.len())
                && column.iter().all(|v| (0.0..f64::INFINITY).contains(v))
        };
        if sites.len() != values.len()
            || !values.iter().all(|value| value.is_finite())
            || !is_noise(&noise_shares)
            || !is_noise(&error_variances)
        {
            refuse!("its arrays do not fit together");
        }
        let rows = Rows { noise_shares, error_variances, ..Rows::plain(sites, values) };
        Ok(Self { fitted: FittedProcess::new(process, rows, engine, about.description.neighbours)?, about })
    }
}
