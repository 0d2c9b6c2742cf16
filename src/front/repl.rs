//! The REPL.

use super::commands;
use super::console::{self, Console};
use super::options::Options;
use super::prompt::Prompt;
use crate::error::Result;
use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;

const WELCOME: &str = concat!(
    "lodestat ",
    env!("CARGO_PKG_VERSION"),
    ". :help lists everything, Tab completes, Ctrl-D leaves. Try\n",
    "  d = dataset(\"song\"); m = qtl(d.freq, d.geno); evidence(m)\n\n"
);

pub fn run(options: &Options) -> Result<ExitCode> {
    let notebook =
        Rc::new(RefCell::new(options.notebook(None, |folder| Box::new(Console::at_prompt(folder))).recording()));
    let mut prompt = Prompt::new(notebook.clone())?;
    console::write(WELCOME)?;
    loop {
        let label = format!("[{}] ", notebook.borrow().cells.len() + 1);
        let Some(text) = prompt.read(&label)?.filter(|text| !commands::is_quit(text)) else {
            return Ok(ExitCode::SUCCESS);
        };
        let notebook = &mut *notebook.borrow_mut();
        if !text.trim().is_empty()
            && let Err(error) = notebook.run_cell(&text)
        {
            _ = console::fail(&error, &notebook.interp.sources);
        }
    }
}
