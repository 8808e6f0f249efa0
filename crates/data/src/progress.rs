//! How long work reports its progress, and is stopped.

use crate::Result;

/// Watches long work. Called from any thread.
pub trait Progress: Sync {
    /// A stage of `total` steps begins, and the one before it has ended.
    fn begin(&self, stage: &str, total: u64);

    /// `steps` more steps are done. An error stops the work, and is returned by it.
    fn advance(&self, steps: u64) -> Result<()>;
}

/// Shows nothing and never stops the work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _stage: &str, _total: u64) {}

    fn advance(&self, _steps: u64) -> Result<()> {
        Ok(())
    }
}
