//! The covariances among a batch's neighbours, computed once where the lanes have most of them in common,
//! as the cells of a map do. Every entry has the same bits as if its lane had computed it.

use geomatern_num::simd::{LANES, Lanes};

use crate::process::Process;
use crate::sites::{Pairs, Scratch, Sites, Tile};

#[derive(Default)]
pub(super) struct SharedRows {
    /// The distinct rows.
    rows: Vec<u32>,
    /// For each slot and lane, its row's place in `rows`.
    places: Vec<[u32; LANES]>,
    /// An open-addressed hash table of places, each plus one.
    index: Vec<u32>,
    tile: Tile,
    /// The covariance of places a and b is in lane a % LANES of entry a / LANES × `width` + b.
    table: Vec<Lanes>,
    width: usize,
}

impl SharedRows {
    /// Pools the lanes' neighbours, which are equally many. Returns whether that saves work.
    pub fn pool(&mut self, neighbours: [&[u32]; LANES]) -> bool {
        let count = neighbours[0].len();
        // Beyond this, the pool's triangle is over half the size of the lanes' own together.
        let most = 2 * count;
        let mask = (4 * most).next_power_of_two() - 1;
        self.rows.clear();
        self.places.resize(count, [0; LANES]);
        self.index.clear();
        self.index.resize(mask + 1, 0);
        for (lane, rows) in neighbours.into_iter().enumerate() {
            for (places, &row) in self.places.iter_mut().zip(rows) {
                let mut at = (row.wrapping_mul(0x9e37_79b9) >> 16) as usize & mask;
                while self.index[at] != 0 && self.rows[self.index[at] as usize - 1] != row {
                    at = (at + 1) & mask;
                }
                if self.index[at] == 0 {
                    self.rows.push(row);
                    self.index[at] = self.rows.len() as u32;
                }
                places[lane] = self.index[at] - 1;
            }
            if self.rows.len() > most {
                return false;
            }
        }
        count > 0
    }

    /// Computes the covariances of the pooled rows.
    pub fn evaluate(&mut self, process: &Process, sites: &Sites, scratch: &mut Scratch) {
        let width = self.rows.len().next_multiple_of(LANES);
        self.width = width;
        self.tile.resize(width + width / LANES, sites.columns());
        for (place, &row) in self.rows.iter().cycle().take(width).enumerate() {
            self.tile.set_all(place, sites.row(row as usize));
            self.tile.set(width + place / LANES, place % LANES, sites.row(row as usize));
        }
        self.table.resize(self.table.len().max(width / LANES * width), Lanes::ZERO);
        for block in 0..width / LANES {
            let (above, strip) = self.table.split_at_mut(block * width);
            let pairs = Pairs {
                tile: &self.tile,
                rows: width + block..width + block + 1,
                width: (block + 1) * LANES,
            };
            let strip = &mut strip[..pairs.width];
            process.write_covariances(&pairs, strip, scratch);
            for (mirror, square) in above.chunks_exact_mut(width).zip(strip.as_chunks::<LANES>().0) {
                for (lane, mirror) in mirror[block * LANES..][..LANES].iter_mut().enumerate() {
                    *mirror = Lanes::from_fn(|other| square[other][lane]);
                }
            }
        }
    }

    /// Writes the covariances of a neighbour's slot with the slots up to it.
    pub fn copy_row(&self, slot: usize, out: &mut [Lanes]) {
        let own = self.places[slot];
        let strips = own.map(|place| &self.table[place as usize / LANES * self.width..][..self.width]);
        for lane in 0..LANES {
            let (strip, within) = (strips[lane], own[lane] as usize % LANES);
            for (out, places) in out[..=slot].iter_mut().zip(&self.places) {
                out[lane] = strip[places[lane] as usize][within];
            }
        }
    }
}
