//! Long work: it runs on threads of its own, while the caller's thread shows progress and listens for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use geomatern::{Checkpoint, CheckpointFile, Error, ErrorKind, Progress, Result, Workers};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::convert::Raise;

const GLANCE: Duration = Duration::from_millis(50);
/// How long a step that cannot stop, such as a sort, may hold up Ctrl-C. It then ends in the background.
const PATIENCE: Duration = Duration::from_millis(400);

/// How to run: the attributes of Python's `Run`.
#[derive(FromPyObject)]
pub struct Run<'py> {
    threads: Option<i64>,
    /// Takes the stage, the steps done and their total.
    show: Bound<'py, PyAny>,
    checkpoint: Option<PathBuf>,
    /// Takes the shared bytes and the jobs of a training, and gives their results.
    workers: Option<Bound<'py, PyAny>>,
}

type Call = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

enum Message {
    Call(Call),
    Finished,
}

/// The work's side of the watch.
pub struct Watch {
    stage: Mutex<(String, u64)>,
    done: AtomicU64,
    is_stopped: AtomicBool,
    caller: Sender<Message>,
    checkpoint: Option<CheckpointFile>,
    has_trained: AtomicBool,
    workers: Option<Arc<Py<PyAny>>>,
}

impl Run<'_> {
    /// Does some work without the interpreter.
    pub fn watch<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Watch) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        if let Some(threads) = self.threads.filter(|threads| !(1..=4096).contains(threads)) {
            return Err(PyValueError::new_err(format!("threads is {threads}, but must be from 1 to 4096")));
        }
        // A pool for each call, since a lasting one would have no threads in a forked process.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0) as usize).build();
        let pool = pool.map_err(|error| PyOSError::new_err(error.to_string()))?;
        let ((caller, mut messages), (result, mut outcome)) = (channel(), channel());
        let watch = Arc::new(Watch {
            stage: Mutex::default(),
            done: 0.into(),
            is_stopped: false.into(),
            caller,
            checkpoint: self.checkpoint.clone().map(CheckpointFile),
            has_trained: false.into(),
            workers: self.workers.clone().map(|workers| Arc::new(workers.unbind())),
        });
        let shared = watch.clone();
        pool.spawn(move || {
            let _ = result.send(catch_unwind(AssertUnwindSafe(|| work(&shared))));
            let _ = shared.caller.send(Message::Finished);
        });
        if let Err(error) = self.attend(&watch, &mut messages) {
            watch.is_stopped.store(true, Relaxed);
            drop(messages);
            // A script that ended at once would lose the checkpoint that is being written.
            let is_saving = watch.checkpoint.is_some() && watch.has_trained.load(Relaxed);
            receive(self.show.py(), &mut outcome, if is_saving { 100 * PATIENCE } else { PATIENCE });
            return Err(error);
        }
        outcome
            .recv()
            .expect("finished work has a result")
            .unwrap_or_else(|panic| resume_unwind(panic))
            .raise()
    }

    fn attend(&self, watch: &Watch, messages: &mut Receiver<Message>) -> PyResult<()> {
        let (py, mut shown) = (self.show.py(), Instant::now());
        loop {
            match receive(py, messages, GLANCE) {
                Some(Message::Finished) => return Ok(()),
                Some(Message::Call(call)) => call(py)?,
                None => {}
            }
            py.check_signals()?;
            if shown.elapsed() >= GLANCE {
                let (stage, total) = watch.stage.lock().expect("no holder panics").clone();
                self.show.call1((stage, watch.done.load(Relaxed).min(total), total))?;
                shown = Instant::now();
            }
        }
    }
}

fn receive<T: Send>(py: Python<'_>, from: &mut Receiver<T>, timeout: Duration) -> Option<T> {
    py.detach(move || from.recv_timeout(timeout).ok())
}

impl Watch {
    /// Has the caller's thread run some Python. An exception stops the work, and is raised as it is.
    pub fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = channel();
        let call: Call = Box::new(move |py| call(py).map(|value| drop(reply.send(value))));
        self.caller.send(Message::Call(call)).map_err(|_| stopped())?;
        answer.recv().map_err(|_| stopped())
    }

    /// Removes the checkpoint of a training that has ended. A file that no training used is not ours.
    pub fn forget_checkpoint(&self) -> Result<()> {
        self.checkpoint.iter().filter(|_| self.has_trained.load(Relaxed)).try_for_each(CheckpointFile::remove)
    }
}

impl Workers for Watch {
    fn run(&self, shared: &[u8], jobs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (workers, shared) = (self.workers.clone().expect("only then is it the workers"), shared.to_vec());
        self.ask(move |py| workers.call1(py, (shared, jobs))?.extract(py))
    }
}

fn stopped() -> Error {
    Error::new(ErrorKind::Interrupted, "stopped")
}

impl Progress for Watch {
    fn begin(&self, stage: &str, total: u64) {
        *self.stage.lock().expect("no holder panics") = (stage.to_owned(), total);
        self.done.store(0, Relaxed);
    }

    fn advance(&self, steps: u64) -> Result<()> {
        if steps > 0 {
            self.done.fetch_add(steps, Relaxed);
        }
        if self.is_stopped.load(Relaxed) { Err(stopped()) } else { Ok(()) }
    }

    fn checkpoint(&self) -> Option<&dyn Checkpoint> {
        self.has_trained.store(true, Relaxed);
        Some(self.checkpoint.as_ref()?)
    }

    fn workers(&self) -> Option<&dyn Workers> {
        self.workers.is_some().then_some(self)
    }
}
