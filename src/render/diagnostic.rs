//! Draws an error over the code that caused it, with ariadne.

use crate::error::{Error, Kind};
use crate::syntax::source::{Origin, Sources, Span};
use crate::text::harmless;
use ariadne::{Color, Config, IndexType, Label, Report, ReportKind};

/// Lines longer than this are named, not quoted.
const LONGEST_LINE: usize = 400;

/// Breaks the message and hints of a rendered error between words. Quoted code stays over its markers.
pub fn wrapped(drawn: &str, width: usize) -> String {
    let fitted = |(i, line): (usize, &str)| {
        let plain = super::terminal::without_colour(line);
        let indent = match plain.split_once("Help") {
            _ if i == 0 => " ".repeat("Error: ".len()),
            Some((margin, _)) if margin.trim_matches([' ', '│']).is_empty() => format!("{margin}      "),
            _ => return format!("{line}\n"),
        };
        let options = textwrap::Options::new(width)
            .subsequent_indent(&indent)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(line, options.break_words(false)) + "\n"
    };
    drawn.lines().enumerate().map(fitted).collect()
}

pub fn render(error: &Error, sources: &Sources, colour: bool) -> String {
    if error.kind == Kind::Cancelled {
        return "Cancelled.\n".into();
    }
    let places = error.span.iter().chain(&error.calls).copied();
    let mut places: Vec<Span> = places.filter(|&span| sources.of(span).origin != Origin::Library).collect();
    if places.len() > 4 {
        places.drain(3..places.len() - 1);
    }
    let message = harmless(&crate::text::shortened(&error.message, 1000), false);
    let hints = error.hints.iter().map(|hint| harmless(&crate::text::shortened(hint, 600), false));
    let quotable = |span: &Span| {
        let text = &sources.of(*span).text;
        let start = text[..span.start as usize].rfind('\n').map_or(0, |at| at + 1);
        text[start..].lines().next().is_some_and(|line| line.len() <= LONGEST_LINE)
    };
    if places.is_empty() || !places.iter().all(quotable) {
        let line = |span: &Span| crate::text::line_number(&sources.of(*span).text, span.start as usize);
        let place =
            places.first().map(|span| format!("  at {}:{}\n", harmless(&sources.of(*span).name, false), line(span)));
        return format!(
            "Error: {message}\n{}{}",
            place.unwrap_or_default(),
            hints.map(|hint| format!("  Help: {hint}\n")).collect::<String>()
        );
    }
    // Control characters become others of the same length, so that the offsets still hold.
    let quoted = |span: &Span| {
        let source = sources.of(*span);
        let blank = |c: char| if c.is_control() && !"\n\r\t".contains(c) { "?".repeat(c.len_utf8()) } else { c.into() };
        (harmless(&source.name, false), source.text.chars().map(blank).collect::<String>())
    };
    let located = |span: Span| {
        let first_line = sources.text(span).lines().next().unwrap_or_default().len();
        (harmless(&sources.of(span).name, false), span.start as usize..span.start as usize + first_line)
    };
    let config = Config::new().with_color(colour).with_index_type(IndexType::Byte);
    let mut report = Report::build(ReportKind::Error, located(places[0])).with_config(config).with_message(&message);
    for (i, &span) in places.iter().enumerate() {
        let (words, tint) = if i == 0 { ("here", Color::Red) } else { ("in this call", Color::Yellow) };
        report.add_label(Label::new(located(span)).with_message(words).with_color(tint).with_order(i as i32));
    }
    let mut drawn = Vec::new();
    report.with_helps(hints);
    let written = report.finish().write(ariadne::sources(places.iter().map(quoted)), &mut drawn);
    written.map_or_else(|_| format!("Error: {message}\n"), |()| String::from_utf8_lossy_owned(drawn))
}
