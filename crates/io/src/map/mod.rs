//! Files of gridded fields.

mod read;
mod write;

pub use read::{read_grid, read_map};
pub use write::{MapWriter, write_map};
