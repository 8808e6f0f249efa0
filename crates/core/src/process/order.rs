//! The order of the training rows. It does not depend on units, on the orientation of the axes or on the
//! order of the input, so neither does the choice of neighbours.

use geomatern_num::mix;
use rayon::prelude::*;

use super::rows::Measurements;
use crate::statistics::distance;

/// The measurements that a thread takes at a time.
const CHUNK: usize = 4096;

/// One measurement for each distinct site, in an order whose every prefix is spread over the data. Also all
/// the measurements of each site that has several, sorted by the first, which is the one in the order.
pub(super) fn distinct_sites(data: &Measurements<'_>, seed: u64) -> (Vec<u32>, Vec<Vec<u32>>) {
    let (mut order, mut repeated) = (Vec::with_capacity(data.values.len()), Vec::new());
    for set in sorted(data).chunk_by(|a, b| a.0 == b.0) {
        order.push(set[0].1);
        if set.len() > 1 {
            repeated.push(set.iter().map(|measurement| measurement.1).collect::<Vec<_>>());
        }
    }
    repeated.sort_unstable_by_key(|set| set[0]);
    spread(&mut order, seed);
    (order, repeated)
}

/// A key for the site of each measurement, and its index. They are sorted by time, which keeps tracks
/// together, then by distance from the centre. Ties, as on a lattice, go by position along a skew line, then by
/// hashes of the groups and of the whole site, and then by value.
fn sorted(data: &Measurements<'_>) -> Vec<([u64; 2], u32)> {
    let (len, space) = (data.values.len(), data.coordinates);
    let time = |site: &[f64]| if data.has_time { site[space] } else { 0.0 };
    let summarise = |first: usize| {
        let (mut site, mut sum, mut earliest) = (vec![0.0; data.columns], vec![0.0; space], f64::INFINITY);
        for index in first..len.min(first + CHUNK) {
            (data.site)(index, &mut site);
            sum.iter_mut().zip(&site).for_each(|(sum, x)| *sum += x / len as f64);
            earliest = earliest.min(time(&site));
        }
        (sum, earliest)
    };
    let chunks: Vec<_> = (0..len).into_par_iter().step_by(CHUNK).map(summarise).collect();
    let centre: Vec<f64> = (0..space).map(|axis| chunks.iter().map(|chunk| chunk.0[axis]).sum()).collect();
    let earliest = chunks.iter().map(|chunk| chunk.1).fold(f64::INFINITY, f64::min);

    let measure = |site: &mut Vec<f64>, index: usize| {
        (data.site)(index, site);
        // Adding zero makes −0 and 0 one number.
        let hash =
            |numbers: &[f64]| numbers.iter().fold(0, |hash, number| mix(hash ^ (number + 0.0).to_bits()));
        let groups = hash(&site[space + usize::from(data.has_time)..]);
        let skew = centre
            .iter()
            .zip(&*site)
            .enumerate()
            .map(|(axis, (centre, x))| (x - centre) / (axis as f64 + 1.0).sqrt());
        (
            [time(site) - earliest, distance(site, &centre), skew.sum::<f64>() / space as f64],
            groups >> 56 << 32 | hash(site) >> 32,
        )
    };
    let measures: Vec<_> =
        (0..len).into_par_iter().with_min_len(CHUNK).map_init(|| vec![0.0; data.columns], measure).collect();
    let most =
        |which: usize| measures.iter().map(|measure| measure.0[which]).fold(f64::MIN_POSITIVE, f64::max);
    let (duration, radius) = (most(0), most(1));
    // An irrational scale keeps round numbers, such as those of a lattice, away from the rounding edges.
    let rounded = |share: f64| (share * std::f64::consts::PI * 1e9) as u64;
    let key = |([time, distance, skew], hash): ([f64; 3], u64)| {
        [
            rounded(time / duration) << 32 | rounded(distance / radius),
            rounded(0.5 + 0.5 * skew / radius) >> 8 << 40 | hash,
        ]
    };
    let mut keys: Vec<_> = measures.into_iter().map(key).zip(0..).collect();
    let rest =
        |index: u32| (data.values[index as usize], data.errors.map(|errors| errors[index as usize]), index);
    keys.par_sort_unstable_by(|a, b| {
        a.0.cmp(&b.0).then_with(|| rest(a.1).partial_cmp(&rest(b.1)).expect("measurements are finite"))
    });
    keys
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
    let mut keyed: Vec<u64> = order.par_iter().enumerate().with_min_len(CHUNK).map(keyed).collect();
    keyed.par_sort_unstable();
    order.iter_mut().zip(keyed).for_each(|(index, keyed)| *index = keyed as u32);
}
