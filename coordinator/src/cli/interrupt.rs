//! Ctrl-C. Every command can be killed at any moment, so it only has to leave the terminal tidy and say how to go on.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

/// Clears the line of a progress bar, and shows the cursor that a question has hidden.
const TIDY_TERMINAL: &str = "\r\x1b[2K\x1b[?25h";

/// What to say if the command is interrupted now.
#[derive(Clone, Default)]
pub(super) struct Advice(Arc<Mutex<String>>);

impl Advice {
    pub(super) fn set(&self, advice: impl Into<String>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = advice.into();
    }

    /// Prints the advice when Ctrl-C is pressed. The process then dies of the signal, so that a calling script stops
    /// too.
    pub(super) fn give_on_interrupt(self, logs_json: bool) -> io::Result<()> {
        let mut signals = Signals::new([SIGINT])?;
        std::thread::spawn(move || {
            signals.forever().next();
            let message = format!("Interrupted. {}", self.0.lock().unwrap_or_else(PoisonError::into_inner));
            // Standard error stays locked, so that no bar is drawn after this.
            let mut stderr = io::stderr().lock();
            if logs_json {
                tracing::warn!("{}", message.trim_end());
            } else {
                let tidy = if stderr.is_terminal() { TIDY_TERMINAL } else { "" };
                _ = writeln!(stderr, "{tidy}{}", message.trim_end());
            }
            _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        });
        Ok(())
    }
}

/// Ctrl-C at a prompt raises the signal and fails the prompt. This waits for the signal's thread to end the process.
pub(super) fn wait_if_interrupted(dialoguer::Error::IO(error): &dialoguer::Error) {
    while error.kind() == io::ErrorKind::Interrupted {
        std::thread::park();
    }
}
