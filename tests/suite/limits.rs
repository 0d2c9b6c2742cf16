//! Input past each stated limit is refused, and input just inside it works.

use crate::files::gzip;
use crate::harness::{Folder, check_all, eval};

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn deep_code_within_the_limits_runs() {
    assert_eq!(eval(&nested("(", ")", 190)).passed().out.trim(), "1");
    assert_eq!(eval(&nested("1 + ", "", 20_000)).passed().out.trim(), "20001");
    assert_eq!(eval("fn f(n) { if n == 0 { 0 } else { 1 + f(n - 1) } }; f(9000)").passed().out.trim(), "9000");
}

#[test]
fn code_that_is_too_deep_is_refused() {
    let brackets = [("(", ")"), ("[", "]"), ("abs(", ")"), ("{a: ", "}"), ("if true { ", " }")];
    let chains = [("1 + ", ""), ("2 ^ ", ""), ("- ", ""), ("not ", ""), ("x => ", ""), ("", " |> abs()"), ("", "[1]")];
    let recursions = ["fn f(n) { f(n + 1) }; f(1)", "fn f(n) { map([n], f) }; f(1)"];
    let stacked = nested("(", &format!("{})", "+1".repeat(20_000)), 30);
    let deep = brackets.iter().chain(&chains).map(|(open, close)| nested(open, close, 100_000)).chain([stacked]);
    check_all(deep.chain(recursions.map(String::from)), |code| eval(&code).refusal(&["too deep"], &code[..24]));
}

#[test]
fn values_that_are_too_large_are_refused() {
    let cases = [
        "1:1e13",
        "repeat(1, 1e13)",
        "linspace(0, 1, 1e13)",
        "draw(normal(), 1e13)",
        "identity(1e7)",
        "outer(1:1e6, 1:1e6)",
        "matrix(1:1e6, 1e6) @ matrix(1:1e6, 1)",
        "simulate_cross(1e12)",
        "scan(dataset(\"iron\"), \"liver\", step = 1e-9)",
        "s = \"abcdefgh\"; while true { s = \"{s}{s}{s}{s}{s}{s}{s}{s}\" }",
    ];
    check_all(cases, |code| eval(code).refusal(&["too large"], code));
}

#[test]
fn work_that_would_not_end_is_refused() {
    eval("x = 1:6000; smoother(lm(sin(x) ~ x))").failed(&["5000"]);
    eval("X = matrix(draw(normal(), 160000), 400); y = draw(normal(), 400); subsets(y ~ X)").failed(&["forward"]);
}

#[test]
fn a_file_that_expands_without_end_is_refused() {
    let folder = Folder::new();
    folder.write("bomb.csv.gz", gzip(&vec![b'1'; 1 << 20]).repeat(4000));
    folder.eval("load(\"bomb.csv.gz\")").failed(&["too large", "limit"]);
}

#[test]
fn a_script_that_is_too_long_is_refused() {
    Folder::new().feed(&[], vec![b' '; 65 << 20]).failed(&["64 MiB"]);
}

#[test]
fn deeply_nested_data_does_not_overflow_the_stack() {
    let folder = Folder::new();
    folder.write("deep.json", nested("[", "]", 100_000));
    folder.eval("load(\"deep.json\")").failed(&["deep.json", "expected an object"]);
    let run = folder.eval("x = 1; for i in 1:100000 { x = {a: x} }; x; len(json(x))");
    assert!(run.is_orderly(), "{:?}", run.status);
}

#[test]
fn long_chains_inside_brackets_count_together() {
    eval(&nested("(", &format!("{})", " + 1".repeat(20_000)), 30)).failed(&["too deep"]);
}

/// Each runs in a report, which goes on after an error, so the last line shows that the variables survived.
#[cfg(target_os = "linux")]
#[test]
fn work_that_would_fill_the_memory_is_refused() {
    let cases = [
        "all = []; while true { all = concat(all, [{a: 1:1e6}]) }",
        "chain = 1; while true { chain = {next: chain, load: 1:1000} }",
        "x = 1:2e7; copies = map(1:100, i => x + i)",
        "x = 1:4e7; y = rank(x); z = text(x)",
        "fn grow(x) { grow(sqrt(x)) }; grow(1:1e7)",
        "n = 30000; g = factor(repeat(1:15000, 2)); x = draw(normal(), n); lasso(g ~ x, lambda = 0.1)",
    ];
    check_all(cases, |code| {
        let folder = Folder::new();
        folder.write("a.stat", format!("kept = 6\n{code}\nprint(kept * 7000)"));
        let run = folder.run_capped(rlimit::Resource::AS, 2_000_000 << 10, &["--threads", "2", "report", "a.stat"]);
        run.refusal(&["too large"], code)?;
        run.verdict(folder.read("a.html").contains("42000"), code)
    });
}

#[test]
fn a_deeply_nested_control_file_is_refused() {
    let folder = Folder::new();
    folder.write("c.yaml", format!("geno: {}", nested("[", "]", 100_000)));
    folder.eval("load_cross(\"c.yaml\")").failed(&["nested"]);
}

/// The memory is nearly full before the call, and each of these needs working copies.
#[cfg(target_os = "linux")]
#[test]
fn working_copies_are_refused_in_time() {
    let calls = ["cor(x, y)", "scale(x)", "bs(x)", "bars(x)", "boxplot(x, y)", "map_rows(x, sum)", "loess(y ~ x)"];
    let tests = [
        "t_test(x, y)",
        "t_test(x, y, paired = true)",
        "t_test(y ~ x)",
        "rank_test(x, y)",
        "cor_test(x, y)",
        "table_test(x, y)",
    ];
    let groups = ["lm(y ~ 1 + (1 | x))", "wider(table(i = x, n = y, v = y), 'n', 'v')"];
    let plots = ["lines(x, y)", "hist(x, y)", "boxplot(x)"];
    let labels = ["panel(x)", "table(x = x, g = 'a')", "cbind(table(x = x), 'a')"];
    check_all([&calls[..], &tests, &groups, &plots, &labels].concat(), |call| {
        let code = format!("x = 1:1e7; y = x + 2; {call}");
        Folder::new()
            .run_capped(rlimit::Resource::AS, 720_000 << 10, &["--threads", "2", "-e", &code])
            .refusal(&["too large"], call)
    });
}

/// Under a cap on addresses, the memory that small values gave back is of no use to a large matrix.
#[cfg(target_os = "linux")]
#[test]
fn a_kinship_is_refused_when_the_free_memory_is_in_pieces() {
    let code = "x = simulate_cross(2500, chromosomes = 2); pieces = []
        while try(() => len(repeat(0.5, 1.3e6)) > 0, false) { pieces = concat(pieces, [{a: repeat(0.5, 1.3e6)}]) }
        for i in 1:len(pieces) { if i % 5 > 0 { pieces[i] = 0 } }
        s = scan(x, 'y', kinship = 'loco', step = 0)";
    let run = Folder::new().run_capped(rlimit::Resource::AS, 1000 << 20, &["--threads", "2", "-e", code]);
    assert!(run.status == Some(0) || run.err.contains("too large"), "{:?}\n{}", run.status, run.err);
}
