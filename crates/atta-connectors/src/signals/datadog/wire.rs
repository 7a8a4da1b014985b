//! Datadog's replies.

use jiff::Timestamp;
use serde::Deserialize;

use crate::json::nullable;

/// The items of a reply's `data`.
#[derive(Deserialize)]
pub struct Item<T> {
    pub attributes: T,
}

#[derive(Deserialize)]
pub struct Data<T> {
    #[serde(deserialize_with = "nullable", bound = "T: Deserialize<'de>")]
    pub data: Vec<Item<T>>,
}

#[derive(Default, Deserialize)]
pub struct Meta {
    pub status: Option<String>,
    pub warnings: Option<Vec<Warning>>,
}

#[derive(Deserialize)]
pub struct Warning {
    pub detail: Option<String>,
    pub title: Option<String>,
}

/// The spans of one resource.
#[derive(Deserialize)]
pub struct Bucket {
    pub by: Option<Group>,
    #[serde(alias = "computes")]
    pub compute: Computed,
}

#[derive(Deserialize)]
pub struct Group {
    pub resource_name: Option<String>,
}

/// The figures are numbered in the order in which the request asked for them.
#[derive(Deserialize)]
pub struct Computed {
    #[serde(rename = "c0", deserialize_with = "nullable")]
    pub count: Option<Figure>,
    #[serde(rename = "c1")]
    pub nanoseconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Figure {
    Total(f64),
    Series(Vec<Point>),
}

impl Figure {
    pub fn total(&self) -> f64 {
        match self {
            Self::Total(total) => *total,
            Self::Series(points) => points.iter().filter_map(|point| point.value).sum(),
        }
    }
}

#[derive(Deserialize)]
pub struct Point {
    #[serde(deserialize_with = "nullable")]
    value: Option<f64>,
}

/// The cost of a month up to a day.
#[derive(Deserialize)]
pub struct Cost {
    pub date: Timestamp,
    #[serde(deserialize_with = "nullable")]
    pub charges: Vec<Charge>,
}

#[derive(Deserialize)]
pub struct Charge {
    pub product_name: String,
    pub charge_type: String,
    #[serde(deserialize_with = "nullable")]
    pub cost: f64,
}
