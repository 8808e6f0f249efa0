//! One set of fitted parameters, on other rows than they were fitted to.

use geomatern_data::{Dropped, Observations, Progress, Result, refuse};

use crate::engine::vecchia::by_isolation;
use crate::engine::{Conditioned, Engine};
use crate::gp::FittedProcess;
use crate::model::{About, Description, Model, without_outliers};
use crate::process::Rows;
use crate::sites::Sites;
use crate::validate::Folds;

impl Model {
    /// The parameters that a sample of so many `rows` shows, in a model that holds no rows.
    pub(crate) fn prior_of(
        sample: &Observations,
        rows: usize,
        dropped: &Dropped,
        description: &Description,
        progress: &dyn Progress,
    ) -> Result<Self> {
        // The linear engines take Vecchia's parameters, and the sample may be too large for the exact one.
        let Self { about, fitted } =
            Self::fit(sample, &Description { engine: Engine::Vecchia, ..description.clone() }, progress)?;
        let none = Rows::plain(Sites::new(fitted.columns, Vec::new())?, Vec::new());
        let stored = Description { engine: description.engine, ..about.description };
        Ok(Self {
            about: About { rows, sites: rows, dropped: dropped.clone(), description: stored, ..about },
            fitted: FittedProcess {
                conditioned: Conditioned::on_rows(Engine::Vecchia, None, none),
                engine: if description.engine == Engine::Auto { fitted.engine } else { description.engine },
                ..fitted
            },
        })
    }

    /// A model of other observations with the same parameters. Their groups must be numbered as the fit's were.
    pub(crate) fn conditioned_on(
        &self,
        observations: &Observations,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (About { description, domain, .. }, process) = (&self.about, &self.fitted.process);
        observations.check().and(domain.check(&observations.points))?;
        let observations = &*without_outliers(observations);
        let Observations { values, groups, .. } = observations;
        if groups.len() != self.about.groups.len() {
            refuse!("the rows have other group columns than the model");
        }
        let (site, describe) =
            (domain.sites_with_groups(observations), |row| observations.origins.describe(row));
        let data = domain.measurements(observations, &site, &describe);
        let mut rows = Rows::new(&data, description.noise_sd.map(|sd| sd * sd), description.seed)?;
        rows.combine_repeats(process.noise.value);
        rows.repeats = Vec::new();
        rows.reorder(&by_isolation(&rows.sites, &process.field));
        let (solver, sites) = (description.solver().for_rows(rows.len())?, rows.len());
        let split = |count| Folds::rest_and_one(observations, domain, count, solver.seed);
        let conditioned = solver.condition(process, rows, &data, split, progress)?;
        Ok(Self {
            about: About {
                rows: values.len(),
                sites,
                dropped: observations.dropped.clone(),
                ..self.about.clone()
            },
            fitted: FittedProcess {
                process: process.clone(),
                engine: solver.engine,
                columns: data.columns,
                conditioned,
            },
        })
    }

    /// About how long the field at a place takes to forget its state, on the data's clock, up to `longest`.
    pub(crate) fn memory(&self, longest: f64) -> Result<f64> {
        const FORGOTTEN: f64 = 0.25;
        let (field, time) = (&self.fitted.process.field, self.about.domain.coordinates());
        let lags: Vec<f64> = (0..200).map(|step| longest * 0.9_f64.powi(step)).chain([0.0]).collect();
        let sites = Sites::from_fn(lags.len(), self.fitted.columns, |at, site| {
            (site[0], site[time]) = (1.0, lags[at])
        });
        let covariances = field.matrix(&sites, &sites.select(&[lags.len() - 1]))?;
        let forgotten = (0..lags.len()).take_while(|&at| covariances[(at, 0)] < FORGOTTEN * field.variance());
        Ok(forgotten.last().map_or(longest, |at| lags[at]))
    }
}
