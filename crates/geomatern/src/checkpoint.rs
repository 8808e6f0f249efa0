//! A training's state, in a file.

use std::io::ErrorKind::NotFound;
use std::path::PathBuf;

use geomatern_data::{Checkpoint, Error, Result};
use geomatern_io::write_atomically;

/// A [`Checkpoint`] at a path. Return it from [`Progress::checkpoint`](crate::Progress::checkpoint).
#[derive(Clone, Debug)]
pub struct CheckpointFile(pub PathBuf);

impl CheckpointFile {
    /// Removes the file, if there is one. Call it once the model is safe.
    pub fn remove(&self) -> Result<()> {
        self.if_present(std::fs::remove_file(&self.0)).map(drop)
    }

    fn if_present<T>(&self, outcome: std::io::Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == NotFound => Ok(None),
            other => other.map(Some).map_err(|error| Error::from(error).within(self.0.display())),
        }
    }
}

impl Checkpoint for CheckpointFile {
    fn load(&self) -> Result<Option<Vec<u8>>> {
        self.if_present(std::fs::read(&self.0))
    }

    fn save(&self, state: &[u8]) -> Result<()> {
        write_atomically(&self.0, |file| Ok(file.write_all(state)?))
    }
}
