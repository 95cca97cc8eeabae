//! Runs a helper under a deadline and a cap on its output, and leaves none of its processes behind.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

pub(super) const MAX_BYTES: u64 = 64 << 10;
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) enum Failure {
    Io(io::Error),
    TimedOut,
    TooMuchOutput,
}

/// `input` must fit into a pipe.
pub(super) fn run(command: &mut Command, input: &[u8], timeout: Duration) -> Result<(ExitStatus, Vec<u8>), Failure> {
    let deadline = Instant::now() + timeout;
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(Failure::Io)?;
    // A helper may answer without reading.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    let output = read_until_exit(&mut child, deadline);
    // Until the leader is reaped, the group's id cannot pass to another process.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let status = child.wait().map_err(Failure::Io)?;
    Ok((status, output?))
}

/// The end of the output is no sign: a process that the helper started may hold the pipe open.
fn read_until_exit(child: &mut Child, deadline: Instant) -> Result<Vec<u8>, Failure> {
    let stdout = child.stdout.take().ok_or_else(|| Failure::Io(io::ErrorKind::BrokenPipe.into()))?;
    rustix::io::ioctl_fionbio(&stdout, true).map_err(|error| Failure::Io(error.into()))?;
    let (mut stdout, mut output) = (stdout.take(MAX_BYTES + 1), Vec::new());
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    loop {
        let has_exited = !matches!(waitid(WaitId::Pid(Pid::from_child(child)), peek), Ok(None));
        match stdout.read_to_end(&mut output) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(Failure::Io(error)),
            _ if output.len() as u64 > MAX_BYTES => return Err(Failure::TooMuchOutput),
            _ if has_exited => return Ok(output),
            _ if Instant::now() >= deadline => return Err(Failure::TimedOut),
            _ => std::thread::sleep(POLL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str, timeout: Duration) -> Result<Vec<u8>, Failure> {
        run(Command::new("sh").args(["-c", script]), b"host", timeout).map(|(_, output)| output)
    }

    #[test]
    fn a_helper_that_hangs_floods_or_leaves_a_child_holds_nothing_up() {
        let (short, long) = (Duration::from_millis(50), Duration::from_secs(300));
        assert!(matches!(sh("sleep 1000", short), Err(Failure::TimedOut)));
        assert!(matches!(sh("yes", long), Err(Failure::TooMuchOutput)));
        assert_eq!(sh("sleep 1000 & cat", long).unwrap(), b"host");
    }
}
