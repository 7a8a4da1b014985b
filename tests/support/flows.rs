//! Shorter flows in place of the relay. Each role costs several processes, so a test has only the roles that it needs.

use super::World;

pub const RELAY_FILE: &str = ".atta/flows/relay.toml";

const SEND_BACK: &str = "{ to = 'implement', max = 'review_rounds' }";

/// Gives a flow in which the artist's work goes to the step `first`, and in the end to the pull request.
fn flow(first: &str, more_steps: &str) -> String {
    format!(
        "start = 'implement'
reenter = 'implement'
[steps.follow]
call = 'follow'
on = {{ ready.end = 'done', merged.end = 'done', closed.end = 'cancelled', fix = {{ to = 'implement', max = 'ci_rounds' }}, \
updated = {{ to = '{first}', max = 'ci_rounds' }} }}
[steps]
implement = {{ role = 'artist', inputs = ['implement'], on.done = '{first}' }}
{more_steps}"
    )
}

fn checks(next: &str) -> String {
    format!(
        "checks = {{ check = 'focused', on = {{ pass = '{next}', fail = {SEND_BACK} }} }}
full-checks = {{ check = 'deferred', on = {{ pass = 'follow', fail = {SEND_BACK} }} }}\n"
    )
}

pub fn artist_alone() -> String {
    flow("follow", "")
}

impl World {
    fn with_relay(self, flow: String) -> Self {
        self.put(&format!("shop/{RELAY_FILE}"), flow);
        self
    }

    /// The relay has only the artist.
    pub fn alone(self) -> Self {
        self.with_relay(artist_alone())
    }

    /// The relay has the artist and the checks.
    pub fn checked(self) -> Self {
        self.with_relay(flow("checks", &checks("full-checks")))
    }

    /// The relay has the artist, the checks and the critic.
    pub fn reviewed(self) -> Self {
        let edges = format!("{{ done = 'full-checks', reject = {SEND_BACK} }}");
        let review = format!("review = {{ role = 'critic', inputs = ['implement', 'checks'], on = {edges} }}");
        self.with_relay(flow("checks", &(checks("review") + &review)))
    }
}
