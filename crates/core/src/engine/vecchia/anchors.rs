//! Pairing sites with the nearest of some others.

use geomatern_num::simd::LANES;
use geomatern_num::{Nearest, Tree};

use super::keys::KeyMetric;
use crate::kernel::Kernel;
use crate::sites::{Pairs, Sites, Tile};

/// An index of the first of some sites.
pub(crate) struct Anchors {
    metric: KeyMetric,
    tree: Tree,
}

impl Anchors {
    pub fn new(sites: &Sites, count: usize, field: &Kernel) -> Self {
        let metric = KeyMetric::balanced(sites, 0..count as u32, field);
        Self { tree: Tree::new(0..count as u32, |row| metric.key(sites.row(row as usize))), metric }
    }

    /// The nearest of the indexed `anchors` to the site in each lane, and the pairs that they make.
    pub fn pair<'a>(
        &self,
        anchors: &Sites,
        sites: [&[f64]; LANES],
        (nearest, tile): &'a mut (Nearest, Tile),
    ) -> ([u32; LANES], Pairs<'a>) {
        tile.resize(2, anchors.columns());
        let found = std::array::from_fn(|lane| {
            self.tree.search(self.metric.key(sites[lane]), 1.0, u32::MAX, nearest.start(1));
            let anchor = nearest.found().next().map_or(0, |(anchor, _)| anchor);
            tile.set(0, lane, anchors.row(anchor as usize));
            tile.set(1, lane, sites[lane]);
            anchor
        });
        (found, Pairs { tile, rows: 1..2, width: 1 })
    }
}
