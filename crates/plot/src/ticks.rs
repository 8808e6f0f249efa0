//! Round numbers along an axis, and how they are written.

use geomatern_data::wrap_longitude;

/// The multiples of a round step that lie in an interval.
pub struct Ticks {
    /// The multiples, ascending.
    pub values: Vec<f64>,
    step: f64,
    /// The power of ten that is taken out of the labels.
    exponent: i32,
}

impl Ticks {
    /// Ticks that cut `low..=high` into at most `most` steps of 1, 2 or 5 times a power of ten.
    pub fn decimal(low: f64, high: f64, most: f64) -> Self {
        let least = (high - low) / most;
        let power = 10_f64.powf(least.log10().floor());
        let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least * (1.0 - 1e-9));
        let magnitude = low.abs().max(high.abs()).log10().floor() as i32;
        let exponent = if (-3..5).contains(&magnitude) { 0 } else { magnitude.div_euclid(3) * 3 };
        Self { exponent, ..Self::multiples(low, high, factor.unwrap_or(10.0) * power) }
    }

    /// Like [`Self::decimal`], with steps that divide a circle.
    pub fn degrees(low: f64, high: f64, most: f64) -> Self {
        let decimal = Self::decimal(low, high, most).step;
        let wide = [15.0, 20.0, 30.0, 60.0].into_iter().find(|step| step * most >= high - low);
        Self::multiples(low, high, if decimal <= 10.0 { decimal } else { wide.unwrap_or(90.0) })
    }

    fn multiples(low: f64, high: f64, step: f64) -> Self {
        let (first, last) = ((low / step - 1e-6).ceil() as i64, (high / step + 1e-6).floor() as i64);
        Self { values: (first..=last).map(|i| i as f64 * step).collect(), step, exponent: 0 }
    }

    /// A tick's label, without the power of ten that [`Self::title`] states.
    pub fn label(&self, value: f64) -> String {
        let decimals = (self.exponent - (self.step.log10() + 1e-9).floor() as i32).max(0) as usize;
        format!("{:.decimals$}", value / 10_f64.powi(self.exponent)).replace('-', "−")
    }

    /// A longitude's label, such as `150°W`.
    pub fn longitude(&self, lon: f64) -> String {
        self.angle(wrap_longitude(lon), "W", "E")
    }

    /// A latitude's label, such as `30°S`.
    pub fn latitude(&self, lat: f64) -> String {
        self.angle(lat, "S", "N")
    }

    fn angle(&self, degrees: f64, negative: &str, positive: &str) -> String {
        let side = if degrees < 0.0 { negative } else { positive };
        format!("{}°{}", self.label(degrees.abs()), if degrees % 180.0 == 0.0 { "" } else { side })
    }

    /// The title of the axis, such as `flux (10⁻¹² W)`.
    pub fn title(&self, name: &str, units: Option<&str>) -> String {
        let raise =
            |c: char| c.to_digit(10).and_then(|d| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(d as usize)).unwrap_or('⁻');
        let power: String = self.exponent.to_string().chars().map(raise).collect();
        // CF gives a pure number the unit "1".
        match (self.exponent, units.filter(|units| !["", "1"].contains(units))) {
            (0, None) => name.to_owned(),
            (0, Some(units)) => format!("{name} ({units})"),
            (_, None) => format!("{name} (×10{power})"),
            (_, Some(units)) => format!("{name} (10{power} {units})"),
        }
    }
}

/// An interval that is wide enough for its ticks to differ, and whose arithmetic cannot overflow.
pub fn drawable(low: f64, high: f64) -> (f64, f64) {
    let [low, high] = [low, high].map(|end| end.clamp(-1e300, 1e300));
    match low.abs().max(high.abs()) {
        ..1e-280 => (-1.0, 1.0),
        size if high - low < size * 1e-10 => (low - size / 10.0, high + size / 10.0),
        _ => (low, high),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(ticks: &Ticks, label: fn(&Ticks, f64) -> String) -> String {
        ticks.values.iter().map(|&value| label(ticks, value)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_distinct_at_any_magnitude() {
        let cases = [
            (-0.3, 0.3, "−0.2 0.0 0.2", "v (m)"),
            (0.1, 0.5, "0.1 0.2 0.3 0.4 0.5", "v (m)"),
            (273.149, 273.151, "273.1490 273.1495 273.1500 273.1505 273.1510", "v (m)"),
            (0.0, 3e-12, "0 1 2 3", "v (10⁻¹² m)"),
            (-1e20, 1e20, "−100 −50 0 50 100", "v (10¹⁸ m)"),
        ];
        for (low, high, labels, title) in cases {
            let ticks = Ticks::decimal(low, high, 4.0);
            assert_eq!(written(&ticks, Ticks::label), labels);
            assert_eq!(ticks.title("v", Some("m")), title);
        }
    }

    #[test]
    fn degrees_name_their_hemisphere() {
        assert_eq!(written(&Ticks::degrees(140.0, 220.0, 3.0), Ticks::longitude), "150°E 180° 150°W");
        assert_eq!(written(&Ticks::degrees(-0.6, 0.6, 3.0), Ticks::latitude), "0.5°S 0.0° 0.5°N");
    }
}
