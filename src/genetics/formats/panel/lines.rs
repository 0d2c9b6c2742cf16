//! Reads a text file that has a marker on each line, in parallel pieces, without ever holding all of it.
//!
//! bgzip's blocks say how long they are, so those are inflated in parallel too.

use super::records::Records;
use crate::error::{Error, Result, bail};
use crate::runtime::Context;
use crate::table::read::bytes::unreadable;
use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// A piece holds about this much text, which fits in a core's cache.
const PIECE: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 64;
/// Over 500 bytes for each of half a million individuals.
const LONGEST_LINE: usize = 1 << 28;
/// The start of a bgzip block: a gzip header whose extra field is called BC. Its last two bytes are the block's size.
const BLOCK_HEADER: usize = 18;
const MOST_IN_A_BLOCK: u64 = 1 << 16;

/// Reads one line into the records.
pub type Parse<'a> = &'a (dyn Fn(&[u8], &mut Records) -> Result<()> + Sync);

fn damaged(cause: io::Error) -> Error {
    Error::new(format!("the file is damaged or cut short ({cause})"))
}

fn is_block(start: &[u8]) -> bool {
    start.len() >= BLOCK_HEADER && start.starts_with(b"\x1f\x8b\x08\x04") && start[10..16] == *b"\x06\0BC\x02\0"
}

/// A file, or a data set that is built in.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    File(&'a Path),
    Bytes(&'static [u8]),
}

/// With its first bytes ready to be looked at.
fn open(input: Input) -> Result<BufReader<Box<dyn Read>>> {
    let bytes: Box<dyn Read> = match input {
        Input::File(path) => Box::new(File::open(path).map_err(|cause| unreadable(path, &cause))?),
        Input::Bytes(bytes) => Box::new(bytes),
    };
    let mut file = BufReader::with_capacity(1 << 16, bytes);
    file.fill_buf().map_err(|cause| Error::new(format!("it cannot be read: {cause}")))?;
    Ok(file)
}

fn as_text(file: BufReader<Box<dyn Read>>) -> Box<dyn BufRead> {
    if file.buffer().starts_with(b"\x1f\x8b") {
        Box::new(BufReader::new(MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    }
}

/// A line without its ending, a byte order mark, or the empty cells that spreadsheets add.
fn trimmed(line: &[u8]) -> &[u8] {
    line.trim_prefix("\u{feff}".as_bytes()).trim_ascii_end()
}

/// The first line that is not blank and does not start with `##`.
pub fn header(input: Input) -> Result<String> {
    let mut text = as_text(open(input)?).take(LONGEST_LINE as u64);
    let mut line = Vec::new();
    while text.read_until(b'\n', &mut line).map_err(damaged)? > 0 {
        if line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff") {
            bail!("the file is UTF-16 text"; "save it again as UTF-8");
        } else if trimmed(&line).contains(&b'\r') && !line.contains(&0) {
            bail!("its lines end in a carriage return alone"; "save it again with Unix or Windows line endings");
        } else if !trimmed(&line).is_empty() && !trimmed(&line).starts_with(b"##") {
            break;
        }
        line.clear();
    }
    let flaw = |_| Error::new("its header is not UTF-8 text").hint("if it is a text file, save it again as UTF-8");
    Ok(std::str::from_utf8(trimmed(&line)).map_err(flaw)?.into())
}

/// A run of bgzip's blocks, and the byte of the file where it starts.
struct Blocks<R> {
    file: R,
    offset: usize,
    /// Whether the last block was empty, as a whole file's is.
    is_closed: bool,
}

impl<R: BufRead> Blocks<R> {
    fn piece(&mut self) -> Result<Vec<u8>> {
        let mut piece = Vec::new();
        for _ in 0..PIECE / MOST_IN_A_BLOCK as usize {
            let start = piece.len();
            if self.file.by_ref().take(BLOCK_HEADER as u64).read_to_end(&mut piece).map_err(damaged)? == 0 {
                if !self.is_closed {
                    bail!("the file is cut short at byte {}: it lacks the block that bgzip ends with", self.offset);
                }
                break;
            }
            let size = is_block(&piece[start..]).then(|| u16::from_le_bytes([piece[start + 16], piece[start + 17]]));
            let size = size.map_or(0, |size| usize::from(size) + 1);
            let rest = size.saturating_sub(BLOCK_HEADER);
            if rest < 8 || self.file.by_ref().take(rest as u64).read_to_end(&mut piece).map_err(damaged)? < rest {
                bail!("the file is damaged or cut short in the block at byte {}", self.offset);
            }
            self.is_closed = piece.ends_with(&[0; 4]);
            self.offset += size;
        }
        Ok(piece)
    }
}

/// What one piece held: the end of a line, whole lines, and the start of another.
struct Parsed {
    /// None if no line ends in it.
    head: Option<Vec<u8>>,
    tail: Vec<u8>,
    records: Records,
    /// How many whole lines were read before any error.
    lines: usize,
    error: Option<Error>,
}

struct Reader<'a> {
    header: &'a str,
    individuals: usize,
    parse: Parse<'a>,
}

impl Reader<'_> {
    fn line(&self, line: &[u8], records: &mut Records) -> Result<()> {
        match trimmed(line) {
            line if line.is_empty() || line.starts_with(b"##") || line == self.header.as_bytes() => Ok(()),
            line if line.starts_with(&self.header.as_bytes()[..3]) && line[..3].contains(&b'#') => {
                bail!("here is a second header, with other individuals"; "files that are joined must have the same")
            }
            line => (self.parse)(line, records),
        }
    }

    fn piece(&self, text: &[u8]) -> Parsed {
        let mut ends = memchr::memchr_iter(b'\n', text);
        let head = ends.next().map(|end| text[..end].to_vec());
        let mut start = head.as_ref().map_or(0, |head| head.len() + 1);
        let mut records = Records::new(self.individuals);
        let mut lines = 0;
        let read = ends.try_for_each(|end| {
            self.line(&text[std::mem::replace(&mut start, end + 1)..end], &mut records).map(|()| lines += 1)
        });
        Parsed { head, tail: text[start..].to_vec(), records, lines, error: read.err() }
    }
}

/// Every line but the header's.
pub fn read(input: Input, header: &str, individuals: usize, parse: Parse, context: &Context) -> Result<Records> {
    let reader = Reader { header, individuals, parse };
    let file = open(input)?;
    let is_blocked = is_block(file.buffer());
    let mut blocks =
        Blocks { file: if is_blocked { Box::new(file) } else { as_text(file) }, offset: 0, is_closed: false };
    let mut next_piece = || -> Result<(usize, Vec<u8>)> {
        if is_blocked {
            return Ok((blocks.offset, blocks.piece()?));
        }
        let mut piece = Vec::with_capacity(PIECE);
        blocks.file.by_ref().take(PIECE as u64).read_to_end(&mut piece).map_err(damaged)?;
        Ok((0, piece))
    };
    let parse_piece = |text: &mut Vec<u8>, (offset, piece): &(usize, Vec<u8>)| {
        if !is_blocked {
            return Ok(reader.piece(piece));
        }
        text.clear();
        match MultiGzDecoder::new(&piece[..]).take(PIECE as u64 + 1).read_to_end(text) {
            Ok(..=PIECE) => Ok(reader.piece(text)),
            _ => bail!("the file is damaged in a block soon after byte {offset}"),
        }
    };
    let mut all = Records::new(individuals);
    let mut unfinished = Vec::new();
    let mut line = 1;
    let at_line = |line: usize| move |error: Error| error.within(format!("line {line}"));
    loop {
        context.check()?;
        let mut pieces = (0..PIECES_AT_ONCE).map(|_| next_piece()).collect::<Result<Vec<_>>>()?;
        pieces.retain(|(_, piece)| !piece.is_empty());
        if pieces.is_empty() {
            return reader.line(&unfinished, &mut all).map(|()| all).map_err(at_line(line));
        }
        for parsed in pieces.par_iter().map_init(Vec::new, parse_piece).collect::<Vec<Result<Parsed>>>() {
            let parsed = parsed?;
            if let Some(head) = parsed.head {
                unfinished.extend(head);
                reader.line(&unfinished, &mut all).map_err(at_line(line))?;
                unfinished.clear();
                line += 1 + parsed.lines;
            }
            parsed.error.map_or(Ok(()), Err).map_err(at_line(line))?;
            all.append(parsed.records);
            unfinished.extend(parsed.tail);
            if unfinished.len() > LONGEST_LINE {
                bail!("line {line} is longer than 256 MiB");
            }
        }
    }
}

pub fn text(field: &[u8]) -> Result<&str> {
    std::str::from_utf8(field).map_err(|_| Error::new("it is not UTF-8 text"))
}

/// The first fields of a line, and all that follows them.
pub fn split<const N: usize>(line: &[u8]) -> Result<([&str; N], &[u8])> {
    let mut parts = line.splitn(N + 1, |&byte| byte == b'\t');
    let mut fields = [""; N];
    for (count, field) in fields.iter_mut().enumerate() {
        let Some(part) = parts.next() else { bail!("it has {count} fields, and needs {N} before its calls") };
        *field = text(part)?;
    }
    Ok((fields, parts.next().unwrap_or_default()))
}

/// A whole number of base pairs. R may have written it as `1e+05`.
pub fn position(field: &str) -> Result<f64> {
    match fast_float2::parse::<f64, _>(field) {
        Ok(at) if at.abs() < 1e15 && at == (at as i64) as f64 => Ok(at),
        _ => bail!("the position `{field}` is not a whole number of base pairs"),
    }
}

/// Hands each individual's field to `visit`.
pub fn for_each_call(
    calls: &[u8],
    individuals: usize,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let count = memchr::memchr_iter(b'\t', calls).count() + usize::from(!calls.is_empty());
    if count != individuals {
        bail!("it has {count} calls, but the header has {individuals} individuals"; "the file may be cut short");
    }
    calls.split(|&byte| byte == b'\t').enumerate().try_for_each(|(i, field)| visit(i, field))
}
