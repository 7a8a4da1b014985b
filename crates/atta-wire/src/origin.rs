//! Reads a task by its origin.

use crate::task::Origin;
use crate::{BugReport, HotLocation, Task, Ticket};

impl Task {
    /// Returns the ticket that the task was read from. A bug report's ticket is not the task's own.
    pub fn ticket(&self) -> Option<&Ticket> {
        if let Some(Origin::Ticket(ticket)) = &self.origin { Some(ticket) } else { None }
    }

    pub fn bug_report(&self) -> Option<&BugReport> {
        if let Some(Origin::BugReport(report)) = &self.origin { Some(report) } else { None }
    }

    pub fn bug_report_mut(&mut self) -> Option<&mut BugReport> {
        if let Some(Origin::BugReport(report)) = &mut self.origin { Some(report) } else { None }
    }

    /// Returns the hot location that a triage run judges.
    pub fn hot_location(&self) -> Option<&HotLocation> {
        if let Some(Origin::HotLocation(subject)) = &self.origin { Some(subject) } else { None }
    }

    pub fn observer(&self) -> Option<&str> {
        if let Some(Origin::Observer(name)) = &self.origin { Some(name) } else { None }
    }

    /// Returns true if atta made the task for itself, to fill or to read the field.
    pub fn is_from_the_field(&self) -> bool {
        match &self.origin {
            Some(Origin::HotLocation(_) | Origin::Observer(_)) => true,
            Some(Origin::Ticket(_) | Origin::BugReport(_)) | None => false,
        }
    }

    /// Returns the task's own acceptance criteria and then its children's, each with the task that has it. Reviewers
    /// number them in this order.
    pub fn criteria_with_owners(&self) -> impl Iterator<Item = (&Self, &String)> {
        [self].into_iter().chain(&self.items).flat_map(|owner| owner.criteria.iter().map(move |text| (owner, text)))
    }
}
