//! Runs through the rows of a table in parallel, holding only a block of its text at a time.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::PoisonError;

use encoding_rs_io::DecodeReaderBytesBuilder;
use geomatern_data::{Error, Result, refuse};
use rayon::prelude::*;

use super::Table;
use super::layout::Role;
use super::records::{Cell, End, Records, pieces};
use crate::dataset::MOST_ROWS;

const HEAD: usize = 1 << 20;
const BLOCK: usize = 4 << 20;
const PIECE: usize = 1 << 16;
const LONGEST_RECORD: usize = 64 << 20;

const UNCLOSED: &str = "a quote opens here and never closes, or the line never ends";

/// The text of a file from its start.
fn text(file: &mut File) -> Result<impl Read> {
    file.rewind()?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// Adds up to `size` bytes to `buffer`, and says whether they were the last.
fn fill(text: &mut impl Read, buffer: &mut Vec<u8>, size: usize) -> Result<bool> {
    Ok(text.take(size as u64).read_to_end(buffer)? < size)
}

/// The start of the text, and whether that is all of it.
pub(super) fn head(file: &mut File) -> Result<(Vec<u8>, bool)> {
    let mut head = Vec::new();
    let whole = fill(&mut text(file)?, &mut head, HEAD)?;
    Ok((head, whole))
}

/// What became of a run of rows. Lines count from its start.
struct Scanned<T> {
    part: T,
    rows: Vec<u32>,
    lines: usize,
    error: Option<Error>,
}

impl Table {
    /// Gives each row to `visit`, with a part that a run of rows shares. The parts go to `gather` in order,
    /// with the lines of their rows.
    pub(super) fn scan<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &[Cell]) -> Result<()> + Sync,
        mut gather: impl FnMut(T, Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = text(&mut file)?;
        let (skipped, mut lines) = self.layout.start;
        io::copy(&mut (&mut text).take(skipped as u64), &mut io::sink())?;
        let mut block = Vec::new();
        loop {
            let last = fill(&mut text, &mut block, BLOCK)?;
            let pieces = pieces(&block, self.layout.delimiter, PIECE, last);
            let scanned: Vec<_> =
                pieces.par_iter().map(|piece| self.scan_piece(piece, start(), &visit)).collect();
            for mut piece in scanned {
                if let Some(error) = piece.error {
                    return Err(error.within(format_args!("line {}", lines + piece.lines + 1)));
                }
                if lines + piece.lines > MOST_ROWS {
                    refuse!(
                        "the table has more than {MOST_ROWS} lines; cut out the rows that you need first"
                    );
                }
                piece.rows.iter_mut().for_each(|line| *line += lines as u32 + 1);
                gather(piece.part, piece.rows)?;
                lines += piece.lines;
            }
            let used: usize = pieces.iter().map(|piece| piece.len()).sum();
            block.drain(..used);
            if last {
                return Ok(());
            } else if block.len() > LONGEST_RECORD {
                refuse!("line {}: {UNCLOSED}", lines + 1);
            }
        }
    }

    fn scan_piece<T>(
        &self,
        piece: &[u8],
        mut part: T,
        visit: impl Fn(&mut T, &[Cell]) -> Result<()>,
    ) -> Scanned<T> {
        let mut records = Records::new(piece, self.layout.delimiter);
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        loop {
            let lines = records.lines;
            let outcome = match records.next(&mut cells).map(|end| (end, self.layout.role(&cells))) {
                None => return Scanned { part, rows, lines, error: None },
                Some((End::Unclosed, _)) => Err(Error::invalid(UNCLOSED)),
                Some((_, Role::Other)) => continue,
                Some((_, Role::Bare)) if !self.keeps_bare_rows => continue,
                Some(_) => self.layout.check_width(&cells).and_then(|()| visit(&mut part, &cells)),
            };
            if let Err(error) = outcome {
                return Scanned { part, rows, lines, error: Some(error) };
            }
            rows.push(lines as u32);
        }
    }
}
