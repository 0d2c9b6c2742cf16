//! Punctuation from R and Python, answered with the corrected line.

use super::lexer::{Spanned, Token};
use crate::error::{Error, Result};

const RESPELLINGS: [(&str, &str); 13] = [
    ("<-", "="),
    ("<<-", "="),
    ("$", "."),
    ("%*%", "@"),
    ("%>%", "|>"),
    ("%%", "%"),
    ("**", "^"),
    ("&&", "and"),
    ("&", "and"),
    ("||", "or"),
    ("|", "or"),
    ("!", "not "),
    ("elif", "else if"),
];

/// Looks at the token at `index`, in the light of its neighbours.
pub fn check(tokens: &[Spanned], index: usize, text: &str) -> Result<()> {
    let (token, span) = &tokens[index];
    let next = tokens.get(index + 1).map(|(token, _)| token);
    let line = || {
        let start = text[..span.start].rfind(['\n', ';']).map_or(0, |at| at + 1);
        let end = text[span.end..].find(['\n', ';', '#']).map_or(text.len(), |at| span.end + at);
        (text[start..span.start].trim_start(), text[span.end..end].trim_end())
    };
    let before_name = matches!(next, Some(Token::Name(_)));
    let (written, hint) = match *token {
        Token::Symbol("%in%") => ("%in%", "write `contains(set, x)`".into()),
        Token::Symbol(written @ ("//" | "%/%")) => (written, "write `floor(a / b)`; a comment starts with `#`".into()),
        Token::Symbol(written @ ("+=" | "-=" | "*=" | "/=")) => {
            let (before, after) = line();
            let target = before.rsplit('{').next().unwrap_or(before).trim();
            (written, format!("write `{target} = {target} {}{}`", &written[..1], after.trim_end_matches([' ', '}'])))
        }
        Token::Name(written @ ("import" | "from")) if before_name => {
            (written, "every method is built in; `use \"file.stat\"` runs a file of your own".into())
        }
        Token::Name("def") if before_name => ("def", "write `fn name(x) { ... }`".into()),
        Token::Name("lambda") if before_name => ("lambda", "write `x => x^2`".into()),
        Token::Symbol("fn") if next == Some(&Token::Symbol("(")) => {
            return Err(Error::new("`fn` needs a name")
                .hint("write `fn name(x) { ... }`, or `x => x^2` for a function with none"));
        }
        Token::Name("function") if next == Some(&Token::Symbol("(")) => {
            ("function", "write `fn name(x) { ... }`, or `x => x^2`".into())
        }
        Token::Symbol("|" | "||") if is_in_random_term(&tokens[..index]) => return Ok(()),
        Token::Symbol(written) | Token::Name(written @ "elif") => {
            let Some((_, ours)) = RESPELLINGS.iter().find(|(theirs, _)| *theirs == written) else { return Ok(()) };
            let (before, after) = line();
            let listed = after.trim_start().strip_circumfix("c(", ')');
            let mut hint = match written {
                "<-" if let Some(items) = listed.filter(|items| !items.contains('(')) => {
                    format!("write `{} = [{items}]`", before.trim_end())
                }
                "$" | "!" => format!("write `{before}{ours}{after}`"),
                _ => format!("write `{} {ours} {}`", before.trim_end(), after.trim_start()),
            };
            if written == "<-" {
                hint += "; to compare with a negative number, put a space after `<`";
            }
            (written, hint)
        }
        _ => return Ok(()),
    };
    Err(Error::new(format!("`{written}` is not part of this language")).hint(hint))
}

/// Whether these tokens end inside round brackets that are a term of a formula, as in `y ~ x + (1`.
fn is_in_random_term(tokens: &[Spanned]) -> bool {
    let mut earlier = tokens.iter().rev().map(|(token, _)| token).take_while(|token| **token != Token::Newline);
    let mut depth = 0;
    let opening = earlier.find(|token| {
        depth += i32::from(**token == Token::Symbol(")")) - i32::from(**token == Token::Symbol("("));
        depth < 0
    });
    match opening.and(earlier.next()) {
        Some(Token::Symbol("~")) => true,
        Some(Token::Symbol("+" | "-" | "*" | ":")) => earlier.any(|token| *token == Token::Symbol("~")),
        _ => false,
    }
}

/// A character that starts no token, most often pasted from a word processor.
pub fn stray(written: &str) -> Error {
    let error = Error::new(format!("`{written}` cannot be used here"));
    match written {
        "“" | "”" | "‘" | "’" => error.hint("write text in straight quotes: \"like this\""),
        "−" | "–" | "—" => error.hint("write a minus sign as `-`"),
        "×" | "·" => error.hint("write a product with `*`"),
        "²" | "³" => error.hint("write a power with `^`, as in `x^2`"),
        "?" => error.hint("for help, write `:help NAME`"),
        _ => error.hint("to use it in a name, put the name in backticks"),
    }
}
