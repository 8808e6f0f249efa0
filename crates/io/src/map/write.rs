//! Writes maps tile by tile, holding none of them in memory.

use std::path::{Path, PathBuf};

use geomatern_data::{Attributes, Grid, Map, Result, Variable, refuse};

use crate::dataset::{Column, Dimension, Kind, MOST_ROWS};
use crate::netcdf::write::{Storage, Writer, legal_name};
use crate::output::{Format, Output};
use crate::table::write::{coordinate_heading, write_rows, write_texts};
use crate::{cf, in_file};

/// Writes a whole map, as [`MapWriter`] does.
pub fn write_map(path: &Path, map: &Map) -> Result<()> {
    let variables: Vec<_> = map.layers.iter().map(|layer| layer.variable.clone()).collect();
    let mut writer = MapWriter::new(path, &map.grid, &variables, &map.attributes)?;
    writer.write(0, &map.layers.iter().map(|layer| layer.values.as_slice()).collect::<Vec<_>>())?;
    writer.finish()
}

/// A map's variables and attributes, as CF describes them.
pub struct MapLayout {
    /// x, y and perhaps time, with their values.
    pub axes: Vec<(Column, Vec<f64>)>,
    /// The quantities.
    pub layers: Vec<Column>,
    /// The global attributes.
    pub attributes: Attributes,
}

impl MapLayout {
    /// The layout of a map with a layer for each of `layers`.
    pub fn new(grid: &Grid, layers: &[Variable], given: &Attributes) -> Self {
        let (clock, times) = grid.time.clone().unzip();
        let values = [grid.x.clone(), grid.y.clone()].into_iter().chain(times);
        let axes: Vec<_> = cf::coordinates(&grid.frame, clock, [0, 1, 2]).into_iter().zip(values).collect();
        let slowest_first: Vec<_> = (0..axes.len()).rev().collect();
        let layer = |variable: &Variable| {
            let spread = variable.name.strip_suffix("_mean").map(|value| format!("{value}_sd"));
            let spreads =
                layers.iter().filter(|other| spread.as_ref().is_some_and(|sd| other.name.starts_with(sd)));
            let names: Vec<_> = spreads.map(|other| legal_name(&other.name)).collect();
            cf::quantity(variable, &slowest_first, ("ancillary_variables", &names.join(" ")))
        };
        let title = format!(
            "Map of {}",
            layers.first().map_or("nothing", |first| first.name.trim_end_matches("_mean"))
        );
        let attributes = cf::global_attributes(given, &[("title", &title)]);
        Self { axes, layers: layers.iter().map(layer).collect(), attributes }
    }
}

/// Writes a map as CF NetCDF, or as CSV with a row for each cell for a name that ends in `.csv`.
/// The file appears on [`Self::finish`]; a writer that is dropped leaves nothing.
pub struct MapWriter {
    path: PathBuf,
    /// x, y and perhaps time, with their values.
    axes: Vec<(Column, Vec<f64>)>,
    layers: usize,
    cells: usize,
    written: usize,
    sink: Sink,
}

enum Sink {
    Csv(Output),
    NetCdf(Writer),
}

impl MapWriter {
    /// Starts a map with a layer for each of `variables`. A grid that the format cannot hold is refused.
    pub fn new(path: &Path, grid: &Grid, variables: &[Variable], attributes: &Attributes) -> Result<Self> {
        in_file(path, || {
            let layout = MapLayout::new(grid, variables, attributes);
            let axes = &layout.axes;
            let cells: f64 = axes.iter().map(|(_, values)| values.len() as f64).product();
            if cells > MOST_ROWS as f64 {
                refuse!(
                    "a grid of {cells:.3e} cells would take {:.0} GB, and a file is limited to {MOST_ROWS} \
                     cells; choose a coarser --resolution, a smaller --region or fewer --times",
                    cells * 8e-9 * variables.len() as f64
                );
            }
            let sink = if Format::of(path) == Some(Format::Csv) {
                let mut output = Output::create(path)?;
                let names = variables.iter().map(|variable| variable.name.clone());
                write_texts(
                    output.file(),
                    axes.iter().map(|(column, _)| coordinate_heading(column)).chain(names),
                )?;
                Sink::Csv(output)
            } else {
                Sink::NetCdf(start_netcdf(path, &layout)?)
            };
            Ok(Self {
                path: path.to_owned(),
                axes: layout.axes,
                layers: variables.len(),
                cells: grid.cells(),
                written: 0,
                sink,
            })
        })
    }

    /// Writes the next run of cells, which starts at `first_cell`, of every layer.
    pub fn write(&mut self, first_cell: usize, layers: &[&[f64]]) -> Result<()> {
        in_file(&self.path, || {
            let length = layers.first().map_or(0, |layer| layer.len());
            let is_even = layers.len() == self.layers && layers.iter().all(|layer| layer.len() == length);
            if !is_even || first_cell != self.written || length > self.cells - first_cell {
                refuse!("the cells of a map must come in order, for all its layers at once");
            }
            match &mut self.sink {
                Sink::NetCdf(writer) => (self.axes.len()..)
                    .zip(layers)
                    .try_for_each(|(index, layer)| writer.put(index, first_cell, layer.iter().copied()))?,
                Sink::Csv(output) => write_rows(output.file(), 0..length, |line, row| {
                    let mut rest = first_cell + row;
                    for (column, values) in &self.axes {
                        line.number(column.kind, values[rest % values.len()]);
                        rest /= values.len();
                    }
                    layers.iter().for_each(|layer| line.number(Kind::Real, layer[row]));
                })?,
            }
            self.written += length;
            Ok(())
        })
    }

    /// Puts the file in its place, once every cell is written.
    pub fn finish(self) -> Result<()> {
        in_file(&self.path, || match self.sink {
            _ if self.layers > 0 && self.written < self.cells => {
                refuse!("only {} of the map's {} cells were written", self.written, self.cells)
            }
            Sink::Csv(output) => output.commit(),
            Sink::NetCdf(writer) => writer.finish(),
        })
    }
}

fn start_netcdf(path: &Path, MapLayout { axes, layers, attributes }: &MapLayout) -> Result<Writer> {
    let dimension = |(column, values): &(Column, Vec<_>)| Dimension {
        name: column.name.clone(),
        size: Some(values.len()),
    };
    let dimensions: Vec<_> = axes.iter().map(dimension).collect();
    let columns = axes.iter().map(|(column, _)| column).chain(layers);
    let variables: Vec<_> = columns.map(|column| (column.clone(), Storage::Double)).collect();
    let mut writer = Writer::create(path, &dimensions, &variables, attributes)?;
    for (index, (_, values)) in axes.iter().enumerate() {
        writer.put(index, 0, values.iter().copied())?;
    }
    Ok(writer)
}
