//! What the command shows: progress and notes on standard error, and results on standard output.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use geomatern_data::{Progress, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::options::RunOptions;

pub struct Console {
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    quiet: bool,
    json: bool,
}

impl Console {
    pub fn new(options: &RunOptions) -> Self {
        let style = ProgressStyle::with_template("{msg:<10} {wide_bar} {percent:>3}%  {elapsed}")
            .expect("the template is valid");
        let bar =
            if options.quiet { ProgressBar::hidden() } else { ProgressBar::no_length().with_style(style) };
        Self { bar, quiet: options.quiet, json: options.json }
    }

    /// Tells of the work on the side.
    pub fn note(&self, note: impl Display) {
        if !self.quiet {
            // A closed terminal is no reason to lose the work.
            let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{note}"));
        }
    }

    /// Prints the report of a job whose result is a file, if JSON was asked for.
    pub fn report(&self, report: &impl Serialize) -> Result<()> {
        if self.json { self.print(serde_json::json!(report)) } else { Ok(()) }
    }

    /// Prints the result of a job that writes no file.
    pub fn answer(&self, answer: &(impl Serialize + Display)) -> Result<()> {
        if self.json { self.report(answer) } else { self.print(answer) }
    }

    fn print(&self, text: impl Display) -> Result<()> {
        self.bar.finish_and_clear();
        match writeln!(std::io::stdout(), "{text}") {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Progress for Console {
    fn begin(&self, stage: &str, total: u64) {
        self.bar.set_message(stage.to_owned());
        self.bar.set_length(total);
        self.bar.reset();
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
    }

    fn advance(&self, steps: u64) -> Result<()> {
        if steps > 0 {
            self.bar.inc(steps);
        }
        Ok(())
    }
}
