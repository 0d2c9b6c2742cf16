//! Mistakes get an error that names the cause. The cases are in `tests/scripts/errors.txt`.

use crate::harness::{check_all, eval, project, read};

#[test]
fn every_mistake_is_refused_with_its_cause() {
    let cases = read(&project("tests/scripts/errors.txt"));
    let data = "air = dataset(\"airquality\"); iris = dataset(\"iris\"); song = dataset(\"song\")";
    check_all(cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')), |line| {
        let (code, words) = line.split_once("  ==>  ").unwrap();
        let mut run = eval(&format!("{data}\n{code}"));
        // The message quotes the code, which must not count as naming the cause.
        run.err = run.err.replacen(&format!("│ {code}"), "", 1);
        run.refusal(&[words], code)
    });
}

#[test]
fn making_a_missing_value_gives_a_note() {
    let run = eval("sqrt(-1)").passed();
    assert_eq!(run.out.trim(), "NA");
    assert!(run.err.contains("NA"), "{}", run.err);
}
