//! Columns of text, with each distinct text stored once.

use std::collections::HashMap;

/// A column of text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// The texts. The empty one stands for a missing value.
    pub texts: Vec<String>,
    /// For each row, an index into `texts`.
    pub ids: Vec<u32>,
}

impl Labels {
    /// Numbers as text. What is not finite is missing.
    pub fn of_numbers(numbers: &[f64]) -> Self {
        let mut builder = LabelsBuilder::default();
        for run in numbers.chunk_by(|a, b| a.to_bits() == b.to_bits()) {
            let id = builder.id(&if run[0].is_finite() { run[0].to_string() } else { String::new() });
            builder.labels.ids.extend(std::iter::repeat_n(id, run.len()));
        }
        builder.labels
    }

    /// The text of a row.
    pub fn text(&self, row: usize) -> &str {
        &self.texts[self.ids[row] as usize]
    }
}

impl<S: AsRef<str>> FromIterator<S> for Labels {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut builder = LabelsBuilder::default();
        texts.into_iter().for_each(|text| builder.push(text.as_ref()));
        builder.labels
    }
}

/// Gathers [`Labels`] row by row, or part by part.
#[derive(Clone, Default)]
pub(crate) struct LabelsBuilder {
    pub labels: Labels,
    known: HashMap<String, u32>,
}

impl LabelsBuilder {
    pub fn push(&mut self, text: &str) {
        // Rows come in runs of one pass or station, so the last text usually spares the hashing.
        let last = self.labels.ids.last().copied().filter(|&id| self.labels.texts[id as usize] == text);
        let id = last.unwrap_or_else(|| self.id(text));
        self.labels.ids.push(id);
    }

    pub fn append(&mut self, part: &Labels) {
        let ids: Vec<_> = part.texts.iter().map(|text| self.id(text)).collect();
        self.labels.ids.extend(part.ids.iter().map(|&id| ids[id as usize]));
    }

    fn id(&mut self, text: &str) -> u32 {
        self.known.get(text).copied().unwrap_or_else(|| {
            let id = self.labels.texts.len() as u32;
            self.labels.texts.push(text.to_owned());
            self.known.insert(text.to_owned(), id);
            id
        })
    }
}
