//! From values to colours.

use geomatern_data::range;

use crate::ticks::drawable;

/// Red, green and blue.
pub type Rgb = [u8; 3];

/// Text and outlines.
pub const INK: Rgb = [34, 34, 38];
/// Text of lesser rank.
pub const SOFT_INK: Rgb = [95, 95, 102];
/// The page.
pub const PAPER: Rgb = [255; 3];
/// Land without data.
pub const LAND: Rgb = [172, 168, 160];
/// Sea or plane without data: a grey that is in no colour map, and on which white dots show.
pub const BLANK: Rgb = [219; 3];

/// What a quantity says, which decides its colours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// A measurement or an estimate.
    Value,
    /// The size of an error.
    Error,
}

/// A colour map stretched between two limits.
pub struct Scale {
    /// The values at the two ends of the colour map.
    pub limits: [f64; 2],
    /// Whether there are values beyond each limit.
    pub clipped: [bool; 2],
    /// The colour of each shade.
    pub colours: [Rgb; 256],
}

impl Scale {
    /// The scale that suits some values, or none if none of them is finite.
    pub fn fit(values: &[f64], meaning: Meaning) -> Option<Self> {
        let (least, greatest) = range(values.iter().copied().filter(|value| value.is_finite()));
        if least > greatest {
            return None;
        }
        let mut sample = sample(values);
        let mut without_tails = |parts| trimmed_range(&mut sample, parts).unwrap_or((least, greatest));
        let (low, high) = without_tails(200);
        let reach = high.max(-low);
        // A little frost does not make a temperature an anomaly: each sign must be common and sizeable.
        let (low_decile, high_decile) = without_tails(10);
        let straddles = low_decile < 0.0 && high_decile > 0.0 && high.min(-low) > 0.2 * reach;
        let diverges = meaning == Meaning::Value && straddles;
        let (low, high) = if diverges { drawable(-reach, reach) } else { drawable(low, high) };
        let low = if meaning == Meaning::Error { low.max(least.min(0.0)) } else { low };
        let colour = |t: f64| match meaning {
            Meaning::Value if diverges => colorous::RED_BLUE.eval_continuous(1.0 - t),
            Meaning::Value => colorous::VIRIDIS.eval_continuous(t),
            // Stops short of black, on which coastlines would vanish.
            Meaning::Error => colorous::MAGMA.eval_continuous(1.0 - 0.85 * t),
        };
        Some(Self {
            limits: [low, high],
            clipped: [least < low, greatest > high],
            colours: std::array::from_fn(|shade| colour(shade as f64 / 255.0).into_array()),
        })
    }

    /// How far a value is from the lower limit to the upper.
    pub fn fraction(&self, value: f64) -> f64 {
        (value - self.limits[0]) / (self.limits[1] - self.limits[0])
    }

    /// The index of a value's colour.
    pub fn shade(&self, value: f64) -> usize {
        usize::from((self.fraction(value) * 256.0) as u8)
    }
}

/// The finite ones among at most 100,000 of the values.
fn sample(values: &[f64]) -> Vec<f64> {
    // The place in each run shifts, or the sample could fall on a few columns of a grid.
    let runs = values.chunks(values.len().div_ceil(100_000)).enumerate();
    let picks = runs.map(|(i, run)| run[((i as f64 * 0.618_034).fract() * run.len() as f64) as usize]);
    picks.filter(|value| value.is_finite()).collect()
}

/// The range of a sample less one part in `parts` at each end, unless that leaves only one value.
fn trimmed_range(sample: &mut [f64], parts: usize) -> Option<(f64, f64)> {
    let (tail, last) = (sample.len() / parts, sample.len().checked_sub(1)?);
    let mut ranked = |rank| *sample.select_nth_unstable_by(rank, f64::total_cmp).1;
    Some((ranked(tail), ranked(last - tail))).filter(|(low, high)| low < high)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp(low: f64, high: f64) -> Vec<f64> {
        (0..=1000).map(|i| low + (high - low) * f64::from(i) / 1000.0).collect()
    }

    #[test]
    fn only_anomalies_are_centred_on_zero() {
        let anomaly = Scale::fit(&ramp(-1.0, 2.0), Meaning::Value).unwrap();
        assert_eq!((anomaly.fraction(0.0), anomaly.clipped), (0.5, [false, true]));
        let ([red, _, blue], white) = (anomaly.colours[255], anomaly.colours[128]);
        assert!(red > blue && white.iter().all(|&channel| channel > 230));
        assert!(Scale::fit(&ramp(-2.0, 30.0), Meaning::Value).unwrap().fraction(0.0) < 0.1);
    }

    #[test]
    fn outliers_do_not_stretch_the_scale() {
        let values = [ramp(10.0, 20.0), vec![1e30, f64::NAN, f64::INFINITY]].concat();
        let scale = Scale::fit(&values, Meaning::Value).unwrap();
        assert!(scale.limits[0] > 10.0 && (19.8..20.0).contains(&scale.limits[1]));
        assert_eq!((scale.shade(-1e30), scale.shade(1e30)), (0, 255));
    }

    #[test]
    fn a_constant_gets_a_scale_and_nothing_gets_none() {
        assert_eq!(Scale::fit(&[5.0; 9], Meaning::Value).unwrap().limits, [4.5, 5.5]);
        assert_eq!(Scale::fit(&[0.0], Meaning::Error).unwrap().limits, [0.0, 1.0]);
        assert!(Scale::fit(&[f64::NAN], Meaning::Value).is_none());
    }
}
