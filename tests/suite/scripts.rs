//! The tests written in the language itself, under `tests/scripts`.

use crate::harness::{Folder, check_all, files, name, project, read};

fn run(script: &str) {
    let folder = Folder::copy_of("tests/data");
    folder.write("checks.stat", read(&project("tests/scripts/checks.stat")));
    let text = read(&project(&format!("tests/scripts/{script}.stat")));
    folder.write("test.stat", &text);
    folder.run(&["test.stat"]).passed();
    let lines: Vec<&str> = text.lines().collect();
    let refusals: Vec<usize> = (0..lines.len()).filter(|&i| lines[i].contains("refused(")).collect();
    if !refusals.is_empty() {
        check_all(refusals, |i| check_refusal(&folder, &lines[..i], lines[i]));
    }
}

/// Runs the lines before a `refused(f, "words")`, then calls `f`, whose error must hold the words.
fn check_refusal(folder: &Folder, before: &[&str], line: &str) -> Result<(), String> {
    let arguments = line.strip_circumfix("refused(", "\")");
    let parts = arguments.and_then(|arguments| arguments.rsplit_once(", \""));
    let Some((function, words)) = parts.filter(|(_, words)| !words.is_empty()) else {
        return Err(format!("{line}\nshould be one line, `refused(() => code, \"words of the message\")`"));
    };
    folder.write("refusal.stat", format!("{}\nfailing = {function}\nfailing()", before.join("\n")));
    let mut run = folder.run(&["refusal.stat"]);
    // Notes and the quoted code must not count as the message.
    run.err = run.err.lines().filter(|line| line.starts_with("Error") || line.contains("panicked at")).collect();
    run.refusal(&[words], line)
}

macro_rules! scripts {
    ($($folder:ident: $($script:ident)*;)*) => {$(
        mod $folder {
            $(#[test]
            fn $script() {
                super::run(concat!(stringify!($folder), "/", stringify!($script)));
            })*

            #[test]
            fn no_script_is_left_out() {
                super::assert_complete(stringify!($folder), &[$(concat!(stringify!($script), ".stat")),*]);
            }
        }
    )*};
}

fn assert_complete(folder: &str, listed: &[&str]) {
    for path in files(&format!("tests/scripts/{folder}"), "stat") {
        assert!(listed.contains(&name(&path)), "add {} to the list in tests/suite/scripts.rs", path.display());
    }
}

scripts! {
    values: language functions tables distributions likelihood nist regression evidence genome smoothing learning
        mixed far_starts deepest_minimum lab mapping relatives;
    properties: invariance loess lasso validation search hard_cases hard_fits crosses extreme_values many_levels
        mixed_designs aliasing smooth_errors smooth_tests tiny_units false_findings far_from_zero kinship;
}
