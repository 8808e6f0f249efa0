//! Training rows: repeats of one site combined, in an order whose every prefix is spread over the data.

use geomatern_data::{Result, refuse};
use rayon::prelude::*;

use crate::sites::Sites;

/// Measurements as they were given.
pub(crate) struct Measurements<'a> {
    pub columns: usize,
    /// How many leading columns are coordinates in space.
    pub coordinates: usize,
    /// Whether the next column is time.
    pub has_time: bool,
    /// Writes the site of a measurement.
    pub site: &'a (dyn Fn(usize, &mut [f64]) + Sync),
    pub values: &'a [f64],
    /// The standard deviation of each one's stated error.
    pub errors: Option<&'a [f64]>,
    /// Names a measurement in a message.
    pub describe: &'a (dyn Fn(usize) -> String + Sync),
}

/// One of several measurements at a site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeat {
    pub value: f64,
    pub error_variance: f64,
}

/// One row per distinct site. Its noise has the variance `noise share × noise + error variance`.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub sites: Sites,
    pub values: Vec<f64>,
    /// Empty if all are 1.
    pub noise_shares: Vec<f64>,
    /// Empty if all are 0.
    pub error_variances: Vec<f64>,
    /// The rows that stand for several measurements. Only a fit needs them.
    pub repeats: Vec<(usize, Vec<Repeat>)>,
}

impl Rows {
    /// `noise` is the variance of the noise, if it is known.
    pub fn new(data: &Measurements<'_>, noise: Option<f64>, seed: u64) -> Result<Self> {
        let (mut order, repeated) = distinct_sites(data, sorted(data));
        spread(&mut order, seed);
        let error_variance = |index: u32| data.errors.map_or(0.0, |errors| errors[index as usize].powi(2));
        let repeat = |&index: &u32| Repeat {
            value: data.values[index as usize],
            error_variance: error_variance(index),
        };
        let mut repeats = Vec::new();
        for (row, first) in order.iter().enumerate() {
            let Ok(found) = repeated.binary_search_by_key(first, |set| set[0]) else { continue };
            let set = &repeated[found];
            let mut exact = set.iter().filter(|&&index| noise == Some(0.0) && error_variance(index) == 0.0);
            if let Some((&a, &b)) =
                exact.next().and_then(|a| Some((a, exact.find(|b| repeat(b).value != repeat(a).value)?)))
            {
                let [a, b] = [a.min(b), a.max(b)]
                    .map(|i| format!("{} ({})", (data.describe)(i as usize), repeat(&i).value));
                refuse!(
                    "{a} and {b} are different values at one place, which a noise of zero cannot explain: let the noise be fitted"
                );
            }
            // Where the noise is unknown, identical rows are more likely copies than proof that there is none.
            if noise.is_some() || set.iter().any(|index| repeat(index).value != repeat(first).value) {
                repeats.push((row, set.iter().map(repeat).collect()));
            }
        }
        Ok(Self {
            sites: Sites::from_fn(order.len(), data.columns, |row, site| {
                (data.site)(order[row] as usize, site)
            }),
            values: order.par_iter().with_min_len(4096).map(|&index| data.values[index as usize]).collect(),
            noise_shares: if repeats.is_empty() { Vec::new() } else { vec![1.0; order.len()] },
            error_variances: data
                .errors
                .map_or(Vec::new(), |_| order.iter().map(|&i| error_variance(i)).collect()),
            repeats,
        })
    }

    /// Rows that are taken as they come.
    pub fn plain(sites: Sites, values: Vec<f64>) -> Self {
        Self { sites, values, noise_shares: Vec::new(), error_variances: Vec::new(), repeats: Vec::new() }
    }

    /// Puts the first rows in another order.
    pub fn reorder(&mut self, order: &[u32]) {
        self.sites.reorder(order);
        for column in [&mut self.values, &mut self.noise_shares, &mut self.error_variances]
            .into_iter()
            .filter(|column| !column.is_empty())
        {
            let moved: Vec<f64> = order.iter().map(|&row| column[row as usize]).collect();
            column[..moved.len()].copy_from_slice(&moved);
        }
        let moved = |(row, &old): (usize, &u32)| {
            Some((self.repeats.binary_search_by_key(&(old as usize), |set| set.0).ok()?, row))
        };
        for (index, row) in order.iter().enumerate().filter_map(moved).collect::<Vec<_>>() {
            self.repeats[index].0 = row;
        }
        self.repeats.sort_unstable_by_key(|set| set.0);
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The number of measurements that the rows stand for.
    pub fn measurements(&self) -> usize {
        self.len() + self.repeats.iter().map(|(_, set)| set.len() - 1).sum::<usize>()
    }

    #[inline]
    pub fn noise_share(&self, row: usize) -> f64 {
        self.noise_shares.get(row).copied().unwrap_or(1.0)
    }

    #[inline]
    pub fn error_variance(&self, row: usize) -> f64 {
        self.error_variances.get(row).copied().unwrap_or(0.0)
    }

    /// Combines the repeats at each site by their precision under this much noise. The row's noise stays
    /// right for any other amount; only the weights are then a little off the best.
    pub fn combine_repeats(&mut self, noise: f64) {
        for (row, set) in &self.repeats {
            let least = set.iter().map(|repeat| repeat.error_variance + noise).fold(f64::INFINITY, f64::min);
            let precision = |repeat: &Repeat| match repeat.error_variance + noise {
                0.0 => 1.0,
                variance => least / variance,
            };
            let total: f64 = set.iter().map(precision).sum();
            let sum = |term: fn(f64, &Repeat) -> f64| set.iter().map(|r| term(precision(r) / total, r)).sum();
            self.values[*row] = sum(|weight, repeat| weight * repeat.value);
            self.noise_shares[*row] = sum(|weight, _| weight * weight);
            if let Some(variance) = self.error_variances.get_mut(*row) {
                *variance = sum(|weight, repeat| weight * weight * repeat.error_variance);
            }
        }
    }
}

/// Applies `work` to the site of each measurement.
fn map_sites<T: Send>(
    data: &Measurements<'_>,
    indices: impl IndexedParallelIterator<Item = u32>,
    work: impl Fn(usize, u32, &[f64]) -> T + Sync,
) -> Vec<T> {
    let with_site = |site: &mut Vec<f64>, (position, index): (usize, u32)| {
        (data.site)(index as usize, site);
        work(position, index, site)
    };
    indices.enumerate().with_min_len(4096).map_init(|| vec![0.0; data.columns], with_site).collect()
}

fn hash(site: &[f64]) -> u64 {
    // Adding zero makes −0 and 0 one number.
    site.iter().fold(0, |hash, number| mix(hash ^ (number + 0.0).to_bits()))
}

/// The measurements by time and then by distance from their centre, with ties broken by site and by value.
/// That keeps tracks together, and does not depend on units, orientation or the order of the input.
fn sorted(data: &Measurements<'_>) -> Vec<u32> {
    let (len, space) = (data.values.len(), data.coordinates);
    let (mut site, mut centre, mut earliest) = (vec![0.0; data.columns], vec![0.0; space], f64::INFINITY);
    for index in 0..len {
        (data.site)(index, &mut site);
        centre.iter_mut().zip(&site).for_each(|(centre, x)| *centre += x / len as f64);
        earliest = earliest.min(if data.has_time { site[space] } else { 0.0 });
    }
    let distance =
        |site: &[f64]| centre.iter().zip(site).map(|(centre, x)| (x - centre).powi(2)).sum::<f64>();
    let elapsed = |site: &[f64]| if data.has_time { site[space] - earliest } else { 0.0 };
    let indices = || (0..len as u32).into_par_iter();
    let ranks = map_sites(data, indices(), |_, _, site| [elapsed(site), distance(site)]);
    let most =
        ranks.iter().fold([f64::MIN_POSITIVE; 2], |most, rank| [most[0].max(rank[0]), most[1].max(rank[1])]);
    // An irrational scale keeps round numbers, such as those of a lattice, away from the rounding edges.
    let rounded = |share: f64| (share * std::f64::consts::PI * 1e9) as u64;
    let mut keys = map_sites(data, indices(), |at, index, site| {
        (
            rounded(ranks[at][0] / most[0]) << 32 | rounded(ranks[at][1] / most[1]) >> 8,
            hash(site) as u32,
            index,
        )
    });
    let rest =
        |index: u32| (data.values[index as usize], data.errors.map(|errors| errors[index as usize]), index);
    keys.par_sort_unstable_by(|a, b| {
        (a.0, a.1)
            .cmp(&(b.0, b.1))
            .then_with(|| rest(a.2).partial_cmp(&rest(b.2)).expect("measurements are finite"))
    });
    keys.iter().map(|key| key.2).collect()
}

/// Keeps the first measurement at each site. Also lists those of each site that has several, sorted by their first.
fn distinct_sites(data: &Measurements<'_>, order: Vec<u32>) -> (Vec<u32>, Vec<Vec<u32>>) {
    // Equal sites have equal ranks and hashes, so they are already together.
    let hashes = map_sites(data, order.par_iter().copied(), |_, _, site| hash(site));
    let (mut distinct, mut repeated, mut rest) = (Vec::with_capacity(order.len()), Vec::new(), &order[..]);
    for run in hashes.chunk_by(|a, b| a == b) {
        let set = rest.split_off(..run.len()).expect("there is a hash for each measurement");
        distinct.push(set[0]);
        if set.len() > 1 {
            repeated.push(set.to_vec());
        }
    }
    repeated.sort_unstable_by_key(|set| set[0]);
    (distinct, repeated)
}

/// Shuffles so that the first n/2ᵏ places hold one of every 2ᵏ consecutive items: a scrambled van der
/// Corput sequence, which thins a track evenly where a plain shuffle would leave clumps and holes.
fn spread(order: &mut [u32], seed: u64) {
    let key = |position: u32| {
        // Adding and multiplying carry only towards the high bits, which are the position's low ones.
        (0..4).fold(position.reverse_bits(), |key, round| {
            let random = mix(mix(seed).wrapping_add(round));
            let key = key.wrapping_add(random as u32);
            key ^ key.wrapping_mul((random >> 32) as u32 & !1)
        })
    };
    let keyed = |(position, &index): (usize, &u32)| u64::from(key(position as u32)) << 32 | u64::from(index);
    let mut keyed: Vec<u64> = order.par_iter().enumerate().with_min_len(4096).map(keyed).collect();
    keyed.par_sort_unstable();
    order.iter_mut().zip(keyed).for_each(|(index, keyed)| *index = keyed as u32);
}

/// SplitMix64's scrambling of a number.
pub(crate) fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}
