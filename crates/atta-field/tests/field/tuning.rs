use atta_field::Settings;
use atta_field::tune::{Case, Conclusion, Fate, Raised, Setting, tune};
use atta_wire::CitedSignal;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

fn case(rule: &str, strength: f64, fate: Fate) -> Case {
    let signal = CitedSignal { worker: "lint".to_owned(), rule: rule.to_owned(), strength, ..CitedSignal::default() };
    Case { file: "src/a.py".to_owned(), signals: vec![signal], fate }
}

fn mixed(count: usize, noisy: Fate) -> Vec<Case> {
    [case("S602", 4.0, Fate::Fixed), case("S608", 4.0, noisy)].into_iter().cycle().take(count).collect()
}

#[test]
fn a_rule_whose_issues_nobody_wants_loses_weight() {
    for fate in [Fate::Refused, Fate::Ignored] {
        let tuning = tune(&mixed(36, fate), &Settings::default());
        let [change] = &tuning.changes[..] else { panic!("{tuning:?}") };
        assert_eq!((&change.setting, change.from, change.to), (&Setting::Rule("s608".to_owned()), 1.0, 0.5));
        let backtest = tuning.backtest.unwrap();
        assert_eq!(
            (backtest.current, backtest.proposed),
            (Raised { fixed: 6, unwanted: 6 }, Raised { fixed: 6, unwanted: 0 })
        );
        assert!((backtest.chance - 1.0 / 924.0).abs() < 1e-12);
    }
    let taken = Settings { rules: [("s608".to_owned(), 0.5)].into(), ..Settings::default() };
    assert_eq!(tune(&mixed(36, Fate::Refused), &taken).conclusion, Conclusion::NothingBetter);
}

#[test]
fn weak_issues_that_nobody_wants_raise_the_threshold() {
    let one = |number: usize| {
        let (strength, fate) = [(3.2, Fate::Refused), (4.0, Fate::Fixed)][number % 2];
        case(&number.to_string(), strength, fate)
    };
    let tuning = tune(&Vec::from_iter((0..40).map(one)), &Settings::default());
    assert_eq!(Vec::from_iter(tuning.changes.iter().map(|it| (&it.setting, it.to))), [(&Setting::Threshold, 3.75)]);
}

#[test]
fn nothing_is_proposed_from_thin_or_unconfirmed_evidence() {
    let conclusion = |cases: &[Case]| {
        let tuning = tune(cases, &Settings::default());
        assert_eq!(tuning.changes, []);
        tuning.conclusion
    };
    assert_eq!(conclusion(&mixed(29, Fate::Refused)), Conclusion::TooFewOutcomes);
    assert_eq!(conclusion(&[mixed(24, Fate::Refused), mixed(12, Fate::Fixed)].concat()), Conclusion::NotConfirmed);
    assert_eq!(conclusion(&vec![case("S608", 4.0, Fate::Refused); 60]), Conclusion::NotConfirmed);
}

#[test]
fn outcomes_that_are_pure_chance_rarely_give_a_proposal() {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let mut one = || {
        let fate = if rng.next_u32().is_multiple_of(4) { Fate::Fixed } else { Fate::Refused };
        case(&(rng.next_u32() % 4).to_string(), 3.0 + f64::from(rng.next_u32() % 6), fate)
    };
    let mut proposes = || !tune(&Vec::from_iter((0..60).map(|_| one())), &Settings::default()).changes.is_empty();
    assert!((0..60).filter(|_| proposes()).count() <= 3);
}
