use atta_field::{Candidate, Deposit, Field, Hotspot, parse};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{day, deposit, field, tree};

const PLACES: [&str; 10] = [
    "file a.py",
    "file /app/a.py",
    "file b.py",
    "file utils.py",
    "file lib/bills.py",
    "function a.py:f",
    "function gone.py:g",
    "endpoint GET /users/1",
    "endpoint /users/:id",
    "note n",
];

fn deposits() -> impl Strategy<Value = Vec<Deposit>> {
    let metadata = select(vec![
        json!({}),
        json!({"fingerprint": "x"}),
        json!({"fingerprint": "y"}),
        json!({"category": "fixed"}),
        json!({"endpoint": "GET /users/2"}),
    ]);
    let parts = (select(&PLACES[..]), select(&["u", "v", "w"][..]), -2.0..4.0, 0..40i32, metadata);
    vec(
        parts.prop_map(|(place, worker, strength, on, metadata)| deposit(place, worker, strength, on.into(), metadata)),
        0..40,
    )
}

fn all(field: &mut Field, on: f64) -> (Vec<Hotspot>, Vec<Candidate>) {
    (field.hotspots(day(on), usize::MAX, None, None), field.candidates(day(on), usize::MAX))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn order_batching_repeats_and_restarts_change_nothing(
        (deposits, shuffled) in deposits().prop_flat_map(|it| (Just(it.clone()), Just([it.clone(), it].concat()).prop_shuffle())),
        batch in 1..9usize,
        restart_every in 1..9u64,
    ) {
        let mut folded = field(&[]);
        for (sequence, deposits) in (1..).zip(shuffled.chunks(batch)) {
            folded.add(sequence, deposits);
            folded.settle(day(40.0));
            if sequence % restart_every == 0 {
                folded = Field::restore(&folded.snapshot()).unwrap();
                folded.set_tree(tree());
            }
        }
        let (mut whole, top) = (field(&deposits), folded.hotspots(day(40.0), 2, None, None));
        prop_assert_eq!(top, whole.hotspots(day(40.0), 2, None, None));
        prop_assert_eq!(all(&mut folded, 40.0), all(&mut whole, 40.0));
    }

    #[test]
    fn a_short_ranking_is_the_start_of_the_whole(deposits in deposits(), top in 0..4usize, later in 0.0..0.08) {
        let mut field = field(&deposits);
        field.settle(day(39.0));
        let (hotspots, candidates) = all(&mut crate::field(&deposits), 39.0 + later);
        prop_assert_eq!(field.hotspots(day(39.0 + later), top, None, None), &hotspots[..top.min(hotspots.len())]);
        prop_assert_eq!(field.candidates(day(39.0 + later), top), &candidates[..top.min(candidates.len())]);
    }

    #[test]
    fn the_sums_at_any_time_are_those_of_the_formula(mut deposits in deposits(), on in 0.0..50.0) {
        deposits.retain(|deposit| deposit.scope == "note");
        let now = |it: &Deposit| it.strength * 0.5f64.powf(day(on).duration_since(it.at).as_secs_f64() / 86_400.0 / it.half_life_days);
        let terms: Vec<f64> = deposits.iter().filter(|it| it.at <= day(on)).map(now).collect();
        let hotspots = field(&deposits).hotspots(day(50.0), 1, None, Some(day(on)));
        prop_assert_eq!(hotspots.is_empty(), terms.is_empty());
        for it in hotspots {
            prop_assert!((it.current_strength - terms.iter().sum::<f64>()).abs() < 1e-9);
            prop_assert!((it.total_variation - terms.iter().map(|term| term.abs()).sum::<f64>()).abs() < 1e-9);
        }
    }

    #[test]
    fn any_location_is_kept_and_found_as_it_was_written(
        scope in select(&["file", "function", "endpoint", "sql"][..]),
        location in r#"[a1é]([a1é./\\:#?%'" ({-]|\.py|://){0,12}[a1é:/]"#,
    ) {
        let text = json!({"scope": scope, "location": location, "worker": "w", "strength": 1}).to_string();
        let mut field = field(&parse(text.as_bytes(), day(0.0)).unwrap());
        prop_assert_eq!(field.history(day(0.0), Some(scope), &location, 9)[0].1.len(), 1);
    }
}

#[test]
fn a_snapshot_of_another_format_or_cut_short_is_not_read() {
    let snapshot = field(&[crate::finding("x", "w", 1.0, 0.0)]).snapshot();
    assert!(Field::restore(&snapshot[..snapshot.len() - 1]).is_none());
    assert!(Field::restore(&[&[snapshot[0] + 1], &snapshot[1..]].concat()).is_none());
}
