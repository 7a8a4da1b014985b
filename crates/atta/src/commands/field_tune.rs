//! `atta field tune`.

use anyhow::Result;
use atta_field::tune::{Backtest, Change, Conclusion, FEWEST_CASES, Setting, Tuning, tune};
use atta_text::english;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, value};

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{print, print_json, safe};

pub async fn run(client: &Client, global: &Global) -> Result<Exit> {
    let cases = atta_client::tuning::cases(&client.bus, &client.repo).await?;
    let tuning = tune(&cases, &client.settings().await?.field.settings());
    let diff = diff(&client.settings_text().await?, &tuning.changes)?;
    if global.json {
        let mut json = json!(tuning);
        json["diff"] = json!(Some(diff).filter(|diff| !diff.is_empty()));
        print_json(&json);
    } else {
        print(&safe(&describe(&tuning, &diff)));
    }
    Ok(Exit::Done)
}

fn describe(tuning: &Tuning, diff: &str) -> String {
    let outcomes =
        english!("cli.tune_outcomes", fixed = tuning.fixed, refused = tuning.refused, ignored = tuning.ignored);
    let backtest = tuning.backtest.as_ref().map(|Backtest { learned_from, tested_on, current, proposed, chance }| {
        english!(
            "cli.tune_backtest",
            learned_from,
            tested_on,
            fixed = current.fixed,
            unwanted = current.unwanted,
            fixed_then = proposed.fixed,
            unwanted_then = proposed.unwanted,
            percent = format!("{:.1}", chance * 100.0),
        )
    });
    let conclusion = match tuning.conclusion {
        Conclusion::Proposed => format!("{}\n\n{}", english!("cli.tune_proposed"), diff.trim_end()),
        Conclusion::TooFewOutcomes => english!("cli.tune_too_few", fewest = FEWEST_CASES),
        Conclusion::NothingBetter => english!("cli.tune_nothing_better"),
        Conclusion::NotConfirmed => english!("cli.tune_not_confirmed"),
    };
    [Some(outcomes), backtest, Some(conclusion)].into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Returns the changes as a patch of atta.toml.
fn diff(config: &str, changes: &[Change]) -> Result<String> {
    let mut document: DocumentMut = config.parse()?;
    let before = document.to_string();
    for Change { setting, to, .. } in changes {
        let (tables, key): (&[&str], &str) = match setting {
            Setting::Threshold => (&["field"], "threshold"),
            Setting::Rule(name) => (&["field", "weights", "rule"], name),
            Setting::Category(name) => (&["field", "weights", "category"], name),
            Setting::Worker(name) => (&["field", "weights", "worker"], name),
            Setting::Path(pattern) => (&["field", "weights", "path"], pattern),
        };
        let mut item = document.as_item_mut();
        for name in tables {
            if item.get(name).is_none() && item.is_table() {
                let mut table = Table::new();
                table.set_implicit(true);
                item[name] = Item::Table(table);
            }
            item = &mut item[name];
        }
        // Only a path's letter case matters, so another weight may already be there in capitals.
        let is_same = |own: &&str| !matches!(setting, Setting::Path(_)) && own.eq_ignore_ascii_case(key);
        let written = item.as_table_like().and_then(|table| table.iter().map(|(own, _)| own).find(is_same));
        let key = written.unwrap_or(key).to_owned();
        item[&key] = value(*to);
    }
    let after = document.to_string();
    Ok(similar::TextDiff::from_lines(&before, &after).unified_diff().header("a/atta.toml", "b/atta.toml").to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proposal_changes_a_setting_however_it_is_written() {
        let change = |setting, to| Change { setting, from: 1.0, to };
        let changes = [change(Setting::Rule("e501".to_owned()), 0.25), change(Setting::Threshold, 4.5)];
        let forms = [
            "",
            "[field.weights]\nrule.E501 = 1\n",
            "field = { threshold = 3 }\n",
            "field.weights.worker.w = 2\n[git]\n",
        ];
        for config in forms {
            let patch = diff(config, &changes).unwrap();
            let after = patch.lines().skip(2).filter_map(|line| line.strip_prefix(['+', ' ']));
            let after = atta_config::Config::from_text(&Vec::from_iter(after).join("\n")).unwrap().field.settings();
            assert_eq!((after.threshold, after.rules), (4.5, [("e501".to_owned(), 0.25)].into()), "{patch}");
        }
        assert_eq!(diff("[field]\n", &[]).unwrap(), "");
    }
}
