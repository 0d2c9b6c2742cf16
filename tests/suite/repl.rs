//! The REPL, through a real pseudo-terminal.

use crate::harness::{Folder, PATIENCE};
use rexpect::process::WaitStatus;
use rexpect::session::{Options, PtySession};
use std::time::{Duration, Instant};

struct Terminal {
    session: PtySession,
    cell: usize,
}

impl Terminal {
    fn start(folder: &Folder, arguments: &[&str]) -> Terminal {
        let mut command = folder.command(arguments);
        command.env("TERM", "xterm");
        let options = Options::new().timeout_ms(Some(PATIENCE.as_millis() as u64 / 4));
        Terminal { session: rexpect::spawn_with_options(command, options).unwrap(), cell: 0 }
    }

    fn open(folder: &Folder) -> Terminal {
        let mut terminal = Terminal::start(folder, &[]);
        terminal.next_prompt();
        terminal
    }

    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        self.session.exp_string(text).unwrap()
    }

    fn press(&mut self, keys: &str) {
        self.session.send(keys).unwrap();
        self.session.flush().unwrap();
    }

    #[track_caller]
    fn next_prompt(&mut self) -> String {
        self.cell += 1;
        self.expect(&format!("[{}] ", self.cell))
    }

    /// Types a cell, and gives what it printed.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        // The editor turns bracketed paste off when it hands over the line, and on again when it wants the next.
        self.expect("\x1b[?2004l");
        let printed = self.expect("\x1b[?2004h");
        self.next_prompt();
        printed
    }

    #[track_caller]
    fn check(&mut self, keys: &str, wanted: &str) {
        let printed = self.enter(keys);
        assert!(printed.contains(wanted), "{keys:?} printed {printed:?}, without {wanted:?}");
    }

    fn status(mut self) -> i32 {
        self.session.exp_eof().unwrap();
        match self.session.process().wait().unwrap() {
            WaitStatus::Exited(_, status) => status,
            other => panic!("it ended by {other:?}"),
        }
    }
}

#[test]
fn cells_are_numbered_and_an_error_changes_nothing() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder);
    terminal.check("x = 600; x * 7", "4200");
    terminal.check("_ + 1", "4201");
    terminal.check("y = 77; for i in 1:3 { x = i; nowhere }", "nowhere");
    terminal.check("x + y", "677");
    terminal.check("fn twice(a) {\r2 * a\r}; twice(x)", "1200");
    terminal.press("\x04");
    assert_eq!(terminal.status(), 0);
}

#[test]
fn tab_completes_names_columns_options_and_paths() {
    let folder = Folder::new();
    folder.write("measurements.csv", "wingspan\n1200\n34\n");
    let mut terminal = Terminal::open(&folder);
    terminal.enter("flies = load(\"measu\t\x05\")");
    terminal.check("sum(flies.wings\t)", "1234");
    terminal.check("nrow(flie\t)", "2");
    terminal.check("sort([1, 2], descen\ttrue)", "[2, 1]");
}

#[test]
fn the_colon_commands_work() {
    let folder = Folder::new();
    folder.write("other.stat", "loaded = 4321");
    let mut terminal = Terminal::open(&folder);
    terminal.enter("d = dataset(\"song\"); m = qtl(d.freq, d.geno); fn twice(a) { 2 * a }");
    terminal.check(":vars", "twice");
    terminal.check(":help scanone", "genome scan");
    terminal.check(":source twice", "2 * a");
    terminal.check(":time 1 + 1", "Took");
    terminal.check(":explain evidence(m)", "Occam");
    terminal.check(":plot m, \"m.svg\"", "m.svg");
    terminal.enter(":load other.stat");
    terminal.check("loaded", "4321");
    terminal.check(":report work.html", "Wrote");
    terminal.check(":halp", ":help");
    terminal.check(":history", ":source twice");
    assert!(folder.read("m.svg").contains("<svg") && folder.read("work.html").contains("<math"));
    terminal.press(":reset\r");
    terminal.expect("forgotten");
    terminal.expect("\x1b[?2004h");
    terminal.press(":vars\r");
    terminal.expect("no variables");
    terminal.expect("\x1b[?2004h");
    terminal.press(":quit\r");
    assert_eq!(terminal.status(), 0);
}

#[test]
fn saved_work_replays_and_history_outlives_the_session() {
    let folder = Folder::new();
    folder.write("theirs.stat", "1");
    let mut terminal = Terminal::open(&folder);
    terminal.enter("x = draw(normal(), 3)");
    terminal.enter("x = nowhere");
    let printed = terminal.enter("print(json(x))");
    terminal.check(":save theirs.stat", "already exists");
    terminal.check(":save work.stat", "Wrote");
    terminal.enter("1111 * 3");
    terminal.press("\x04");
    assert_eq!(terminal.status(), 0);
    let replayed = folder.run(&["work.stat"]).passed().out;
    assert!(replayed.starts_with('[') && printed.contains(replayed.trim()), "{replayed} and {printed}");
    Terminal::open(&folder).check("\x1b[A", "3333");
}

#[test]
fn ctrl_c_stops_long_work_and_keeps_the_variables() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder);
    terminal.enter("kept = 1234; X = matrix(draw(normal(), 300000), 3000); y = draw(normal(), 3000); x = X[:, 1]");
    terminal.enter("long = draw(normal(), 1e7); square = matrix(long[1:4e6], 2000); top = y[1:2000]");
    for work in [
        "while true { kept = 0 }",
        "while true { kept = try(() => sum(1:1000), 0) }",
        "permute(scan(dataset(\"iron\"), \"liver\"), 1000000)",
        "cv(lasso(y ~ X, lambda = 0.001), folds = \"loo\")",
        "cv(pls(y ~ X, components = 1:20), folds = \"loo\")",
        "cv(loess(y ~ x), folds = \"loo\")",
        "subsets(y ~ X, max = 30)",
        "while true { kept = text(long) }",
        "while true { kept = counts(long) }",
        "while true { kept = svd(square) }",
        "while true { kept = lm(top ~ 0 + square) }",
    ] {
        terminal.press(&format!("print(111 * 5); {work}\r"));
        terminal.expect("555");
        std::thread::sleep(Duration::from_millis(300));
        let pressed = Instant::now();
        terminal.press("\x03");
        assert!(terminal.next_prompt().contains("Cancelled"), "{work}");
        // This only catches work that never looks. `benches/interrupt.py` measures the delay.
        assert!(pressed.elapsed() < Duration::from_secs(5), "{work} took {:?} to stop", pressed.elapsed());
        terminal.check("kept + 1", "1235");
    }
}

#[test]
fn lines_typed_during_long_work_all_run() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder);
    terminal.press("print(111 * 5); began = clock(); while clock() < began + 0.5 { x = 1 }\r");
    terminal.expect("555");
    terminal.press("x = 2\rx = x * 3\rprint(x * 1111)\r");
    terminal.expect("6666");
}

#[test]
fn ctrl_c_ends_a_script_with_130() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(&folder, &["-e", "print(111 * 5); while true { x = 1 }"]);
    terminal.expect("555");
    terminal.press("\x03");
    assert_eq!(terminal.status(), 130);
}
