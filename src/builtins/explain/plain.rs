//! Functions whose results are plain numbers or tables, and so do not carry a derivation with them.

use crate::error::Result;
use crate::lang::{Derivation, Formula, Interp, Value};

/// Where to turn for the result of the call that is `written`.
pub fn hint(written: &str) -> &'static str {
    match written.split_once('(').map_or("", |(function, _)| function.trim()) {
        "adjust" => "write `explain(~ adjust(p))`, so that it sees the p-values as they were",
        "confint" | "predict" => "explain the model itself, as in `explain(m)`",
        "cor" => "`explain(cor_test(x, y))` derives a correlation",
        "kinship" => "`explain(polygenic(x, trait))` shows what a kinship is, and how it is used",
        "peaks" | "scan" | "probabilities" => "`explain(scan(x, trait), at = marker)` works through one position",
        _ => "for a plain expression, write `:explain EXPR`, or `explain(~ EXPR)`",
    }
}

/// The derivation of a quoted call of `adjust`, if this is one.
pub fn of_quoted(quoted: &Formula, interp: &mut Interp) -> Result<Option<Derivation>> {
    let Some(("adjust", arguments)) = quoted.terms.as_call() else { return Ok(None) };
    let mut unnamed = arguments.iter().filter(|argument| argument.name.is_none());
    let mut value = |wanted: &str| {
        let named = arguments.iter().find(|argument| argument.name.as_ref().is_some_and(|name| name.text == wanted));
        let argument = named.or_else(|| unnamed.next());
        argument.map(|argument| interp.evaluate(&argument.value, &quoted.captured, quoted.scope)).transpose()
    };
    let Some(p) = value("p")? else { return Ok(None) };
    let method = value("method")?.unwrap_or(Value::from("fdr"));
    Ok(Some(Derivation::new("adjust").with("_given", p).with("_method", method)))
}
