//! The arguments that several commands share. The comments on them are help text.

use atta_text::english;
use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Print the result as one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// The repository, in a colony that serves several [default: the current checkout's]
    #[arg(long, global = true, value_name = "NAME")]
    pub repo: Option<String>,
}

#[derive(Args)]
pub struct RunArg {
    /// The run's id, or any unambiguous start of it
    pub run: String,
}

/// Returns seconds since the Unix epoch.
pub fn since(text: &str) -> Result<i64, String> {
    let day = || {
        let date = ["%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日"]
            .iter()
            .find_map(|form| jiff::civil::Date::strptime(form, text).ok());
        format!("{}T00:00:00Z", date?).parse::<jiff::Timestamp>().ok()
    };
    let ago = || i64::try_from(humantime::parse_duration(text).ok()?.as_secs()).ok();
    let exact = text.parse::<jiff::Timestamp>().ok().or_else(day).map(|time| time.as_second());
    let seconds = exact.or_else(|| Some(atta_client::now() / 1_000_000 - ago()?));
    seconds.map(|seconds| seconds.max(0)).ok_or_else(|| english!("eval.bad_date"))
}

/// The options of a command that lists records.
#[derive(Args)]
pub struct Records {
    /// Only since this day (UTC), such as 2026-01-31, or in this last span, such as 7d
    #[arg(long, value_name = "DATE", value_parser = since)]
    pub since: Option<i64>,
    /// Print CSV, in which text stays text in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

impl Records {
    pub fn since_micros(&self) -> i64 {
        self.since.unwrap_or(0).saturating_mul(1_000_000)
    }
}
