//! Each derivation works out what the core did, in steps that a reader can follow.
//! The cases are in `tests/scripts/derivations.txt`.

use crate::harness::{DATA, Folder, check_all, eval, files, name, project, read};

struct Case {
    /// The files of `stdlib/explain` that it runs, without their extension.
    derivations: Vec<String>,
    code: String,
    /// Calls of `close`.
    checks: Vec<String>,
}

fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let list = read(&project("tests/scripts/derivations.txt"));
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with(' ') {
            let (sides, tolerance) = line.trim().split_once("  within ").unwrap_or((line.trim(), "1e-9"));
            let (derived, core) = sides.split_once("  ==  ").expect(line);
            cases.last_mut().unwrap().checks.push(format!("close({derived}, {core}, {tolerance})"));
        } else {
            let (names, code) = line.split_once(": ").expect(line);
            let derivations = names.split(' ').map(String::from).collect();
            cases.push(Case { derivations, code: code.into(), checks: Vec::new() });
        }
    }
    cases
}

/// Whether a derivation's line is in the output, as a step's title or its code.
fn is_shown(line: &str, output: &str) -> bool {
    match line.strip_prefix("## # ") {
        Some(title) => output.lines().any(|shown| shown.ends_with(&format!(". {title}"))),
        None => !line.is_empty() && output.lines().any(|shown| shown == line),
    }
}

fn check(case: &Case) -> Result<(), String> {
    let Case { derivations, code, checks } = case;
    if checks.is_empty() {
        return Err(format!("{code} is compared with nothing"));
    }
    let folder = Folder::new();
    folder.write("checks.stat", read(&project("tests/scripts/checks.stat")));
    let setup = format!("use \"checks.stat\"\n{DATA}\nm = {code}\ne = explain(m)\nv = e.values");
    let run = folder.eval(&format!("{setup}\n{}\nfor step in e.steps.formula {{ print(step) }}\ne", checks.join("\n")));
    run.success(code)?;
    for derivation in derivations {
        let source = read(&project(&format!("stdlib/explain/{derivation}.stat")));
        if !source.lines().any(|line| is_shown(line.trim(), &run.out)) {
            return Err(format!("{code} shows no step of {derivation}.stat"));
        }
    }
    Ok(())
}

#[test]
fn every_derivation_agrees_with_the_core() {
    check_all(&cases(), check);
}

#[test]
fn no_derivation_is_left_out() {
    let covered: Vec<String> = cases().into_iter().flat_map(|case| case.derivations).collect();
    check_all(files("stdlib/explain", "stat"), |path| {
        let is_covered = covered.iter().any(|derivation| format!("{derivation}.stat") == name(&path));
        if is_covered { Ok(()) } else { Err(format!("add {} to tests/scripts/derivations.txt", name(&path))) }
    });
}

/// Prints a line for each place where the explanation `e` breaks the rule.
const GAPS: &str = "g = e.gaps; for i in 1:nrow(g) { print(g.symbol[i], g.fault[i]) }";

#[test]
fn every_symbol_is_defined_and_every_number_follows_on_several_data_sets() {
    let mut results: Vec<String> = cases().into_iter().map(|case| case.code).chain(crate::reports::results()).collect();
    results.sort();
    results.dedup();
    let changes = files("tests/scripts/other_data", "stat").into_iter().map(|path| read(&path));
    let changes: Vec<String> = changes.chain([String::new()]).collect();
    check_all(changes.iter().flat_map(|change| results.iter().map(move |code| (change, code))), |(change, code)| {
        let run = eval(&format!("{DATA}\n{change}\ne = explain({code})\n{GAPS}"));
        let data = change.lines().next().unwrap_or("# The data as they are.");
        run.verdict(run.status == Some(0) && run.out.is_empty(), &format!("{data}\n{code}\n{}", run.out))
    });
}

#[test]
fn each_kind_of_gap_is_found() {
    let cases = [
        ("## Take $x$.\ny = 2 * x", ""),
        ("## Take the maximum, $\\max$.\ny = 2 * x", "x is used before it is defined\n"),
        ("_z = x\n## Take $z$.\ny = 2 * _z", "_z is used before it is defined\n"),
        ("_z = x\nz = _z", "z is given with no word of what it is\n"),
        ("_z = x\n## So $z = 2x$.\nz = _z", "z has a formula in the prose, but is not worked out from it\n"),
        ("## Take $x$.\nz = x\nfor _i in 1:2 { z = z + 1 }\ny = 2 * z", "z has changed since it was shown\n"),
        ("## Take $x$.\nz = x + 1e15\ny = z - 1e15", "y does not follow from the rounded numbers shown\n"),
    ];
    check_all(cases, |(steps, gaps)| {
        let folder = Folder::new();
        folder.write("own.stat", format!("## # A step\n{steps}"));
        let run = folder.eval(&format!("e = derive(\"own.stat\", x = 1 / 3)\n{GAPS}"));
        run.verdict(run.status == Some(0) && run.out == gaps, &format!("{steps}\ngave {}", run.out))
    });
}

#[test]
fn numbers_that_nearly_cancel_are_put_in_with_more_digits() {
    let shown = |a: &str| eval(&format!("a = {a}; b = 1000; explain(~ a - b)")).passed().out;
    assert!(shown("1000.00123456").contains("1000.001235 − 1000"), "{}", shown("1000.00123456"));
    assert!(shown("3000.00123456").contains("3000 − 1000"));
}

#[test]
fn a_point_that_is_not_used_gets_a_note() {
    let notes = |model: &str| eval(&format!("{DATA}\ne = explain({model}(Ozone ~ Temp, air), at = 70)")).passed().err;
    assert!(notes("lm").contains("`at` is not used"));
    assert!(!notes("loess").contains("`at`"));
}

#[test]
fn a_plain_result_points_to_where_it_is_derived() {
    eval("explain(adjust([0.01, 0.2]))").failed(&["explain(~ adjust(p))"]);
    eval("explain(cor(1:3, [1, 3, 2]))").failed(&["cor_test"]);
}

#[test]
fn a_loess_says_where_ties_lower_its_degree() {
    // A window of 10 rows reaches the next value, which gets no weight, so it holds one distinct value.
    let tied = eval("x = repeat(1:4, 5); y = x + sin(1:20); loess(y ~ x, span = 0.5)").passed().out.replace('\n', " ");
    assert!(tied.contains("At 4 of the predictor's 4 values") && !tied.contains("weighted parabola"), "{tied}");
    assert!(eval("x = 1:20; y = x + sin(x); loess(y ~ x, span = 0.5)").passed().out.contains("weighted parabola"));
}

#[test]
fn a_scan_is_worked_through_for_an_individual_whose_call_is_believed() {
    let code = "v = explain(scan(dataset(\"iron\"), \"liver\", step = 0, method = \"hk\")).values";
    eval(&format!("{code}\nassert(max(v.p_all) > 0.999)")).passed();
}
