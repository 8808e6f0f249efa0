//! Every engine on every space, against a dense solve.

use geomatern_core::*;

use crate::kernels::forms;
use crate::support::*;
use crate::truth::Gaussian;

const ROWS: usize = 150;
const NOISE_SD: f64 = 0.2;

/// A draw from a kernel whose parameters are all given, and the exact answers.
struct Case {
    name: String,
    kernel: Kernel,
    sites: Sites,
    values: Vec<f64>,
    targets: Sites,
    log_likelihood: f64,
    /// The mean and the variance at each target in turn.
    moments: Vec<f64>,
}

fn spaces() -> [Space; 6] {
    let (flat, round) = (|dim| Euclidean::new(dim).into(), |dim| Sphere::new(dim).into());
    [flat(1), flat(2), flat(3), round(1), round(2), round(3)]
}

fn noisy(kernel: &Kernel, sites: &Sites) -> Gaussian {
    let matrix = kernel.matrix(sites, sites).unwrap();
    Gaussian::new(sites.len(), |i, j| matrix[(i, j)] + f64::from(i == j) * NOISE_SD * NOISE_SD)
}

impl Case {
    fn new(space: &Space, (form, mut kernel): (&str, Kernel)) -> Self {
        kernel.parameters_mut().into_iter().for_each(|parameter| parameter.fitted = false);
        let mut dice = Dice::new(2);
        let [sites, targets] = [ROWS, 21].map(|len| dice.sites(space, len, 1.0));
        let (gaussian, across) = (noisy(&kernel, &sites), kernel.matrix(&sites, &targets).unwrap());
        let values = gaussian.draw(&dice.normals(ROWS));
        let at = |target| gaussian.condition(&values, kernel.variance(), |row| across[(row, target)]);
        let moments = (0..targets.len()).flat_map(at).collect();
        let (name, log_likelihood) = (format!("{form} on {space:?}"), gaussian.log_density(&values));
        Self { name, kernel, sites, values, targets, log_likelihood, moments }
    }

    fn all() -> impl Iterator<Item = Self> {
        let on = |space: Space| forms(&space, 1.1, 0.7).into_iter().map(move |form| Self::new(&space, form));
        spaces().into_iter().flat_map(on)
    }

    fn process(&self) -> GaussianProcess {
        GaussianProcess::new(self.kernel.clone()).noise_sd(NOISE_SD).mean(0.0)
    }

    /// How far the log likelihood per row, and the predictions, are from the exact ones.
    fn misses(&self, engine: Engine, neighbours: usize) -> [f64; 2] {
        let process = self.process().engine(engine).neighbours(neighbours);
        let (log_likelihood, _) = process.log_marginal_likelihood(&self.sites, &self.values).unwrap();
        let predicted = process.fit(&self.sites, &self.values).unwrap().predict(&self.targets).unwrap();
        let moments: Vec<_> = predicted.iter().flat_map(|at| [at.mean, at.variance]).collect();
        [(log_likelihood - self.log_likelihood).abs() / ROWS as f64, rms_difference(&moments, &self.moments)]
    }
}

#[test]
fn both_engines_are_exact_when_all_rows_are_neighbours() {
    for case in Case::all() {
        for engine in ENGINES {
            assert_close(&case.misses(engine, ROWS), &[0.0; 2], 1e-9, (&case.name, engine));
        }
    }
}

#[test]
fn vecchia_converges_as_the_neighbours_grow() {
    for case in Case::all() {
        let [few, some, many] = [3, 20, 100].map(|neighbours| case.misses(Engine::Vecchia, neighbours));
        // Errors of either sign may cancel in a likelihood, so only predictions must improve at each step.
        let improves = few[1] > some[1] && some[1] > many[1];
        let is_near = many[0] < few[0] / 5.0 && many[1] < few[1] / 5.0;
        assert!(improves && is_near, "{}: {few:?}, {some:?}, {many:?}", case.name);
    }
}

#[test]
fn likelihood_gradients_match_those_of_a_dense_solve() {
    let (rows, mut dice) = (30, Dice::new(3));
    for space in spaces() {
        let (sites, values) = (dice.sites(&space, rows, 1.0), dice.normals(rows));
        for (name, kernel) in forms(&space, 1.1, 0.7) {
            for engine in ENGINES {
                let process = GaussianProcess::new(kernel.clone()).noise_sd(NOISE_SD).mean(0.0);
                let found = process.engine(engine).neighbours(rows).log_marginal_likelihood(&sites, &values);
                let dense = |kernel| noisy(&kernel, &sites).log_density(&values);
                assert_gradient(&found.unwrap().1, &kernel, dense, &format!("{name}, {space:?}, {engine}"));
            }
        }
    }
}

#[test]
fn leaving_one_out_is_conditioning_on_the_others() {
    let case = Case::new(&spaces()[1], ("plain", Matern::new(Euclidean::new(2)).into()));
    let Case { kernel, sites, values, .. } = &case;
    let others = Sites::new(sites.columns(), sites.numbers()[sites.columns()..].to_vec()).unwrap();
    let (across, prior) = (kernel.matrix(&others, sites).unwrap(), kernel.variance() + NOISE_SD * NOISE_SD);
    let expected = noisy(kernel, &others).condition(&values[1..], prior, |row| across[(row, 0)]);
    let first = case.process().leave_one_out(sites, values).unwrap()[0];
    assert_close(&[first.mean, first.variance], &expected, 1e-9, "the first row");
}
