//! The command line.

use super::console::{self, Console};
use super::notebook::Notebook;
use super::{learn, manual, repl, report};
use crate::error::{Error, Kind, Result};
use crate::interp::{STACK_BYTES, Sink, Value};
use crate::source::Origin;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueHint};
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

/// A notebook-style REPL and small statistics language for biologists.
///
/// With no script, it starts the REPL, or runs what is piped in.
#[derive(Parser)]
#[command(version, disable_help_subcommand = true)]
struct Cli {
    /// A script to run
    #[arg(value_name = "FILE.stat", value_hint = ValueHint::FilePath, conflicts_with = "eval")]
    script: Option<PathBuf>,
    /// Run this code
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    eval: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args)]
pub struct Options {
    /// Give the script a value, which it reads with setting("NAME", default)
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// The seed of the random numbers
    #[arg(long, global = true, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where relative paths start [default: the script's folder]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder)]
    dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script into one self-contained HTML page
    Report {
        /// A script, or the name of a lesson
        #[arg(value_name = "FILE.stat", value_hint = ValueHint::FilePath)]
        script: PathBuf,
        /// The page to write [default: the script's name, with .html]
        #[arg(short, long, value_name = "OUT.html", value_hint = ValueHint::FilePath)]
        output: Option<PathBuf>,
    },
    /// List the lessons, or step through one
    Learn {
        /// A lesson's number or name, or a .stat file of your own
        lesson: Option<String>,
    },
    /// Use lodestat in Jupyter
    #[cfg(feature = "jupyter")]
    #[command(subcommand)]
    Jupyter(super::jupyter::Command),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
    /// Print the reference page, running each example in the current folder
    #[command(hide = true)]
    Reference,
}

fn setting(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

fn folder(text: &str) -> std::result::Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl Options {
    /// A notebook that Ctrl-C can interrupt. `script` decides the folder, unless `--dir` does.
    pub fn notebook(&self, script: Option<&Path>, sink: impl FnOnce(&Path) -> Box<dyn Sink>) -> Notebook {
        let folder = self.dir.as_deref().or(script.and_then(Path::parent)).unwrap_or(Path::new(""));
        let mut notebook = Notebook::new(sink(folder), self.seed);
        let value = |text: &str| crate::data::read::cells::number(text).map_or_else(|| text.into(), Value::Number);
        notebook.interp.settings = self.set.iter().map(|(name, text)| (name.clone(), value(text))).collect();
        notebook.interp.folder = folder.into();
        notebook.interp.context.progress = console::progress();
        let cancelled = notebook.interp.context.cancelled.clone();
        // Without the handler Ctrl-C still ends the program, so a failure to set it can pass.
        let _ = ctrlc::set_handler(move || cancelled.store(true, Relaxed));
        notebook
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // SAFETY: ignoring a signal runs no code of ours. A write past the limit on a file's size then fails as an error.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
    // The interpreter reports a panic as an error in its statement.
    std::panic::set_hook(Box::new(|panic| {
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0") {
            eprintln!("{panic}");
        }
    }));
    let work = move || {
        let threads = cli.options.threads.map_or(0, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(16 << 20)
            .use_current_thread()
            .build_global();
        let outcome =
            pool.map_err(|cause| Error::new(format!("cannot start the threads: {cause}"))).and_then(|()| dispatch(cli));
        outcome.unwrap_or_else(|error| console::fail(&error, &Default::default()))
    };
    let finished =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).ok().and_then(|thread| thread.join().ok());
    finished.unwrap_or_else(|| {
        console::fail(
            &Error::new("lodestat stopped on a bug of its own, or had too little memory to start"),
            &Default::default(),
        )
    })
}

fn dispatch(Cli { script, eval, options, command }: Cli) -> Result<ExitCode> {
    if command.is_some() && (script.is_some() || eval.is_some()) {
        Cli::command().error(clap::error::ErrorKind::ArgumentConflict, "give a script or a command, not both").exit();
    }
    match command {
        Some(Command::Report { script, output }) => report::run(&options, &script, output),
        Some(Command::Learn { lesson }) => learn::run(&options, lesson.as_deref()),
        #[cfg(feature = "jupyter")]
        Some(Command::Jupyter(command)) => super::jupyter::run(&options, command),
        Some(Command::Completions { shell }) => console::write(&completions(shell)).map(|()| ExitCode::SUCCESS),
        Some(Command::Reference) => console::write(&manual::reference()?).map(|()| ExitCode::SUCCESS),
        None if script.is_none() && eval.is_none() && std::io::stdin().is_terminal() => repl::run(&options),
        None => run_script(&options, script.as_deref().filter(|path| *path != Path::new("-")), eval),
    }
}

/// The script's path is left to the shell's own file completion: zsh would take every command for it.
fn completions(shell: clap_complete::Shell) -> String {
    let (whole, mut script) = (Cli::command(), Vec::new());
    let lessons = clap::builder::PossibleValuesParser::new(learn::names());
    let mut offered = clap::Command::new("lodestat")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_subcommand(true)
        .args(whole.get_arguments().filter(|argument| !argument.is_positional()))
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()))
        .mut_subcommand("learn", |command| command.mut_arg("lesson", |lesson| lesson.value_parser(lessons)));
    clap_complete::generate(shell, &mut offered, "lodestat", &mut script);
    let zsh_commands = "_describe -t commands 'lodestat commands' commands \"$@\"";
    let script = String::from_utf8_lossy(&script);
    match shell {
        clap_complete::Shell::Fish => format!(
            "{script}complete -c lodestat -n __fish_lodestat_needs_command -F\n\
             complete -c lodestat -n '__fish_lodestat_using_subcommand learn' -a '{}'\n",
            learn::names().join(" ")
        ),
        _ => script.replace(zsh_commands, &format!("{zsh_commands}\n    _files")),
    }
}

fn piped_input() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(64 << 20)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::new(format!("cannot read the input: {cause}")))?;
    if bytes.len() == 64 << 20 {
        crate::error::bail!("the input is too large for a script: the limit is 64 MiB");
    }
    Ok(crate::data::read::bytes::decode(&bytes, None)?.into())
}

fn run_script(options: &Options, script: Option<&Path>, eval: Option<String>) -> Result<ExitCode> {
    let typed = if script.is_some() { String::new() } else { eval.map_or_else(piped_input, Ok)? };
    let mut notebook = options.notebook(script, |folder| Box::new(Console::new(folder)));
    let source = match script {
        Some(path) => notebook.interp.open(path)?,
        None => notebook.interp.sources.add("input", &typed, Origin::Typed),
    };
    let status = match notebook.run(source) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => console::fail(&error, &notebook.interp.sources),
    };
    // Freeing a large workspace only delays the exit.
    std::mem::forget(notebook);
    Ok(status)
}

pub fn exit_code(error: &Error) -> ExitCode {
    ExitCode::from(if error.kind == Kind::Cancelled { 130 } else { 1 })
}
