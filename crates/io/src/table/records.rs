//! Cuts text into records and cells.
//!
//! Unlike a strict CSV parser, this takes spaces round quotes, columns aligned with spaces and every kind of
//! line end, and it says whether a record was cut short, so that a file can be parsed in blocks.

use std::borrow::Cow;

/// What separates cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Delimiter {
    Byte(u8),
    /// Runs of blanks, but not before bracketed units, nor, if `joined`, before a time of day.
    Spaces {
        joined: bool,
    },
}

/// A cell as it stands in the file, less its enclosing quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell<'a> {
    pub raw: &'a [u8],
    pub quoted: bool,
}

impl<'a> Cell<'a> {
    pub fn trimmed(self) -> &'a [u8] {
        self.raw.trim_ascii()
    }

    pub fn bytes(self) -> Cow<'a, [u8]> {
        if !self.quoted || !self.raw.contains(&b'"') {
            return self.raw.into();
        }
        let mut second = false;
        let single = self.raw.iter().copied().filter(|&byte| {
            second = byte == b'"' && !second;
            byte != b'"' || second
        });
        single.collect()
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(&self.bytes()).trim().to_owned()
    }
}

/// How a record ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Line,
    Text,
    /// The text ran out inside quotes.
    Unclosed,
}

/// Reads records one after another.
pub(super) struct Records<'a> {
    text: &'a [u8],
    delimiter: Delimiter,
    /// The offset of the next record.
    pub at: usize,
    /// The line ends before it.
    pub lines: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], delimiter: Delimiter) -> Self {
        Self { text, delimiter, at: 0, lines: 0 }
    }

    /// Puts the next record in `cells`, if there is one.
    pub fn next(&mut self, cells: &mut Vec<Cell<'a>>) -> Option<End> {
        cells.clear();
        let first = *self.text.get(self.at)?;
        loop {
            let start = self.at;
            let opening = start + self.blanks(start);
            // A stray quote in a comment must not swallow the lines below it.
            if self.text.get(opening) == Some(&b'"') && (first != b'#' || self.closes_on_line(opening)) {
                let Some(closing) = self.closing_quote(opening) else {
                    self.at = self.text.len();
                    return Some(End::Unclosed);
                };
                self.lines += line_ends(&self.text[opening..closing]);
                self.at = self.cell_end(closing + 1);
                cells.push(match self.text[closing + 1..self.at].trim_ascii() {
                    [] => Cell { raw: &self.text[opening + 1..closing], quoted: true },
                    _ => Cell { raw: &self.text[start..self.at], quoted: false },
                });
            } else {
                let aligned = matches!(self.delimiter, Delimiter::Spaces { .. });
                self.at = self.cell_end(opening);
                if !aligned || self.at > opening {
                    cells.push(Cell {
                        raw: &self.text[if aligned { opening } else { start }..self.at],
                        quoted: false,
                    });
                }
            }
            let Some(&byte) = self.text.get(self.at) else { return Some(End::Text) };
            self.at += 1;
            if is_line_end(byte) {
                self.at += usize::from(byte == b'\r' && self.text.get(self.at) == Some(&b'\n'));
                self.lines += 1;
                return Some(End::Line);
            }
        }
    }

    fn blanks(&self, from: usize) -> usize {
        let is_blank = |byte: u8| matches!(byte, b' ' | b'\t') && self.delimiter != Delimiter::Byte(byte);
        self.text[from..].iter().take_while(|&&byte| is_blank(byte)).count()
    }

    fn closing_quote(&self, opening: usize) -> Option<usize> {
        let mut at = opening + 1;
        loop {
            at += memchr::memchr(b'"', &self.text[at..])?;
            if self.text.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    fn closes_on_line(&self, opening: usize) -> bool {
        self.closing_quote(opening).is_some_and(|closing| line_ends(&self.text[opening..closing]) == 0)
    }

    fn cell_end(&self, mut at: usize) -> usize {
        let until = |at: usize, length: Option<usize>| length.map_or(self.text.len(), |length| at + length);
        let joined = match self.delimiter {
            Delimiter::Byte(byte) => return until(at, memchr::memchr3(byte, b'\n', b'\r', &self.text[at..])),
            Delimiter::Spaces { joined } => joined,
        };
        loop {
            at = until(at, self.text[at..].iter().position(|&b| b == b' ' || b == b'\t' || is_line_end(b)));
            match self.text[at..] {
                [b' ', b'(' | b'[', ..] => {
                    at = until(
                        at,
                        self.text[at..].iter().position(|&b| b == b')' || b == b']' || is_line_end(b)),
                    );
                }
                [b' ', b'0'..=b'2', b'0'..=b'9', b':', ..] if joined => at += 1,
                _ => return at,
            }
        }
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn line_ends(text: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count()
}

/// Cuts `text` into runs of whole records of about `size` bytes. Unless the text is the `last` of its file,
/// a record that may go on is left out.
pub(super) fn pieces(text: &[u8], delimiter: Delimiter, size: usize, last: bool) -> Vec<&[u8]> {
    // A final carriage return may be half a line end.
    let whole = text.strip_suffix(b"\r").unwrap_or(text);
    let whole =
        if last { text } else { &whole[..memchr::memrchr2(b'\n', b'\r', whole).map_or(0, |at| at + 1)] };
    let (mut pieces, mut rest, mut cells) = (Vec::new(), whole, Vec::new());
    while !rest.is_empty() {
        let target = size.min(rest.len() - 1);
        let mut end = memchr::memchr(b'\n', &rest[target..]).map_or(rest.len(), |at| target + at + 1);
        if memchr::memchr(b'"', &rest[..end]).is_some() {
            let mut records = Records::new(rest, delimiter);
            end = 0;
            while end <= target && records.next(&mut cells).is_some_and(|how| last || how != End::Unclosed) {
                end = records.at;
            }
        }
        if end == 0 {
            break;
        }
        pieces.extend(rest.split_off(..end));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &[u8], delimiter: Delimiter) -> Vec<Vec<Vec<u8>>> {
        let (mut records, mut cells, mut all) = (Records::new(text, delimiter), Vec::new(), Vec::new());
        while records.next(&mut cells).is_some() {
            all.push(cells.iter().map(|cell| cell.bytes().into_owned()).collect());
        }
        all
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn cutting_anywhere_changes_no_record(
            text in "[a,\" \n\r(]{0,60}",
            cut in 0..60_usize,
            size in 1..20_usize,
            spaces: bool,
        ) {
            let delimiter = if spaces { Delimiter::Spaces { joined: true } } else { Delimiter::Byte(b',') };
            let text = text.as_bytes();
            let mut parts = pieces(&text[..cut.min(text.len())], delimiter, size, false);
            parts.extend(pieces(&text[parts.concat().len()..], delimiter, size, true));
            let records: Vec<_> = parts.iter().flat_map(|part| parse(part, delimiter)).collect();
            prop_assert_eq!(records, parse(text, delimiter));
        }
    }
}
