//! A training's state, in a file.

use std::io::ErrorKind::NotFound;
use std::path::PathBuf;

use geomatern_data::{Checkpoint, Error, Result, refuse};
use geomatern_io::write_atomically;

const MARKER: &[u8] = b"geomatern checkpoint\n";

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
        let Some(bytes) = self.if_present(std::fs::read(&self.0))?.filter(|bytes| !bytes.is_empty()) else {
            return Ok(None);
        };
        match bytes.strip_prefix(MARKER) {
            Some(state) => Ok(Some(state.to_vec())),
            None => refuse!(
                "{} is no checkpoint, but training would overwrite it: move it away",
                self.0.display()
            ),
        }
    }

    fn save(&self, state: &[u8]) -> Result<()> {
        write_atomically(&self.0, |file| Ok(file.write_all(MARKER).and_then(|()| file.write_all(state))?))
    }
}
