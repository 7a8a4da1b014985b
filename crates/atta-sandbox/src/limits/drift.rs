//! Follows a figure of the whole machine. That is cheap, and tells when a step is worth measuring.

/// Adds up how far a level has moved. A fall counts too, because another program's release may hide a step's growth.
pub(super) struct Drift {
    start: u64,
    level: u64,
    pub moved: u64,
}

impl Drift {
    pub fn from(level: u64) -> Self {
        Self { start: level, level, moved: 0 }
    }

    /// Returns how far the level is above its start. A step is charged with this if it hides its files.
    pub fn growth(&self) -> u64 {
        self.level.saturating_sub(self.start)
    }

    /// Returns how far the level has risen since the last call.
    pub fn follow(&mut self, level: u64) -> u64 {
        self.moved = self.moved.saturating_add(level.abs_diff(self.level));
        level.saturating_sub(std::mem::replace(&mut self.level, level))
    }
}
