//! Everything that the README, the manual and the examples tell a user to run.

use crate::harness::{Folder, REFERENCE, check_all, check_report, eval, files, name, project, read};
use std::path::PathBuf;

fn stat_blocks(page: &str) -> Vec<String> {
    let mut lines = page.lines();
    let mut blocks = Vec::new();
    while lines.any(|line| line.trim() == "```stat") {
        blocks.push(lines.by_ref().take_while(|line| line.trim() != "```").collect::<Vec<_>>().join("\n"));
    }
    blocks
}

fn pages() -> Vec<PathBuf> {
    [files("docs", "md"), vec![project("README.md")]].concat()
}

#[test]
fn every_example_runs_and_typesets() {
    check_all(files("examples", "stat"), |path| check_report(&Folder::copy_of("examples"), name(&path)));
}

#[test]
fn the_code_of_every_page_runs() {
    check_all(pages().iter().filter(|page| name(page) != "reference.md"), |page| {
        Folder::copy_of("examples").eval(&stat_blocks(&read(page)).join("\n")).success(name(page))
    });
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    check_all(pages(), |page| {
        let text = read(&page);
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        let broken: Vec<_> =
            targets.filter(|target| !target.contains("://") && !page.parent().unwrap().join(target).exists()).collect();
        if broken.is_empty() { Ok(()) } else { Err(format!("{} links to {broken:?}", name(&page))) }
    });
}

#[test]
fn every_builtin_has_an_example_that_runs_alone() {
    let examples = stat_blocks(&REFERENCE);
    assert_eq!(examples.len(), REFERENCE.matches("\n### ").count());
    check_all(examples, |example| eval(&example).success(&example));
}

#[test]
fn the_reference_page_is_current() {
    let page = read(&project("docs/reference.md"));
    let difference = page.lines().zip(REFERENCE.lines()).find(|(kept, current)| kept != current);
    assert!(page == *REFERENCE, "write docs/reference.md again with `lodestat reference`: {difference:?}");
}

#[test]
fn the_first_line_gives_a_verdict() {
    let run = Folder::copy_of("examples").eval("d = load(\"song.csv\"); m = qtl(d.freq, d.geno); evidence(m)").passed();
    for words in ["decisive evidence", "data fit", "Occam factor", "Bayes factor", "10 times"] {
        assert!(run.out.contains(words), "no {words:?} in\n{}", run.out);
    }
}
