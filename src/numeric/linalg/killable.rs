//! Runs a very long factorisation in a child process, because faer offers no way to stop one.

use super::{Matrix, View};
use crate::runtime::Result;

/// Runs `factorise`, which works on `a` with one thread. Under `Context::abandonable`, cancelling ends it.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn killable<const N: usize>(
    a: View,
    factorise: impl FnOnce() -> Option<[Matrix; N]>,
) -> Result<Option<[Matrix; N]>> {
    // Less than this is over in about a second.
    #[cfg(unix)]
    if a.len() * a.nrows().min(a.ncols()) > 2_000_000_000 && crate::runtime::interrupt::is_watching() {
        return child::run(factorise).map_err(|cause| {
            crate::runtime::Error::MemoryFull(format!("the process for this factorisation failed ({cause})"))
        });
    }
    Ok(factorise())
}

#[cfg(unix)]
mod child {
    use super::Matrix;
    use crate::runtime::interrupt;
    use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
    use std::os::unix::net::UnixStream;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::time::Duration;

    const BUFFER: usize = 1 << 16;

    /// Ends the process when it is dropped, as it is when a checkpoint unwinds.
    struct Child(libc::pid_t);

    impl Drop for Child {
        fn drop(&mut self) {
            // SAFETY: the id is that of our own child, and stays so until it has been waited for.
            unsafe {
                libc::kill(self.0, libc::SIGKILL);
                libc::waitpid(self.0, std::ptr::null_mut(), 0);
            }
        }
    }

    pub fn run<const N: usize>(work: impl FnOnce() -> Option<[Matrix; N]>) -> io::Result<Option<[Matrix; N]>> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: the child only computes, allocates and writes to its socket. It uses none of the other threads,
        // which it lacks, and exits without returning to the caller.
        let _child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {
                drop(ours);
                serve(work, theirs)
            }
            id => Child(id),
        };
        drop(theirs);
        receive(ours)
    }

    fn serve<const N: usize>(work: impl FnOnce() -> Option<[Matrix; N]>, socket: UnixStream) -> ! {
        // SAFETY: these calls only set how this process takes signals: it ends with its parent, who hears Ctrl-C.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        }
        // The parent learns of any failure from a reply that is cut short.
        let _ = catch_unwind(AssertUnwindSafe(|| send(work(), socket)));
        // SAFETY: unlike `exit`, this runs none of the parent's clean-up.
        unsafe { libc::_exit(0) }
    }

    fn send<const N: usize>(parts: Option<[Matrix; N]>, socket: UnixStream) -> io::Result<()> {
        let mut output = BufWriter::with_capacity(BUFFER, socket);
        output.write_all(&f64::from(parts.is_some()).to_ne_bytes())?;
        for part in parts.iter().flatten() {
            let shape = [part.nrows() as f64, part.ncols() as f64];
            shape.iter().chain(part.iter()).try_for_each(|x| output.write_all(&x.to_ne_bytes()))?;
        }
        output.flush()
    }

    fn receive<const N: usize>(socket: UnixStream) -> io::Result<Option<[Matrix; N]>> {
        socket.set_read_timeout(Some(Duration::from_millis(20)))?;
        let mut input = BufReader::with_capacity(BUFFER, socket);
        let mut next = || next_number(&mut input);
        if next()? == 0.0 {
            return Ok(None);
        }
        let mut parts = std::array::from_fn(|_| Matrix::zeros(0, 0));
        for part in &mut parts {
            *part = Matrix::zeros(next()? as usize, next()? as usize);
            for x in part.iter_mut() {
                *x = next()?;
            }
        }
        Ok(Some(parts))
    }

    fn next_number(input: &mut impl Read) -> io::Result<f64> {
        let mut bytes = [0; 8];
        let mut filled = 0;
        while filled < bytes.len() {
            match input.read(&mut bytes[filled..]) {
                Ok(0) => return Err(io::Error::other("it ended without a result")),
                Ok(count) => filled += count,
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    interrupt::checkpoint()
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(f64::from_ne_bytes(bytes))
    }
}
