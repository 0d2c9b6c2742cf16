//! Formulas. Everything becomes TeX first, which is then typeset as MathML or laid out in characters.

pub mod layout;
pub mod tex;

use pulldown_latex::config::DisplayMode;
use pulldown_latex::{Event, Parser, RenderConfig, Storage};

/// The TeX's events, or `None` if it is not valid or has macros of its own, which could expand without end.
fn events<'a>(tex: &'a str, storage: &'a Storage) -> Option<Vec<Event<'a>>> {
    let defines = ["\\def", "\\let", "\\futurelet", "command"].iter().any(|word| tex.contains(word));
    let mut depth = 0i32;
    let too_deep = tex.chars().any(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth > 100
    });
    if defines || too_deep || tex.len() > 20_000 {
        None
    } else {
        Parser::new(tex, storage).collect::<Result<_, _>>().ok()
    }
}

pub fn mathml(tex: &str, is_display: bool) -> Option<String> {
    let (storage, mut markup) = (Storage::new(), String::new());
    let display_mode = if is_display { DisplayMode::Block } else { DisplayMode::Inline };
    let events = events(tex, &storage)?.into_iter().map(Ok::<_, std::fmt::Error>);
    pulldown_latex::push_mathml(&mut markup, events, RenderConfig { display_mode, ..RenderConfig::default() }).ok()?;
    Some(markup)
}
