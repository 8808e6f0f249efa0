//! Choosing the model's form. A part stays only if it earns more log likelihood than it has parameters
//! (Akaike's rule), which keeps the report readable and predictions fast.

use geomatern_data::{Progress, Result};
use geomatern_num::optimise::Effort;

use super::description::{Description, Mean};
use super::domain::Domain;
use super::start::{linear_trend, space};
use crate::engine::Likelihood;
use crate::fit::Fit;
use crate::kernel::{Kernel, Matern, Parameter, Role};
use crate::process::Process;

const GLANCE: Effort = Effort { tolerance: f64::INFINITY, steps: 0 };
const TRIAL: Effort = Effort { tolerance: 1.0, steps: 6 };

/// A part whose removal loses this much log likelihood, before the others adapt, is worth keeping.
const HOPELESS: f64 = 40.0;

/// The log likelihood per parameter that anisotropy and a trend must earn, since both carry far from the data.
const CLEARLY: f64 = 4.0;

pub(super) struct Choice<'a> {
    pub description: &'a Description,
    pub domain: &'a Domain,
    pub fit: &'a mut Fit,
    pub likelihood: &'a dyn Likelihood,
    pub progress: &'a dyn Progress,
}

impl Choice<'_> {
    /// Drops the parts that the data do not ask for, and adds a trend if they do.
    pub fn simplify(&mut self) -> Result<()> {
        if scales(&mut self.fit.process).any(|scale| !scale.stretch.is_empty()) {
            let isotropic = |scale: &mut Matern| *scale = scale.clone().isotropic(space(self.domain, false));
            self.take_best([self.edited(|process| scales(process).for_each(isotropic))], CLEARLY)?;
        }
        while self.fit.process.field.parts().len() > 1 {
            let merged: Vec<_> = (1..self.fit.process.field.parts().len())
                .map(|second| self.edited(|process| merge(process, second)))
                .collect();
            if !self.take_best(merged, 1.0)? {
                break;
            }
        }
        if self.description.mean == Mean::Auto {
            self.try_trend()?;
        }
        Ok(())
    }

    /// A long scale can mimic a trend, and extrapolates more safely. So the trend is tested with the
    /// covariance held, and must explain clearly more than that does.
    fn try_trend(&mut self) -> Result<()> {
        let (rows, trend) = (self.likelihood.rows(), &self.fit.process.trend);
        let has_given_field = self
            .fit
            .process
            .field
            .parameters()
            .iter()
            .all(|(role, parameter)| !parameter.fitted || *role == Role::Smoothness);
        if rows.len() < 30 || has_given_field {
            return Ok(());
        }
        let linear = linear_trend(trend.at(&[]), self.domain, rows);
        let mut sloped = self.edited(|process| process.trend = linear.clone());
        sloped.improve(self.likelihood, GLANCE, self.progress)?;
        if linear.len() > 1 && sloped.gain_from_trend()? > CLEARLY * (linear.len() - 1) as f64 {
            sloped.improve(self.likelihood, TRIAL, self.progress)?;
            *self.fit = sloped;
        }
        Ok(())
    }

    /// Whether the field explains the rows better than errors alone do. A given field counts as structure.
    pub fn has_structure(&self) -> Result<bool> {
        const EVIDENCE: f64 = 5.0;
        let process = &self.fit.process;
        if self.description.sd.is_some() || process.trend.len() > 1 {
            return Ok(true);
        }
        let faint = Kernel::Offset { column: 0, variance: Parameter::fixed(1e-9 * process.field.variance()) };
        let noise = Parameter::free(process.noise.value + process.field.variance());
        let mut flat = Fit::new(Process { field: faint, noise, ..process.clone() });
        Ok(flat.improve(self.likelihood, TRIAL, self.progress)? > self.fit.cost() + EVIDENCE)
    }

    /// The fit with the same edit made to its parameters and to its prior.
    fn edited(&self, edit: impl Fn(&mut Process)) -> Fit {
        let mut fit = self.fit.clone();
        edit(&mut fit.process);
        edit(&mut fit.prior);
        fit
    }

    /// Refits the most promising of some other forms, and takes it if it is better at this price per parameter.
    fn take_best(&mut self, forms: impl IntoIterator<Item = Fit>, price: f64) -> Result<bool> {
        let glanced = forms.into_iter().filter_map(|mut form| {
            form.improve(self.likelihood, GLANCE, self.progress).is_ok().then_some(form)
        });
        let Some(mut form) = glanced
            .min_by(|a, b| a.cost().total_cmp(&b.cost()))
            .filter(|form| form.cost() < self.fit.cost() + HOPELESS)
        else {
            return Ok(false);
        };
        form.improve(self.likelihood, TRIAL, self.progress)?;
        let priced = |fit: &Fit| fit.cost() + price * fit.process.variables().len() as f64;
        let is_better = priced(&form) < priced(self.fit);
        if is_better {
            *self.fit = form;
        }
        Ok(is_better)
    }
}

fn terms(sum: &mut Kernel) -> &mut Vec<Kernel> {
    let Kernel::Sum(terms) = sum else { unreachable!("the default model's kernels are sums") };
    terms
}

fn scales(process: &mut Process) -> impl Iterator<Item = &mut Matern> {
    terms(&mut process.field)
        .iter_mut()
        .filter_map(|term| if let Kernel::Matern(scale) = term { Some(scale) } else { None })
}

/// Replaces a scale and the one before it by one with their variance, and their mean parameters. It has
/// the longer one's form, and the shorter one's smoothness.
fn merge(process: &mut Process, second: usize) {
    let terms = terms(&mut process.field);
    let (gone, kept) = (terms.remove(second - 1), &mut terms[second - 1]);
    let total = gone.variance() + kept.variance();
    let share = gone.variance() / total;
    for (parameter, (role, other)) in
        kept.parameters_mut().into_iter().zip(gone.parameters()).filter(|pair| pair.1.1.fitted)
    {
        *parameter = Parameter::free(match role {
            Role::Variance => total,
            Role::Smoothness => other.value,
            _ => role.decode((1.0 - share) * role.encode(parameter.value) + share * role.encode(other.value)),
        });
    }
}
