//! Notion's replies. Notion adds kinds of block and of property from time to time, so an unknown kind is no error.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, PartialEq)]
pub struct Id {
    pub id: String,
}

#[derive(Deserialize)]
pub struct List<T> {
    pub results: Vec<T>,
    pub has_more: bool,
    pub next_cursor: Option<String>,
    pub request_status: Option<RequestStatus>,
}

#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RequestStatus {
    Incomplete,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct User {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub name: Option<String>,
    pub person: Option<Person>,
}

#[derive(Deserialize)]
pub struct Person {
    /// Only an integration with the capability for it sees addresses.
    pub email: Option<String>,
}

#[derive(Deserialize)]
pub struct Database {
    pub data_sources: Vec<Named>,
}

#[derive(Clone, Deserialize)]
pub struct Named {
    pub id: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct DataSource {
    pub id: String,
    pub properties: IndexMap<String, Property>,
}

/// A property as the schema describes it. Its settings are in the field that is named after its kind.
#[derive(Clone, Deserialize)]
pub struct Property {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, rename = "status", alias = "select", alias = "multi_select")]
    pub choices: Choices,
    pub relation: Option<Relation>,
    pub unique_id: Option<Numbering>,
}

#[derive(Clone, Deserialize)]
pub struct Numbering {
    pub prefix: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Choices {
    pub options: Vec<Named>,
    /// Only a status has groups.
    #[serde(default)]
    pub groups: Vec<Group>,
}

#[derive(Clone, Deserialize)]
pub struct Group {
    pub option_ids: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Relation {
    pub data_source_id: String,
    pub dual_property: Option<DualProperty>,
}

#[derive(Clone, Deserialize)]
pub struct DualProperty {
    pub synced_property_name: String,
}

#[derive(Deserialize)]
pub struct Page {
    pub id: String,
    pub url: String,
    pub parent: Parent,
    pub created_by: Id,
    pub properties: IndexMap<String, Cell>,
    // The name of this flag depends on the version of the API.
    #[serde(default)]
    in_trash: bool,
    #[serde(default)]
    archived: bool,
    #[serde(default)]
    is_archived: bool,
}

impl Page {
    pub fn is_removed(&self) -> bool {
        self.in_trash || self.archived || self.is_archived
    }
}

#[derive(Deserialize)]
pub struct Parent {
    pub data_source_id: Option<String>,
}

/// The value of a property on a page.
#[derive(Deserialize)]
pub struct Cell {
    pub id: String,
    #[serde(flatten)]
    pub value: CellValue,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CellValue {
    Title {
        title: Vec<Text>,
    },
    #[serde(alias = "status")]
    Select {
        #[serde(rename = "select", alias = "status", deserialize_with = "crate::json::nullable")]
        chosen: Option<Chosen>,
    },
    MultiSelect {
        multi_select: Vec<Chosen>,
    },
    People {
        people: Vec<Id>,
    },
    Relation {
        relation: Vec<Id>,
        #[serde(default)]
        has_more: bool,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Chosen {
    pub name: String,
}

#[derive(Deserialize)]
pub struct RelationItem {
    pub relation: Id,
}

/// A piece of rich text.
#[derive(Deserialize)]
pub struct Text {
    pub plain_text: String,
    pub href: Option<String>,
    #[serde(default)]
    pub annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Annotations {
    pub code: bool,
    pub bold: bool,
    pub strikethrough: bool,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: String,
    pub created_by: Id,
    pub created_time: Timestamp,
    pub rich_text: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(try_from = "RawBlock")]
pub struct Block {
    pub id: String,
    pub kind: String,
    pub has_children: bool,
    pub content: Content,
    /// Only a block whose content is `Other` has this.
    pub other: OtherContent,
}

/// A block's content is in the field that is named after its kind.
#[derive(Deserialize)]
struct RawBlock {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    has_children: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl TryFrom<RawBlock> for Block {
    type Error = serde_json::Error;

    fn try_from(RawBlock { id, kind, has_children, mut rest }: RawBlock) -> Result<Self, Self::Error> {
        let mut fields: Map<String, Value> = serde_json::from_value(rest.remove(&kind).unwrap_or_default())?;
        fields.insert("type".to_owned(), kind.as_str().into());
        let content = Content::deserialize(&fields)?;
        let other = matches!(content, Content::Other).then(|| OtherContent::deserialize(&fields).ok());
        Ok(Self { id, kind, has_children, content, other: other.flatten().unwrap_or_default() })
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    Paragraph {
        rich_text: Vec<Text>,
    },
    #[serde(rename = "heading_1", alias = "heading_2", alias = "heading_3", alias = "heading_4")]
    Heading {
        rich_text: Vec<Text>,
    },
    ToDo {
        rich_text: Vec<Text>,
        #[serde(default)]
        checked: bool,
    },
    #[serde(alias = "toggle")]
    BulletedListItem {
        rich_text: Vec<Text>,
    },
    NumberedListItem {
        rich_text: Vec<Text>,
    },
    #[serde(alias = "callout")]
    Quote {
        rich_text: Vec<Text>,
    },
    Code {
        rich_text: Vec<Text>,
        #[serde(default)]
        language: String,
    },
    Divider,
    Equation {
        expression: String,
    },
    #[serde(alias = "child_database")]
    ChildPage {
        title: String,
    },
    TableRow {
        cells: Vec<Vec<Text>>,
    },
    #[serde(other)]
    Other,
}

/// What files, links and kinds of block that atta does not know may have.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OtherContent {
    pub rich_text: Vec<Text>,
    pub caption: Vec<Text>,
    /// A file that Notion stores.
    pub file: Option<Link>,
    pub external: Option<Link>,
    pub url: Option<String>,
}

#[derive(Deserialize)]
pub struct Link {
    pub url: String,
}
