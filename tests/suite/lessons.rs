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

/// What a learner sees who types one line at an exercise with this solution.
fn reply_to(solution: &str, reply: &str) -> String {
    let folder = Folder::new();
    folder.write("own.stat", format!("exercise(\"What?\", () => {solution}, hint = [\"Gentle.\", \"Plain.\"])"));
    let run = folder.feed(&["learn", "own.stat"], format!("{reply}\n")).passed();
    run.out + &run.err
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

#[test]
fn an_answer_may_be_written_as_on_paper() {
    let cases = [
        ("270", "N = 270", "Right!"),
        ("270", "N = 30 * 9", "Right!"),
        ("270", "270 flies", "Right!"),
        ("270", "N = 270 flies.", "Right!"),
        ("-5.33", "−5.33", "Right!"),
        ("-5.33", "2 * −2.665", "Right!"),
        ("0.051", "0,051", "Right!"),
        ("0.051", "±0.051", "Right!"),
        ("0.051", "+/- 5.1e-2", "Right!"),
        ("0.06", "6%", "Right!"),
        ("2048", "2,048", "Right!"),
        ("[1.5, 0, -0.7]", "1.5, 0, −0.7", "Right!"),
        ("\"virginica\"", "Virginica", "Right!"),
        ("\"virginica\"", "setosa", "Not yet."),
        ("1024", "1.024", "Not yet."),
        ("270", "90 flies", "Not yet. Gentle."),
        ("270", "N = 90", "It is not the answer yet."),
        ("0.88", "88", "Is that a percentage?"),
        ("0.884", "0.9", "Close."),
        ("-5.33", "5.33", "Look at the sign."),
        ("[1.5, 0, -0.7]", "1.5 0 −0.7", "Right!"),
        ("3", "Three", "Right!"),
        ("270", "sqrt(81)", "a step on the way"),
        ("0.5", "mean([1, NA])", "`drop_na(x)`"),
        ("270", "hint", "Gentle."),
        ("270", "1\nhint", "Plain."),
    ];
    check_all(cases, |(solution, reply, words)| {
        let seen = reply_to(solution, reply);
        if seen.contains(words) && !seen.contains("Error") { Ok(()) } else { Err(format!("{reply} gave\n{seen}")) }
    });
    assert!(!reply_to("270", "1\n2\n3").contains("Plain."), "wrong answers alone bring only the first hint");
}

#[test]
fn a_lesson_goes_on_from_where_it_was_stopped() {
    let folder = Folder::new();
    let lesson = "## Opening\nx = draw(normal(), 1)\nexercise(\"One?\", () => 1, hint = \"h\")\n\
        ## Middle has {1 + 1}\ny = draw(normal(), 1)\nprint(\"sum\", x + y)\nexercise(\"Two?\", () => 2, hint = \"h\")";
    folder.write("own.stat", lesson);
    let first = folder.feed(&["learn", "own.stat"], "\n1\n\n:quit\n").passed().out;
    assert!(first.contains("Middle has 2") && first.contains("Your place is kept"), "{first}");
    // Starting again by mistake, and leaving at once, loses nothing.
    assert!(folder.feed(&["learn", "own.stat"], ":quit\n").passed().out.contains("You began this before"));

    let second = folder.feed(&["learn", "own.stat", "--resume"], "\n2\n").passed().out;
    let sum = first.lines().find(|line| line.starts_with("sum")).unwrap();
    assert!(second.contains(sum) && second.contains("You solved 2 of 2"), "{second}");
    assert!(!second.contains("Opening") && !second.contains("One?"), "{second}");
    assert!(folder.feed(&["learn", "own.stat", "--resume"], ":quit\n").passed().out.contains("No place is kept"));
}

#[test]
fn a_handout_holds_the_answers_only_if_they_are_asked_for() {
    let folder = Folder::new();
    let exercise = "exercise(\"Question?\", () => { print(\"LOUD\"); 7001 * 3 }, hint = \"NUDGE\")";
    let uses = format!("{exercise}\nx = 1; {exercise}\ne = {exercise}\nfor i in 1:2 {{\n  show({exercise})\n}}\n");
    folder.write("own.stat", &uses);
    folder.run(&["report", "own.stat"]).passed();
    folder.run(&["report", "own.stat", "--answers"]).passed();
    let key = folder.read("own-answers.html");
    assert!(["7001", "21003", "NUDGE"].iter().all(|part| key.contains(part)), "{key}");

    folder.write("failing.stat", format!("{uses}{}", exercise.replace("* 3", "* absent")));
    folder.write("unreadable.stat", format!("## Prose\n{uses}{}", exercise.replace("* 3", "* *")));
    folder.run(&["report", "failing.stat"]).failed(&["absent"]);
    folder.run(&["report", "unreadable.stat"]).failed(&[]);
    assert!(folder.read("own.html").contains("Question?"));
    for page in ["own.html", "failing.html", "unreadable.html"].map(|name| folder.read(name)) {
        assert!(["7001", "21003", "NUDGE", "LOUD"].iter().all(|part| !page.contains(part)), "{page}");
    }
}

#[test]
fn no_lesson_prints_the_answer_to_one_of_its_exercises() {
    let pattern = |pattern| regex::Regex::new(pattern).unwrap();
    let answer = pattern(r"Answer:</strong> -?(\d+\.\d+)<");
    let markup = pattern(r"(?s)<svg.*?</svg>|<style.*?</style>|<[^>]*>");
    let number = pattern(r"\d+\.\d+");
    let four_digits = |text: &str| format!("{:.3e}", text.parse::<f64>().unwrap());
    check_all(files("stdlib/lessons", "stat"), |path| {
        let folder = Folder::new();
        folder.run(&["report", lesson(&path), "-o", "plain.html"]).success(lesson(&path))?;
        folder.run(&["report", lesson(&path), "-o", "key.html", "--answers"]).success(lesson(&path))?;
        let (handout, key) = (folder.read("plain.html"), folder.read("key.html"));
        let words = markup.replace_all(&handout, " ");
        let shown: Vec<String> = number.find_iter(&words).map(|found| four_digits(found.as_str())).collect();
        // A round answer may be on the page by coincidence.
        let answers = answer.captures_iter(&key).map(|found| found[1].to_string()).filter(|text| text.len() > 4);
        let given_away: Vec<String> = answers.filter(|text| shown.contains(&four_digits(text))).collect();
        let is_sound = given_away.is_empty() && key.contains("Answer:</strong>");
        if is_sound { Ok(()) } else { Err(format!("{} shows {given_away:?}", lesson(&path))) }
    });
}
