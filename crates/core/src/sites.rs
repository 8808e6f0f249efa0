//! Where kernels are evaluated: sites, and the tiles that lay them out for SIMD.

use std::ops::Range;

use geomatern_data::{Result, refuse};
use geomatern_num::simd::{LANES, Lanes};
use rayon::prelude::*;

use crate::statistics::distance;

/// Rows of numbers that locate observations: coordinates, then perhaps a time and group numbers.
/// Each kernel reads the columns that it was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Sites {
    columns: usize,
    numbers: Vec<f64>,
}

impl Sites {
    /// Sites from their numbers, one row of `columns` after another.
    pub fn new(columns: usize, numbers: Vec<f64>) -> Result<Self> {
        if columns == 0 || !numbers.len().is_multiple_of(columns) {
            refuse!("{} numbers do not make rows of {columns}", numbers.len());
        }
        if let Some(at) = numbers.iter().position(|number| !number.is_finite()) {
            refuse!("site {} has the coordinate {}", at / columns, numbers[at]);
        }
        Ok(Self { columns, numbers })
    }

    /// Sites from their rows.
    pub fn from_rows<const N: usize>(rows: &[[f64; N]]) -> Result<Self> {
        Self::new(N, rows.as_flattened().to_vec())
    }

    pub(crate) fn from_fn(len: usize, columns: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let mut numbers = vec![0.0; len * columns];
        let rows = numbers.par_chunks_mut(columns).with_min_len(4096);
        rows.enumerate().for_each(|(index, row)| fill(index, row));
        Self { columns, numbers }
    }

    /// The number of sites.
    pub fn len(&self) -> usize {
        self.numbers.len() / self.columns
    }

    /// Whether there are no sites.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// How many numbers make a site.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One site.
    #[inline]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.numbers[index * self.columns..][..self.columns]
    }

    /// All the numbers, one row after another.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.columns, |at, site| site.copy_from_slice(self.row(rows[at])))
    }

    /// Puts the first sites in another order.
    pub(crate) fn reorder(&mut self, order: &[u32]) {
        let moved: Vec<f64> = order.iter().flat_map(|&row| self.row(row as usize)).copied().collect();
        self.numbers[..moved.len()].copy_from_slice(&moved);
    }

    /// The root mean square distance from the centre, in some columns.
    pub(crate) fn spread(&self, columns: Range<usize>) -> f64 {
        let centre = &self.centre(columns.end)[columns.clone()];
        let squares = (0..self.len()).map(|row| distance(&self.row(row)[columns.clone()], centre).powi(2));
        (squares.sum::<f64>() / self.len().max(1) as f64).sqrt()
    }

    /// The mean of the first `columns` columns.
    pub(crate) fn centre(&self, columns: usize) -> Vec<f64> {
        let mut sums = vec![0.0; columns];
        for row in self.numbers.chunks_exact(self.columns) {
            (0..columns).for_each(|c| sums[c] += row[c] - self.numbers[c]);
        }
        let origin = self.numbers.iter().chain(std::iter::repeat(&0.0));
        sums.iter().zip(origin).map(|(sum, origin)| origin + sum / self.len().max(1) as f64).collect()
    }
}

/// A list of slots, each with one site per lane, stored column by column.
#[derive(Debug, Default)]
pub(crate) struct Tile {
    slots: usize,
    numbers: Vec<Lanes>,
}

impl Tile {
    pub fn resize(&mut self, slots: usize, columns: usize) {
        self.slots = slots;
        self.numbers.resize(slots * columns, Lanes::ZERO);
    }

    #[inline]
    pub fn set(&mut self, slot: usize, lane: usize, site: &[f64]) {
        for (column, &number) in site.iter().enumerate() {
            self.numbers[column * self.slots + slot][lane] = number;
        }
    }

    /// Puts one site in every lane of a slot.
    #[inline]
    pub fn set_all(&mut self, slot: usize, site: &[f64]) {
        for (column, &number) in site.iter().enumerate() {
            self.numbers[column * self.slots + slot] = Lanes::splat(number);
        }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[Lanes] {
        &self.numbers[column * self.slots..][..self.slots]
    }

    /// A tile for pairing some of `sites`, each in every lane of a slot, with eight others at a time.
    pub fn against(sites: &Sites, rows: Range<usize>) -> Self {
        let mut tile = Self::default();
        tile.resize(rows.len() + 1, sites.columns());
        for (slot, row) in rows.enumerate() {
            tile.set_all(slot, sites.row(row));
        }
        tile
    }

    /// Pairs the sites from `first` on, one per lane, with those that the tile was made
    /// [`against`](Self::against). Lanes past the end repeat the last site.
    pub fn pair_with(&mut self, sites: &Sites, first: usize) -> Pairs<'_> {
        let last = self.slots - 1;
        (0..LANES).for_each(|lane| self.set(last, lane, sites.row((first + lane).min(sites.len() - 1))));
        Pairs { tile: self, rows: last..last + 1, width: last }
    }
}

/// A rectangle of pairs, row by row: each slot in `rows` with each of the first `width` slots.
#[derive(Clone, Debug)]
pub(crate) struct Pairs<'a> {
    pub tile: &'a Tile,
    pub rows: Range<usize>,
    pub width: usize,
}

impl Pairs<'_> {
    pub fn len(&self) -> usize {
        self.rows.len() * self.width
    }
}

/// Working memory for kernels, lent and returned so that nothing is allocated per tile.
#[derive(Debug, Default)]
pub(crate) struct Scratch(Vec<Vec<Lanes>>);

impl Scratch {
    /// Runs `work` with `N` buffers of `len` stale entries.
    #[inline]
    pub fn with<const N: usize, T>(
        &mut self,
        len: usize,
        work: impl FnOnce([&mut [Lanes]; N], &mut Self) -> T,
    ) -> T {
        let mut buffer = self.0.pop().unwrap_or_default();
        if buffer.len() < N * len {
            buffer.resize(N * len, Lanes::ZERO);
        }
        let mut rest = buffer.as_mut_slice();
        let result =
            work([(); N].map(|()| rest.split_off_mut(..len).expect("the buffer holds N parts")), self);
        self.0.push(buffer);
        result
    }
}
