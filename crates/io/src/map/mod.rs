//! Files of gridded fields.

mod read;
mod write;

pub use read::{grid_of, read_grid, read_map, times_of};
pub use write::{MapLayout, MapWriter, write_map};
