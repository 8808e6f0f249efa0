//! Flattens arrays of different shapes into rows.

use geomatern_data::{Result, refuse};

use super::{Column, Dataset, Labels, Loaded};

/// The most rows that one file, or one variable in it, may have.
pub(crate) const MOST_ROWS: usize = 500_000_000;

/// The dimensions whose cells, in row-major order, are the rows.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub dimensions: Vec<usize>,
    /// The length of every dimension of the dataset.
    pub sizes: Vec<usize>,
}

impl Shape {
    /// Refuses a shape that is too large. A table counts as empty until [`Self::learn`].
    pub fn new(dataset: &dyn Dataset, dimensions: &[usize]) -> Result<Self> {
        let sizes: Vec<_> =
            dataset.dimensions().iter().map(|dimension| dimension.size.unwrap_or(0)).collect();
        let cells: f64 = dimensions.iter().map(|&dimension| sizes[dimension].max(1) as f64).product();
        if cells > MOST_ROWS as f64 {
            refuse!(
                "an array of {cells:.3e} cells would need {:.0} GB of memory with its coordinates, and the \
                 limit is {MOST_ROWS} cells; cut out the region, level or times that you need first",
                cells * 36e-9
            );
        }
        Ok(Self { dimensions: dimensions.to_vec(), sizes })
    }

    /// Takes a table's length from what was read.
    pub fn learn(&mut self, loaded: &Loaded) {
        if let Some(lines) = &loaded.lines {
            self.sizes.fill(lines.len());
        }
    }

    pub fn rows(&self) -> usize {
        self.cells(&self.dimensions)
    }

    pub fn cells(&self, dimensions: &[usize]) -> usize {
        dimensions.iter().map(|&dimension| self.sizes[dimension]).product()
    }

    /// Whether the column has one cell for each row.
    pub fn covers(&self, column: &Column) -> bool {
        column.dimensions.iter().all(|d| self.dimensions.contains(d) || self.sizes[*d] == 1)
    }

    /// How many rows apart the neighbours along a dimension are.
    pub fn stride(&self, dimension: usize) -> usize {
        self.stride_in(&self.dimensions, dimension)
    }

    fn stride_in(&self, dimensions: &[usize], dimension: usize) -> usize {
        dimensions.iter().position(|&d| d == dimension).map_or(0, |axis| self.cells(&dimensions[axis + 1..]))
    }

    /// The cell of `column` for each row.
    pub fn spread<T: Copy>(&self, column: &Column, cells: Vec<T>) -> Result<Vec<T>> {
        if !self.covers(column) {
            refuse!(
                "'{}' lies along other dimensions than the data, so its cells match no rows",
                column.name
            );
        }
        if cells.len() != self.cells(&column.dimensions) {
            refuse!("'{}' does not have as many cells as its dimensions say", column.name);
        }
        if column.dimensions == self.dimensions {
            return Ok(cells);
        }
        let axes: Vec<_> =
            self.dimensions.iter().map(|&d| (self.sizes[d], self.stride_in(&column.dimensions, d))).collect();
        let mut rows = Vec::with_capacity(self.rows());
        walk(&axes, 0, &mut |cell| rows.push(cells[cell]));
        Ok(rows)
    }

    /// The text of `column` for each row.
    pub fn spread_labels(&self, column: &Column, labels: Labels) -> Result<Labels> {
        Ok(Labels { ids: self.spread(column, labels.ids)?, ..labels })
    }
}

/// Visits the offsets of an array whose axes are `(length, stride)`.
fn walk(axes: &[(usize, usize)], start: usize, visit: &mut impl FnMut(usize)) {
    match axes {
        [] => visit(start),
        [(length, stride)] => (0..*length).for_each(|i| visit(start + i * stride)),
        [(length, stride), rest @ ..] => (0..*length).for_each(|i| walk(rest, start + i * stride, visit)),
    }
}
