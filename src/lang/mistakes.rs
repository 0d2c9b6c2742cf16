//! What to say about a name that means nothing here, or a value that does not belong.

use super::eval::Unwind;
use super::node::Variable;
use super::{Interp, Value};
use crate::error::{Error, Result};
use crate::syntax::source::Span;
use crate::table::Column;

fn habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "TRUE" | "True" | "T" => "write `true`",
        "FALSE" | "False" | "F" => "write `false`",
        "NULL" | "None" | "NaN" | "nan" | "null" | "na" => "a missing value is `NA`",
        "Inf" => "write `inf`",
        "e" => "for a power of e, write `exp(x)`",
        "ln" => "write `log(x)`, which is the natural logarithm",
        "library" | "require" | "install.packages" => {
            "there is nothing to load: every method is built in, and `:help` lists them"
        }
        "source" => "write `use \"file.stat\"`",
        "paste" | "str_c" | "unite" => "`combine(a, b)` joins text by element, with a space or `sep` between",
        "paste0" => "`combine(a, b, sep = \"\")` joins text by element",
        "sprintf" | "format" | "str" => {
            "`combine(a, b)` joins text by element; a single value can go inside text, as in \"mean {m:.2}\""
        }
        "seq" | "range" | "arange" => "write `1:n`, or `linspace(from, to, n)`",
        "list" | "dict" => "a list is `[a, b]`, and a record is `{name: value}`",
        "q" | "quit" | "exit" => "in the REPL, write `:quit` or press Ctrl-D",
        "coef" | "residuals" | "resid" | "vcov" | "AIC" | "BIC" | "logLik" | "deviance" => {
            "it is a field of the model, as in `m.coef` or `m.aic`; `names(m)` lists them"
        }
        "t.test" | "ttest" | "ttest_ind" | "ttest_rel" => {
            "write `t_test(y ~ group, d)`, with `equal = true` for equal variances or `pair = \"id\"` for pairs"
        }
        "lmer" | "lme" => "write `lm(y ~ x + (1 | group), d)`: `lm` takes random terms",
        "glmer" | "glmmTMB" => "write `glm(y ~ x + (1 | group), d, family = \"binomial\")`: `glm` takes random terms",
        "glm.nb" | "glmer.nb" => "write `glm(y ~ x, d, family = \"negbin\")`",
        "ranef" | "fixef" | "VarCorr" => "it is a field of the model: `m.effects`, `m.coef` or `m.variances`",
        "emmeans" | "lsmeans" => "write `means(m, \"dose\", by = \"line\")`, and `compare(m, \"dose\")` for the pairs",
        "TukeyHSD" | "glht" => "write `compare(lm(y ~ dose, d), \"dose\")`; with `control =` it is Dunnett's test",
        "wilcox.test" | "kruskal.test" | "mannwhitneyu" | "wilcoxon" | "kruskal" => {
            "write `rank_test(y ~ group, d)`, with `pair = \"id\"` for signed ranks"
        }
        "chisq.test" | "fisher.test" | "chi2_contingency" | "fisher_exact" | "chisquare" => {
            "write `table_test(counts(d.a, d.b))`, or `table_test([315, 108], expected = [3, 1])` for a ratio"
        }
        "cor.test" | "pearsonr" | "spearmanr" => "write `cor_test(d.x, d.y)`, with `method = \"spearman\"` for ranks",
        "p.adjust" | "multipletests" => "write `adjust(p, method = \"fdr\")`, or \"holm\" or \"bonferroni\"",
        "pivot_longer" | "melt" | "gather" => "write `longer(d, [\"h0\", \"h6\"], names = \"hour\", values = \"od\")`",
        "pivot_wider" | "dcast" | "spread" => "write `wider(d, \"hour\", \"od\")`: the column of names, then of values",
        "left_join" => "write `join(a, b, \"id\", keep = \"left\")`",
        "full_join" => "write `join(a, b, \"id\", keep = \"all\")`",
        "ls" => "in the REPL, `:vars` lists the variables",
        "_" => "`_` is the last value shown, and none has been yet",
        _ => return None,
    })
}

impl Interp {
    /// What a variable that holds nothing stands for.
    #[cold]
    pub(super) fn unassigned(&self, variable: Variable) -> Result<Value> {
        let slot = &self.globals.slots[variable.global as usize];
        slot.builtin.map(Value::Builtin).ok_or_else(|| self.unknown(variable, "name"))
    }

    /// What a call means when its variable holds no function.
    pub(super) fn function_named(&self, variable: Variable, call: Span) -> Result<Value> {
        let slot = &self.globals.slots[variable.global as usize];
        let global = &self.globals.values[variable.global as usize];
        match (slot.builtin, self.peek(variable)) {
            _ if global.is_callable() => Ok(global.clone()),
            (Some(declared), _) => Ok(Value::Builtin(declared)),
            _ if slot.name == "c" => {
                let inside = self
                    .sources
                    .text(call)
                    .trim_start_matches(['c', ' '])
                    .strip_prefix('(')
                    .and_then(|rest| rest.strip_suffix(')'));
                let hint = format!("write `[{}]`; `concat(a, b)` joins vectors", inside.unwrap_or("1, 2"));
                Err(Error::new("there is no function `c`").hint(hint))
            }
            (None, Value::Nothing) => Err(self.unknown(variable, "function")),
            (None, value) => Ok(value.clone()),
        }
    }

    fn foreign(&self, name: &str) -> Option<String> {
        let ours = || self.library.known_as(name).first().map(|builtin| format!("here it is `{}`", builtin.signature));
        habit(name).map(String::from).or_else(ours)
    }

    fn unknown(&self, variable: Variable, noun: &str) -> Error {
        let slot = &self.globals.slots[variable.global as usize];
        let name = &slot.name;
        let variables = self.variables(slot.scope);
        let error = Error::new(format!("there is no {noun} `{name}`"));
        let has_column =
            |(_, value): &&(_, Value)| matches!(value, Value::Table(table) if table.names.position(name).is_some());
        if let Some((table, _)) = variables.iter().find(has_column).filter(|_| noun == "name") {
            return error
                .hint(format!("it is a column of `{table}`: write `{table}.{}`", crate::syntax::quoted_name(name)));
        }
        let has_label = |(_, value): &(_, Value)| {
            let holds = |column: &Column| (0..column.len().min(1000)).any(|row| column.text(row) == Some(name));
            matches!(value, Value::Table(table) if table.columns.iter().any(holds))
        };
        let in_quotes = format!("if it is meant as text, put it in quotes: \"{name}\"");
        if noun == "name" && variables.iter().any(has_label) {
            return error.hint(in_quotes);
        }
        // A single letter is far likelier a variable than another language's function.
        if let Some(hint) = self.foreign(name).filter(|_| noun != "name" || name.len() > 1 || habit(name).is_some()) {
            return error.hint(hint);
        }
        // A local has a top-level slot too, so the slots cover the names of the running function.
        let in_scope = self.globals.slots.iter().filter(|other| other.scope == slot.scope && other.name != *name);
        let in_use = in_scope.filter(|other| self.depth > 0 || variables.iter().any(|(held, _)| *held == other.name));
        let known: Vec<&str> =
            in_use.map(|other| other.name.as_str()).chain(self.library.iter().map(|b| b.name())).collect();
        let error = error.suggest(name, "", &known);
        if error.hints.is_empty() && noun == "name" { error.hint(in_quotes) } else { error }
    }

    /// Recognises names such as `read.csv` and `np.mean`, which fail here as fields.
    #[cold]
    pub(super) fn dotted_habit(&self, unwind: Unwind, span: Span) -> Unwind {
        let written = self.sources.text(span);
        let bare = written
            .split_once('.')
            .filter(|(module, _)| ["np", "pd", "math", "plt", "stats"].contains(module))
            .map(|(_, rest)| rest);
        let same =
            bare.and_then(|name| self.library.get(name)).map(|declared| format!("write `{}` alone", declared.name));
        match same.or_else(|| self.foreign(bare.unwrap_or(written))) {
            Some(hint) if unwind.0.is_some() => {
                Error::new(format!("there is no function `{written}`")).hint(hint).at(span).into()
            }
            None if unwind.0.is_some()
                && [".csv", ".tsv", ".txt", ".xlsx"].iter().any(|end| written.ends_with(end)) =>
            {
                Error::new(format!("`{written}` is not a value"))
                    .hint(format!("a file's name goes in quotes: \"{written}\""))
                    .at(span)
                    .into()
            }
            _ => unwind,
        }
    }
}

/// The error for a value of the wrong type, with the usual way out. `label` is what the user calls it.
pub(super) fn unsuited(message: String, label: &str, value: &Value) -> Error {
    if let Some(Err(stray)) = value.cells().map(|cells| crate::table::read::refuse_stray_word(label, &cells)) {
        return stray;
    }
    let wants_model = message.contains("model");
    let error = Error::new(message);
    match value {
        Value::Table(_) if wants_model => error.hint("fit one first, as in `lm(y ~ x, d)`"),
        Value::Table(_) => error.hint("pick a column, as in `d.name`, or convert the table with `matrix(d)`"),
        Value::List(_) => {
            error.hint("`[a, b]` of vectors is a list: `concat(a, b)` joins them, and `map` works on each")
        }
        Value::Builtin(declared) => {
            error.hint(format!("`{}` is a builtin, not a variable; as text it needs quotes", declared.name))
        }
        _ => error,
    }
}
