//! A training that Ctrl-C pauses, and the same command resumes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use geomatern_data::{Checkpoint, Error, ErrorKind, Progress, Result};
use geomatern_io::check_writable;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::console::Console;
use crate::CheckpointFile;

pub struct Resumable<'a> {
    console: &'a Console,
    /// None beside a device, such as standard output.
    file: Option<CheckpointFile>,
    is_in_use: AtomicBool,
    /// Set by the first signal, and when training is over. A signal then ends the process as it usually does.
    is_stopped: Arc<AtomicBool>,
}

impl<'a> Resumable<'a> {
    pub fn new(console: &'a Console, output: &Path) -> Self {
        let is_file = !output.exists()
            || (output.is_file() && !output.starts_with("/dev") && !output.starts_with("/proc"));
        let file = is_file.then(|| CheckpointFile(output.with_added_extension("checkpoint")));
        Self { console, file, is_in_use: AtomicBool::new(false), is_stopped: Arc::default() }
    }

    pub fn train<T>(&self, work: impl FnOnce(&dyn Progress) -> Result<T>) -> Result<T> {
        let outcome = work(self);
        self.is_stopped.store(true, SeqCst);
        outcome
    }

    /// Removes the checkpoint, now that the output is safe.
    pub fn finish(&self) -> Result<()> {
        self.file.as_ref().filter(|_| self.is_in_use.load(SeqCst)).map_or(Ok(()), CheckpointFile::remove)
    }
}

impl Progress for Resumable<'_> {
    fn begin(&self, stage: &str, total: u64) {
        match stage {
            "resuming" => self.console.note("resuming from the checkpoint"),
            "restarting" => self
                .console
                .note("the checkpoint is of other data or options: stop within a minute to keep it"),
            _ => {}
        }
        self.console.begin(stage, total);
    }

    fn advance(&self, steps: u64) -> Result<()> {
        match &self.file {
            Some(CheckpointFile(path)) if self.is_stopped.load(SeqCst) => Err(Error::new(
                ErrorKind::Interrupted,
                format!("training was stopped: run it again to resume from {}", path.display()),
            )),
            _ => self.console.advance(steps),
        }
    }

    fn checkpoint(&self) -> Option<&dyn Checkpoint> {
        let file = self.file.as_ref()?;
        if let Err(error) = check_writable(&file.0) {
            self.console.note(format_args!("training cannot be resumed if it is stopped: {error}"));
            return None;
        }
        self.is_in_use.store(true, SeqCst);
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, self.is_stopped.clone())
                .and_then(|_| flag::register(signal, self.is_stopped.clone()))
                .expect("these signals can be caught");
        }
        Some(file)
    }
}
