//! Reads a Maven project's settings as Maven does, with its profiles and its properties.

use crate::formats::Setting;

pub(crate) const NAME: &str = "pom.xml";

/// Treats each profile as active, and fills the file's own properties into its addresses.
pub(crate) fn resolved(settings: Vec<Setting>) -> Vec<Setting> {
    let lift = |setting: Setting| match &Vec::from_iter(setting.path.iter().map(String::as_str))[..] {
        ["profiles", _, rest @ ..] => Setting::new(rest, &setting.value),
        _ => setting,
    };
    let mut settings = Vec::from_iter(settings.into_iter().map(lift));
    let property = |setting: &Setting| match &setting.path[..] {
        [group, name] if group == "properties" => Some((format!("${{{name}}}"), setting.value.clone())),
        _ => None,
    };
    let properties = Vec::from_iter(settings.iter().filter_map(property));
    for address in settings.iter_mut().filter(|own| own.key.ends_with("_URL") && own.value.contains("${")) {
        // A property usually refers only to those above it.
        for (reference, value) in properties.iter().rev() {
            address.value = address.value.replace(reference, value);
        }
    }
    settings
}
