//! Infers from the rows which relation holds a ticket's parent.

use atta_text::english;

use super::api::Api;
use super::schema::Schema;
use super::wire::{Id, Property};
use crate::Result;
use crate::tracker::Shape;

const PARENT: &[&str] = &["parent", "親"];
/// Words in the names of dependency relations. In the data, those look like relations to children.
const DEPENDENCY: &[&str] = &["block", "depend", "related", "duplicate", "ブロック", "依存", "関連", "重複"];

/// How the newest rows use a relation.
struct Usage<'a> {
    property: &'a Property,
    /// Some row has several values, so the values are not parents.
    several: bool,
    /// Several rows have the same value.
    shared: bool,
}

fn sounds_like(property: &Property, words: &[&str]) -> bool {
    words.iter().any(|word| property.name.to_lowercase().contains(word))
}

/// Returns the other side of a two-way relation.
pub fn partner<'a>(schema: &'a Schema, of: &Property) -> Option<&'a Property> {
    let name = &of.relation.as_ref()?.dual_property.as_ref()?.synced_property_name;
    schema.relations.iter().find(|other| other.name == *name && other.name != of.name)
}

/// Returns the shape, and the property that holds the parent or would hold it.
pub async fn survey(api: &Api, schema: &Schema) -> Result<(Shape, Option<Property>)> {
    let mut used = Vec::new();
    for property in &schema.relations {
        let rows = api.rows(&[property.condition("is_not_empty", true)], true, 100).await?;
        let values: Vec<&[Id]> = rows.iter().map(|row| property.ids_on(row)).collect();
        let shared = values.iter().enumerate().any(|(place, value)| values[..place].contains(value));
        if !values.is_empty() {
            used.push(Usage { property, several: values.iter().any(|value| value.len() > 1), shared });
        }
    }
    Ok(judge(schema, &used))
}

fn judge(schema: &Schema, used: &[Usage]) -> (Shape, Option<Property>) {
    let usage = |property: &Property| used.iter().find(|usage| usage.property.name == property.name);
    let names: Vec<_> = used.iter().map(|usage| &usage.property.name).collect();
    let unclear = |why: String| Shape::Unclear(english!("tracker.notion_configure_parent", why));
    if let Some(parent) = &schema.parent {
        let other_side = partner(schema, parent).and_then(usage);
        let shape = match usage(parent) {
            None if used.is_empty() => Shape::Flat,
            None => unclear(english!(
                "tracker.notion_unused_relation",
                name = format!("{:?}", parent.name),
                names = format!("{names:?}")
            )),
            Some(usage) if usage.several && other_side.is_some_and(|other| !other.several) => unclear(english!(
                "tracker.notion_holds_children",
                name = format!("{:?}", parent.name),
                names = format!("{names:?}")
            )),
            Some(_) => Shape::Hierarchical,
        };
        return (shape, Some(parent.clone()));
    }
    let Some(first) = used.first() else {
        let named: Vec<_> = schema.relations.iter().filter(|one| sounds_like(one, PARENT)).collect();
        return (Shape::Flat, (named.len() == 1).then(|| named[0].clone()));
    };
    if used.len() > 1 + usize::from(partner(schema, first.property).and_then(usage).is_some()) {
        return (unclear(english!("tracker.notion_several_relations", names = format!("{names:?}"))), None);
    }
    let sides =
        |test: fn(&Usage) -> bool| used.iter().filter(|usage| !usage.several && test(usage)).collect::<Vec<_>>();
    let dependency = used.iter().any(|usage| sounds_like(usage.property, DEPENDENCY));
    // If each parent has one child, only the names tell the two sides apart.
    match (&sides(|usage| usage.shared)[..], &sides(|usage| sounds_like(usage.property, PARENT))[..]) {
        ([parent], _) | ([], [parent]) if !dependency => (Shape::Hierarchical, Some(parent.property.clone())),
        _ => (unclear(english!("tracker.notion_unclear_relation", names = format!("{names:?}"))), None),
    }
}
