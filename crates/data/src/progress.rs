//! How long work reports its progress, and is stopped, resumed and shared out.

use crate::Result;

/// Watches long work. Called from any thread.
pub trait Progress: Sync {
    /// A stage of `total` steps begins, and the one before it has ended.
    fn begin(&self, stage: &str, total: u64);

    /// `steps` more steps are done. An error stops the work, and is returned by it.
    fn advance(&self, steps: u64) -> Result<()>;

    /// Where the training of networks may keep its state. It is asked for once, as training starts.
    fn checkpoint(&self) -> Option<&dyn Checkpoint> {
        None
    }

    /// Who trains an ensemble's members and the search's trials, if not this process.
    fn workers(&self) -> Option<&dyn Workers> {
        None
    }
}

/// A place for the state of a training, which is saved once a minute and when it is stopped. The same job then
/// goes on from there, to the same result. Any other job starts afresh.
pub trait Checkpoint: Sync {
    /// What was last saved, if anything.
    fn load(&self) -> Result<Option<Vec<u8>>>;

    /// Replaces what was saved, whole or not at all.
    fn save(&self, state: &[u8]) -> Result<()>;
}

/// Other processes or machines.
pub trait Workers: Sync {
    /// Has `geomatern::run_job(shared, job)` called somewhere for each job, and returns the results in order.
    /// `shared` is large, and the same in every call of one fit.
    fn run(&self, shared: &[u8], jobs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>>;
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
