//! How a long step tells its caller how far it is.

/// Shows the steps of some work, in whatever way suits the program.
pub trait Progress: Sync {
    /// Begins a step whose work is counted up to `total`, if that is known. It ends when the meter is dropped.
    fn begin(&self, what: String, total: Option<u64>) -> Box<dyn Meter>;
}

/// One step at work.
pub trait Meter: Send + Sync {
    /// Counts more work as done.
    fn add(&self, _done: u64) {}

    /// Says how much is done in all.
    fn set(&self, _done: u64) {}

    /// Says what is being done now.
    fn say(&self, _what: String) {}

    /// Calls `act` while nothing of the step is shown, so that it can write to the same terminal.
    fn suspend(&self, act: &mut dyn FnMut()) {
        act()
    }
}

impl dyn Progress + '_ {
    /// Begins a step whose work can be counted up to `total`.
    pub fn meter(&self, what: impl Into<String>, total: u64) -> Box<dyn Meter> {
        self.begin(what.into(), Some(total))
    }

    /// Begins a step whose length is not known.
    pub fn spinner(&self, what: impl Into<String>) -> Box<dyn Meter> {
        self.begin(what.into(), None)
    }
}

/// Shows nothing.
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _: String, _: Option<u64>) -> Box<dyn Meter> {
        Box::new(Silent)
    }
}

impl Meter for Silent {}
