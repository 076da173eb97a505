//! Shows how far a long step is: as a bar on a terminal, and elsewhere as a log line now and then.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::{Span, info};
use wikiparq_release::{Meter, Progress};

use crate::Observer;

/// How often a bar is drawn. A step that ends sooner shows nothing.
const DRAW_EVERY: Duration = Duration::from_millis(200);
const LOG_AFTER: Duration = Duration::from_secs(2);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// Where progress is shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Screen {
    /// Whether a bar may be drawn. It would spoil JSON logs.
    pub(super) may_draw: bool,
}

/// One step's progress, which is shown until it is dropped.
struct Bar {
    bar: ProgressBar,
    ticker: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress for Screen {
    fn begin(&self, what: String, total: Option<u64>) -> Box<dyn Meter> {
        let template =
            if total.is_some() { "{bar:16} {percent:>3}% {wide_msg}" } else { "{spinner} {elapsed} {wide_msg}" };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar =
            ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_style(style).with_message(what);
        let (draws, (alive, ended)) = (self.may_draw && std::io::stderr().is_terminal(), mpsc::channel::<()>());
        let goes_on = move |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        let shown = bar.clone();
        let span = Span::current();
        let ticker =
            std::thread::spawn(
                move || if draws { draw(&shown, goes_on) } else { span.in_scope(|| log(&shown, goes_on)) },
            );
        Box::new(Bar { bar, ticker: Some((alive, ticker)) })
    }
}

impl Observer for Screen {}

fn draw(bar: &ProgressBar, goes_on: impl Fn(Duration) -> bool) {
    if goes_on(DRAW_EVERY) {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.tick();
    }
    while goes_on(DRAW_EVERY) {
        bar.tick();
    }
    bar.finish_and_clear();
}

fn log(bar: &ProgressBar, goes_on: impl Fn(Duration) -> bool) {
    let mut wait = LOG_AFTER;
    while goes_on(wait) {
        match bar.length() {
            Some(total) => info!("{}%, {}", (100 * bar.position() / total.max(1)).min(100), bar.message()),
            None => info!("{}", bar.message()),
        }
        wait = LOG_EVERY;
    }
}

impl Meter for Bar {
    fn add(&self, done: u64) {
        self.bar.inc(done);
    }

    fn set(&self, done: u64) {
        self.bar.set_position(done);
    }

    fn say(&self, what: String) {
        self.bar.set_message(what);
    }

    fn suspend(&self, act: &mut dyn FnMut()) {
        self.bar.suspend(act);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((alive, ticker)) = self.ticker.take() {
            drop(alive);
            _ = ticker.join();
        }
    }
}
