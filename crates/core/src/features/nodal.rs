//! Features of a mesh, a graph or a point cloud, by their values at its nodes.

use geomatern_data::{Result, refuse};
use geomatern_num::dense::{MatRef, Matrix, product};
use geomatern_num::simd::{LANES, Lanes};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Factor, Random};
use crate::kernel::{Matern, Spectral};
use crate::space::Space;

/// At this size the values take 1.6 GB.
const MOST_NUMBERS: usize = 200_000_000;

/// The values are kept, because another run of an eigensolver may choose other signs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Nodal {
    space: Space,
    first_column: usize,
    count: usize,
    /// One node's after another's.
    values: Vec<f64>,
}

impl Nodal {
    /// The features, and the share of the variance that they lack. A kernel that `is_alone` gets its leading
    /// eigenfunctions. A factor of a product needs independent features, and gets draws of the field.
    pub fn factor(
        kernel: &Matern,
        spectral: &Spectral,
        count: usize,
        is_alone: bool,
        random: &mut Random,
    ) -> Result<(Factor, f64)> {
        let (nodes, modes) =
            (kernel.space.laplacian().map_or(0, |laplacian| laplacian.nodes()), spectral.shares().len());
        let count = if is_alone { count.min(modes) } else { count };
        if count.saturating_mul(nodes) > MOST_NUMBERS {
            refuse!(
                "{count} features at {nodes} nodes are too many to hold: the limit is {}",
                MOST_NUMBERS / nodes
            );
        }
        let sds: Vec<f64> = spectral.shares().map(|share| (kernel.variance.value * share).sqrt()).collect();
        let leading = |node| spectral.at_node(node).iter().zip(&sds).map(|(value, sd)| value * sd);
        let (values, lost) = if is_alone {
            (
                (0..nodes).flat_map(|node| leading(node).take(count)).collect(),
                spectral.shares().skip(count).sum(),
            )
        } else {
            let signs = Matrix::from_fn(
                count,
                modes,
                |_, _| if random.random() { 1.0 } else { -1.0 } / (count as f64).sqrt(),
            );
            let scaled: Vec<f64> = (0..nodes).flat_map(leading).collect();
            let draws = product(signs.as_ref(), MatRef::from_column_major_slice(&scaled, modes, nodes));
            ((0..nodes).flat_map(|node| draws.col_as_slice(node)).copied().collect(), 0.0)
        };
        Ok((
            Factor::Nodal(Self {
                space: kernel.space.clone(),
                first_column: kernel.first_column,
                count,
                values,
            }),
            lost,
        ))
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn reads(&self, columns: usize) -> bool {
        self.first_column.saturating_add(self.space.coordinates()) <= columns
            && self.space.laplacian().and_then(|laplacian| laplacian.nodes().checked_mul(self.count))
                == Some(self.values.len())
    }

    pub fn fill(&self, columns: &[Lanes], out: &mut [Lanes]) {
        out.fill(Lanes::ZERO);
        for lane in 0..LANES {
            let stencil = self.space.checked_stencil(|at| columns[self.first_column + at][lane]);
            for (node, weight) in stencil.into_iter().filter(|corner| corner.1 != 0.0) {
                out.iter_mut()
                    .zip(&self.values[node * self.count..])
                    .for_each(|(out, value)| out[lane] += weight * value);
            }
        }
    }
}
