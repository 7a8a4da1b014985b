//! Puts a price on usage, from the price tables or from what the agent reports.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use atta_config::{Agent, AgentKind, Prices, Release};
use atta_gateway::{Pricer, Used};
use atta_text::patterns;
use atta_wire::Usage;

/// A token that is cached for an hour costs this much more than the table's rate, which is for five minutes.
const SURCHARGE_FOR_AN_HOUR: f64 = 0.6;

patterns! {
    flags "-u";
    // Clouds and routers put a region or a maker before a model's name, and a version or a date after it.
    AFFIXES = r"^([\w.:-]+/)+|^([a-z-]+\.)+|(-v\d+(:\d+)?|@\w+|-\d{4}-\d\d-\d\d)$";
}

#[derive(Clone)]
pub(crate) struct PriceList {
    own: Prices,
    list: Prices,
    kind: AgentKind,
    model: String,
}

impl PriceList {
    pub fn new(agent: &Agent, release: &Release) -> Self {
        let (own, list) = (release.config.prices.clone(), release.list_prices.clone());
        Self { own, list, kind: agent.kind(), model: agent.model.clone() }
    }

    /// Prices what an agent says that it used. If the token counts are not `whole`, its price is better than any table.
    pub fn reported(&self, mut usage: Usage, whole: bool) -> Usage {
        if usage.model.is_empty() {
            usage.model.clone_from(&self.model);
        }
        let (reported, own) = (stated_usd(&usage), self.own.usd(&usage));
        usage.usd = match self.kind {
            _ if !whole => reported.or(own),
            // These CLIs estimate from list prices, but the user may pay different ones.
            AgentKind::Claude | AgentKind::Codex | AgentKind::Acp => own.or(reported),
            AgentKind::Command => reported.or(own),
        }
        .or_else(|| self.list.usd(&usage));
        usage
    }

    /// Prices what the gateway counted. The agent's estimate is used only for a model that no table has.
    pub fn metered(&self, used: &[Used], reported: &[Usage]) -> Vec<Usage> {
        let mut models: Vec<Usage> = used.iter().map(|used| Usage { usd: self.usd(used), ..usage(used) }).collect();
        let mut estimates: Vec<_> = reported.iter().filter_map(|own| Some((&own.model, stated_usd(own)?))).collect();
        for (model, used) in models.iter_mut().zip(used).filter(|(model, _)| model.usd.is_none()) {
            let is_same = |name: &str| name.is_empty() || self.names(used).contains(&plain_name(name));
            model.usd = estimates.extract_if(.., |(name, _)| is_same(name)).next().map(|(_, usd)| usd);
        }
        models
    }

    pub fn usd(&self, used: &Used) -> Option<f64> {
        let surcharge = (used.tokens.cache_write_hour as f64 * SURCHARGE_FOR_AN_HOUR).round() as u64;
        let billed = Usage { cache_write: Some(used.tokens.cache_write.saturating_add(surcharge)), ..usage(used) };
        let names = self.names(used);
        let find =
            |table: &Prices| names.iter().find_map(|name| table.usd(&Usage { model: name.clone(), ..billed.clone() }));
        find(&self.own).or_else(|| find(&self.list))
    }

    /// Returns how a session's budget is charged. An agent must not escape it by asking for a model without a price.
    /// But a session that has only such models may be using a free one.
    pub fn for_budget(self) -> Pricer {
        let has_price = AtomicBool::new(self.usd(&Used { asked: self.model.clone(), ..Used::default() }).is_some());
        Box::new(move |used| match self.usd(used) {
            Some(usd) => {
                has_price.store(true, Relaxed);
                usd
            }
            None if has_price.load(Relaxed) => {
                self.own.highest_usd(&usage(used)).max(self.list.highest_usd(&usage(used)))
            }
            None => 0.0,
        })
    }

    /// Returns the names that a table may have for the model, with the most exact one first.
    fn names(&self, used: &Used) -> Vec<String> {
        // OpenCode's models are written as `provider/model`, and the provider sees only the second part.
        let configured = self.model.split_once('/').filter(|(_, model)| *model == used.asked).map(|_| &self.model);
        let exact = || [&used.served, &used.asked].into_iter().chain(configured).filter(|name| !name.is_empty());
        exact().cloned().chain(exact().map(|name| plain_name(name))).collect()
    }
}

fn stated_usd(usage: &Usage) -> Option<f64> {
    usage.usd.filter(|usd| usd.is_finite() && *usd >= 0.0)
}

fn usage(used: &Used) -> Usage {
    Usage {
        model: if used.served.is_empty() { &used.asked } else { &used.served }.clone(),
        input: Some(used.tokens.input),
        output: Some(used.tokens.output),
        cache_read: Some(used.tokens.cache_read),
        cache_write: Some(used.tokens.cache_write),
        usd: None,
    }
}

fn plain_name(model: &str) -> String {
    AFFIXES.replace_all(&AFFIXES.replace_all(model, ""), "").into_owned()
}

#[cfg(test)]
mod tests {
    use atta_gateway::Tokens;

    use super::*;

    fn prices() -> PriceList {
        let own = toml::from_str("'t/big' = { input = 2, output = 2 }\n'gpt-5.5' = { input = 3, output = 3 }").unwrap();
        let list = toml::from_str("claude-x-1 = { input = 1, output = 5, cache_write = 1.25 }").unwrap();
        PriceList { own, list, kind: AgentKind::Acp, model: "t/big".into() }
    }

    fn million(asked: &str) -> Used {
        Used { asked: asked.into(), tokens: Tokens { input: 1_000_000, ..Tokens::default() }, ..Used::default() }
    }

    #[test]
    fn a_model_has_its_price_under_each_providers_name_for_it() {
        for (name, usd) in [
            ("us.anthropic.claude-x-1-20251001-v1:0", 1.0),
            ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-x-1-v1", 1.0),
            ("claude-x-1@20251001", 1.0),
            ("anthropic/claude-x-1", 1.0),
            ("big", 2.0),
            ("gpt-5.5-2026-04-23", 3.0),
            ("openai.gpt-5.5", 3.0),
        ] {
            assert_eq!(prices().usd(&million(name)), Some(usd), "{name}");
        }
        let tokens = Tokens { cache_write: 1_000_000, cache_write_hour: 1_000_000, ..Tokens::default() };
        assert_eq!(prices().usd(&Used { tokens, ..million("claude-x-1") }), Some(2.0));
    }

    #[test]
    fn the_agents_word_counts_only_for_a_model_without_a_price() {
        let said = |model: &str| Usage { model: model.into(), usd: Some(0.5), ..Usage::default() };
        let models = prices().metered(&["big", "new", "other"].map(million), &[said("t/big"), said("t/new")]);
        assert_eq!(models.iter().map(|usage| usage.usd).collect::<Vec<_>>(), [Some(2.0), Some(0.5), None]);
    }

    #[test]
    fn a_model_without_a_price_costs_the_budget_the_most_once_the_session_has_one_with_a_price() {
        assert_eq!(prices().for_budget()(&million("new")), 3.0);
        let charge = PriceList { model: "local".into(), ..prices() }.for_budget();
        assert_eq!(["local", "claude-x-1", "new"].map(|model| charge(&million(model))), [0.0, 1.0, 3.0]);
    }
}
