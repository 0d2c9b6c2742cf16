//! Every lesson, taken by a learner who knows the answers and by one who does not.

use crate::harness::{Folder, check_all, check_report, files, read};
use std::path::Path;

/// More presses of Enter than a lesson has steps. At an exercise, Enter only repeats the instructions.
const STEPS: usize = 200;

fn lesson(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// What a learner sees who types these lines at each exercise.
fn take(lesson: &str, replies: &[String]) -> Result<String, String> {
    let input: String = replies.iter().map(|reply| format!("{}{reply}\n", "\n".repeat(STEPS))).collect();
    let run = Folder::new().feed(&["learn", lesson], input + &"\n".repeat(STEPS));
    run.success(lesson).map(|()| run.out)
}

/// The code that `:solution` shows at each exercise.
fn solutions(text: &str) -> Vec<&str> {
    fn up_to_its_comma(code: &str) -> &str {
        let (mut depth, mut is_quoted) = (0, false);
        let end = code.find(|c| {
            is_quoted ^= c == '"';
            if !is_quoted {
                depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
            }
            !is_quoted && (depth < 0 || (depth == 0 && c == ','))
        });
        code[..end.unwrap()].trim()
    }
    text.split("\nexercise(").skip(1).map(|call| up_to_its_comma(call.split_once("() =>").unwrap().1)).collect()
}

#[test]
fn every_lesson_is_listed() {
    let list = Folder::new().run(&["learn"]).passed().out;
    for path in files("stdlib/lessons", "stat") {
        assert!(list.contains(lesson(&path)), "{} is not in\n{list}", lesson(&path));
    }
}

#[test]
fn every_lesson_renders_as_a_report() {
    check_all(files("stdlib/lessons", "stat"), |path| check_report(&Folder::new(), lesson(&path)));
}

#[test]
fn every_exercise_refuses_a_wrong_answer_and_accepts_the_right_one() {
    check_all(files("stdlib/lessons", "stat"), |path| {
        let text = read(&path);
        let spoil = "(a => try(() => 1000.5 + 3 * abs(a), map(a, word => \"wrong\")))";
        let replies: Vec<_> = solutions(&text).iter().map(|code| format!("{spoil}({code})\n({code})")).collect();
        let (seen, n) = (take(lesson(&path), &replies)?, replies.len());
        let counts = ["Not yet.", "Right!"].map(|words| seen.matches(words).count());
        if n > 0 && counts == [n, n] && seen.contains(&format!("You solved {n} of {n} ")) {
            Ok(())
        } else {
            Err(format!("{}: {n} exercises, but refused and accepted {counts:?}", lesson(&path)))
        }
    });
}

#[test]
fn a_learner_can_explore_and_ask_for_help_without_spoiling_the_lesson() {
    let folder = Folder::new();
    let exercise = "exercise(\"Double x.\", () => 2 * x, hint = \"Think of pairs.\")";
    folder.write("own.stat", format!("## # Mine\nx = 21\n## Next\nprint(\"x is\", x)\n{exercise}\n{exercise}\n"));
    let seen = folder.feed(&["learn", "own.stat"], "x = 5\n\n\n:hint\n:solution\n\n:skip\n\n\n").passed().out;
    for words in ["x is 21", "Think of pairs.", "> 2 * x", "You solved 0 of 2"] {
        assert!(seen.contains(words), "no {words:?} in\n{seen}");
    }
}
