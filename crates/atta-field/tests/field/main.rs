//! The field's rules, through its public interface.

mod causes;
mod code;
mod conflicts;
mod folders;
mod folding;
mod harm;
mod history;
mod locations;
mod parsing;
mod production;
mod properties;
mod reference;
mod scans;
mod scores;
mod services;
mod triage;
mod tuning;

use atta_field::{Deposit, Field, Tree};
use atta_wire::{BaseFiles, Rename};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const FILES: [&str; 14] = [
    "README.md",
    "a.py",
    "b.py",
    "src/shop/billing.py",
    "src/shop/utils.py",
    "src/shop/json/decoder.py",
    "tools/utils.py",
    "web/src/index.ts",
    "web/src/my page.ts",
    "web/src/[id].tsx",
    "api/src/main/java/com/acme/Billing.java",
    "Shop/Orders.cs",
    "app/models/user.rb",
    "vendor/lib/x.go",
];

fn day(day: f64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs_f64((20_000.0 + day) * 86_400.0)
}

fn tree() -> Tree {
    let rename = |from: &str, to: &str| Rename { from: from.to_owned(), to: to.to_owned() };
    Tree::new(BaseFiles {
        paths: FILES.map(str::to_owned).to_vec(),
        renames: vec![rename("lib/bills.py", "src/shop/billing.py"), rename("old/invoice.py", "lib/bills.py")],
        deleted: ["svc/one/b.py", "shop/utils.py", "a.py"].map(str::to_owned).to_vec(),
        changed: ["README.md", "tools/utils.py", "gone.py"].map(str::to_owned).to_vec(),
    })
}

/// `place` is a scope and a location.
fn deposit(place: &str, worker: &str, strength: f64, on: f64, metadata: Value) -> Deposit {
    let (scope, location) = place.split_once(' ').unwrap();
    Deposit {
        scope: scope.to_owned(),
        location: location.to_owned(),
        worker: worker.to_owned(),
        strength,
        half_life_days: if strength < 0.0 { 60.0 } else { 14.0 },
        id: format!("{place} {strength} {on} {metadata}"),
        metadata: metadata.as_object().cloned().unwrap_or_default(),
        at: day(on),
    }
}

fn finding(fingerprint: &str, worker: &str, strength: f64, on: f64) -> Deposit {
    deposit("file a.py", worker, strength, on, json!({"fingerprint": fingerprint}))
}

fn field(deposits: &[Deposit]) -> Field {
    let mut field = Field::default();
    field.set_tree(tree());
    field.add(1, deposits);
    field
}
